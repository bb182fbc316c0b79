//! Turns formulas into numbers.

mod bootstrap;
mod counts;
mod exact;
mod factor;
mod function;
mod grid;
mod inputs;
mod regression;
mod scales;
mod table;

pub use bootstrap::{Bootstrap, Observations};
pub use exact::Distribution;
pub use inputs::{Inputs, Samples, Tables};
pub use table::ProbabilityTable;

/// How far from one the total of a distribution may be.
const TOLERANCE: f64 = 1e-6;
