//! Small learners and studies for the tests.

use ceteris_core::linalg::least_squares;
use ceteris_core::*;
use ndarray::{Array1, Array2, Axis, concatenate};
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

/// Least squares on the covariates.
#[derive(Clone, Copy)]
pub struct Ols;
pub struct Line(Encoder, Array1<f64>);

fn design(encoder: &Encoder, x: &Covariates) -> Result<Array2<f64>> {
    Ok(concatenate![Axis(1), Array2::ones((x.rows(), 1)), encoder.encode(x)?])
}

impl Learner for Ols {
    type Model = Line;

    fn fit(&self, sample: &Sample, _: &Context) -> Result<Line> {
        let encoder = Encoder::fit(sample.covariates())?;
        let x = design(&encoder, sample.covariates())?;
        let fit = least_squares(x.view(), ndarray::aview1(sample.target()), sample.weights())?;
        Ok(Line(encoder, fit.coefficients))
    }
}

impl Predictor for Line {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        Ok(design(&self.0, x)?.dot(&self.1))
    }
}

/// A learner that must not be called.
pub struct Forbidden;

impl Learner for Forbidden {
    type Model = Line;

    fn fit(&self, _: &Sample, _: &Context) -> Result<Line> {
        Err(Error::other("the learner was called"))
    }
}

pub fn normal(rng: &mut Generator) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

/// Two uniform covariates, an arm and an outcome with standard normal noise.
#[derive(Clone)]
pub struct Data {
    pub x: Array2<f64>,
    pub arm: Vec<usize>,
    pub y: Vec<f64>,
}

impl Data {
    /// Two arms, where `chance` and `effect` are functions of the first covariate.
    pub fn new(
        rows: usize,
        seed: u64,
        chance: impl Fn(f64) -> f64,
        effect: impl Fn(f64) -> f64,
    ) -> Self {
        let rng = &mut Seed::from(seed).generator();
        let x = Array2::from_shape_simple_fn((rows, 2), || rng.random());
        let arm: Vec<_> =
            (0..rows).map(|i| usize::from(rng.random_bool(chance(x[[i, 0]])))).collect();
        let mean = |i: usize| x[[i, 0]] + x[[i, 1]] + arm[i] as f64 * effect(x[[i, 0]]);
        let y = (0..rows).map(|i| mean(i) + normal(rng)).collect();
        Self { x, arm, y }
    }

    pub fn builder(&self) -> StudyBuilder {
        Study::builder(&self.x, &self.arm, &self.y)
    }

    pub fn observed(&self) -> Study {
        self.builder().build().unwrap()
    }

    pub fn randomized(&self) -> Study {
        self.builder().randomized().build().unwrap()
    }
}

#[track_caller]
pub fn close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

/// Requires the truth to lie within 3.5 standard errors.
#[track_caller]
pub fn near(estimate: Estimate, truth: f64) {
    close(estimate.value, truth, 3.5 * estimate.std_error);
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}

pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let values = ndarray::aview1(values);
    (values.mean().unwrap(), values.var(1.0))
}

/// Settings for a property that is tried on the same inputs every time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}
