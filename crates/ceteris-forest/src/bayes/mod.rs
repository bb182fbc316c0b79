//! Bayesian sums of trees, sampled by backfitting on the engine's bins and stored in its layout.

mod bart;
mod bcf;
mod chain;
mod posterior;
mod sum;
mod tree;

pub use bart::{Bart, BartModel};
pub use bcf::{BayesianCausalForest, BayesianCausalForestModel, CredibleEffects};
pub use chain::Schedule;
pub use posterior::Credible;
