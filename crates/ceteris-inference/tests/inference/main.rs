//! Tests against closed forms, brute force and simulated truths.

mod average;
mod degenerate;
mod groups;
mod intervals;
mod policies;
mod support;
mod validation;
