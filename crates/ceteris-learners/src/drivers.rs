//! Which covariates a model's effects follow.

use ceteris_core::{Context, Covariates, Effects, Learner, Result, Sample};
use ceteris_forest::{Forest, Importance};

/// Ranks the covariates by how much of the variation in one treatment's `effects` they explain.
///
/// It works for any effect model, by fitting a small forest to the predictions at the rows `x`.
/// That describes the model. Whether the effect truly varies is a question for a test.
pub fn drivers(effects: &Effects, treatment: &str, x: &Covariates) -> Result<Importance> {
    let sample = Sample::new(x, effects.of(treatment)?)?;
    // The predictions are free of noise, so a few thousand rows to a tree are plenty.
    let fraction = (20_000.0 / sample.rows() as f64).min(1.0);
    let forest = Forest::default().trees(50).sample_fraction(fraction);
    Ok(forest.fit(&sample, &Context::default())?.importance())
}
