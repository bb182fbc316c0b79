//! The crate through its public interface.

mod bayes;
mod binning;
mod boosting;
mod causal;
mod degenerate;
mod extras;
mod regression;
mod saved;

use ceteris_core::{Column, Covariates, Generator, Sample, Seed, Study};
use ndarray::{Array1, Array2, ArrayView1};
use rand::RngExt;
use rand_distr::StandardNormal;

fn generator(seed: u64) -> Generator {
    Seed::from(seed).generator()
}

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

/// Independent columns, uniform on the unit interval.
fn uniform(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let generator = &mut generator(seed);
    Array2::from_shape_simple_fn((rows, columns), || generator.random())
}

fn at_rows(x: &Array2<f64>, function: impl FnMut(ArrayView1<'_, f64>) -> f64) -> Array1<f64> {
    x.rows().into_iter().map(function).collect()
}

/// A sample with normal noise of this size around `mean`.
fn noisy(x: &Array2<f64>, mean: impl Fn(ArrayView1<'_, f64>) -> f64, noise: f64) -> Sample {
    let generator = &mut generator(101);
    Sample::new(x, at_rows(x, |x| mean(x) + noise * normal(generator))).unwrap()
}

/// A two-arm experiment with unit noise, whose baseline is the last covariate.
fn experiment(x: &Array2<f64>, effect: impl Fn(ArrayView1<'_, f64>) -> f64, seed: u64) -> Study {
    let generator = &mut generator(seed);
    let treated = at_rows(x, |_| f64::from(generator.random::<bool>()));
    let outcome =
        at_rows(x, |x| x[x.len() - 1] + normal(generator)) + at_rows(x, effect) * &treated;
    Study::builder(x, treated, outcome).randomized().build().unwrap()
}

/// A number with missing values, a category of six levels, and a complete number.
fn mixed(rows: usize, seed: u64) -> Covariates {
    let x = uniform(rows, 4, seed);
    Covariates::new([
        Column::numeric("gappy", at_rows(&x, |x| if x[3] < 0.2 { f64::NAN } else { x[0] })),
        Column::categorical(
            "level",
            x.column(1).iter().map(|x| Some((x * 6.0).floor().to_string())),
        ),
        Column::numeric("plain", x.column(2).to_vec()),
    ])
    .unwrap()
}

/// Of [`mixed`] covariates: 1 for a missing value, plus 2 for an odd level.
fn mixed_mean(x: &Covariates) -> Array1<f64> {
    let (gappy, level) = (x.values(0), x.values(1));
    (0..x.rows()).map(|row| f64::from(gappy[row].is_nan()) + 2.0 * (level[row] % 2.0)).collect()
}

fn rmse(estimates: &Array1<f64>, truth: &Array1<f64>) -> f64 {
    (estimates - truth).pow2().mean().unwrap().sqrt()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}

#[track_caller]
fn assert_refused<T>(result: ceteris_core::Result<T>, cause: &str) {
    let message = result.err().expect("the call should fail").to_string();
    assert!(message.contains(cause), "{message}");
}
