//! The two theorems of Künzel, Sekhon, Bickel and Yu.

use ceteris::learners::Blend;
use ceteris::prelude::*;
use ceteris::sim::{Design, Figure, MonteCarlo, Population, Simulator};
use ceteris::{Result, linalg};
use ndarray::{Array1, Array2};

/// Prints the mean squared error at each pair of arm sizes, and its log-log slope in `arm`'s size.
fn rate(
    name: &str,
    (design, learner, studies): (&Design, &impl EffectLearner, usize),
    sizes: &[[usize; 2]],
    arm: usize,
) -> Result<()> {
    let new = design.units(1_000, 0)?;
    let mut errors = Vec::new();
    println!("{name}");
    for sizes in sizes {
        let runs = MonteCarlo::new(studies).replicate(|context| {
            let model =
                learner.fit_in(&design.sample_arms(sizes, context.seed())?.study, context)?;
            Ok(new.rmse(&model.predict(new.covariates())?)?[0].powi(2))
        })?;
        let error = Figure::mean(runs.values);
        println!("  {sizes:?} controls and treated: {error:.4}, {} failed", runs.failures.count);
        errors.push(error.value.ln());
    }
    let logs = |(at, k): (usize, usize)| [1.0, (sizes[at][arm] as f64).ln()][k];
    let logs = Array2::from_shape_fn((sizes.len(), 2), logs);
    let fit = linalg::least_squares(logs.view(), Array1::from(errors).view(), None)?;
    println!("  slope {:.2}\n", fit.coefficients[1]);
    Ok(())
}

/// A wave of kinks, with slopes of 8 and -8.
fn zigzag(x: f64) -> f64 {
    4.0 * ((2.0 * x).fract() - 0.5).abs()
}

fn baseline() -> Design {
    Design::new(Population::uniform(2)).baseline(|x| zigzag(x[0]) * (1.0 + x[1]))
}

/// On this baseline the neighbours' squared error falls as `m^(-2/3)`, so `m` must grow as `n^(3/2)`.
pub fn linear_effect() -> Result<()> {
    let design = baseline().effect(|x| x[0] - 2.0 * x[1]);
    let sizes =
        [200, 400, 800, 1_600].map(|treated| [(treated as f64).powf(1.5) as usize, treated]);
    let neighbors = NearestNeighbors::default();
    let x = XLearner::new(neighbors.clone()).effect(LeastSquares).blend(Blend::Constant(0.0));
    rate("Theorem 1, X-learner", (&design, &x, 250), &sizes, 1)?;
    rate("Theorem 1, T-learner", (&design, &TLearner::new(neighbors), 250), &sizes, 1)
}

pub fn lipschitz_outcomes() -> Result<()> {
    let design = baseline().effect(|x| zigzag(x[1]) - zigzag(x[0]) * (1.0 + x[1]));
    let case = (&design, &XLearner::new(NearestNeighbors::default()), 100);
    rate("Theorem 2, both arms grow", case, &[250, 1_000, 4_000].map(|n| [n, n]), 1)?;
    rate("Theorem 2, only the controls grow", case, &[1_000, 4_000, 16_000].map(|m| [m, 250]), 0)
}
