//! What holds across the crates: for every learner, on real data, and for saved models.

mod bridge;
mod degenerate;
mod invariants;
mod learners;
mod real_data;
mod results;
mod saved;
mod support;
