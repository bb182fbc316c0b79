//! Effects on a population, against closed forms, the jackknife and known truths.

mod decisions;
mod estimators;
mod prognostic;
mod refusals;

use ceteris_core::{Column, Covariates, Estimate, Result, Seed, Study};
use ceteris_inference::population::{Generalization, PopulationEffects, Target};
use ceteris_learners::{LeastSquares, Logistic};
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

fn normal(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut generator = Seed::from(seed).generator();
    Array2::from_shape_simple_fn((rows, columns), || generator.sample(StandardNormal))
}

/// Arms alternate, and the effect is `1 + 2 x0`.
fn trial(rows: usize, seed: u64) -> Study {
    let (x, noise) = (normal(rows, 2, seed), normal(rows, 1, !seed));
    let y = |i: usize| x[[i, 1]] + (i % 2) as f64 * (1.0 + 2.0 * x[[i, 0]]) + noise[[i, 0]];
    Study::builder(&x, (0..rows).map(|i| i % 2), (0..rows).map(y)).randomized().build().unwrap()
}

/// The effect here is 2.
fn shifted(rows: usize, seed: u64) -> Array2<f64> {
    normal(rows, 2, seed) + 0.5
}

fn sites<'a>(labels: impl IntoIterator<Item = &'a str>) -> Covariates {
    Covariates::new([Column::categorical("site", labels.into_iter().map(Some))]).unwrap()
}

type Method = fn(&Study, &Target) -> Result<PopulationEffects>;

const METHODS: [Method; 4] = [
    |trial, target| Generalization::entropy().fit(trial, target),
    |trial, target| Generalization::outcome_model().fit(trial, target),
    |trial, target| Generalization::selection_odds().fit(trial, target),
    |trial, target| {
        Generalization::doubly_robust_with(LeastSquares, Logistic::default()).fit(trial, target)
    },
];

fn effect(fit: Result<PopulationEffects>) -> Estimate {
    fit.unwrap().effects().only().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found}, not {expected}");
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(expected), "`{message}` lacks `{expected}`");
}
