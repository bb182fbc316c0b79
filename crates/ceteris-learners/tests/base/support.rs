//! Simulated regressions.

use ceteris_core::{Context, Covariates, Learner, Predictor, Sample, Seed};
use ndarray::{Array1, Array2, ArrayView1, Axis};
use rand_distr::{Distribution, StandardNormal};

pub fn normals(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut generator = Seed::from(seed).generator();
    Array2::from_shape_simple_fn((rows, columns), || StandardNormal.sample(&mut generator))
}

pub fn noise(rows: usize, seed: u64) -> Array1<f64> {
    normals(rows, 1, !seed).remove_axis(Axis(1))
}

pub fn fit<L: Learner>(learner: &L, sample: &Sample) -> L::Model {
    learner.fit(sample, &Context::default()).unwrap()
}

pub fn predict(model: &impl Predictor, x: &Array2<f64>) -> Array1<f64> {
    model.predict_checked(&Covariates::from_array(x.view()).unwrap()).unwrap()
}

/// The mean squared error at new rows, after fitting `truth` plus standard normal noise.
pub fn error(
    learner: &impl Learner,
    (rows, columns): (usize, usize),
    truth: impl Fn(ArrayView1<'_, f64>) -> f64,
) -> f64 {
    let (x, new) = (normals(rows, columns, 1), normals(2000, columns, 2));
    let y = x.map_axis(Axis(1), &truth) + noise(rows, 1);
    let model = fit(learner, &Sample::new(&x, y).unwrap());
    (predict(&model, &new) - new.map_axis(Axis(1), &truth)).pow2().mean().unwrap()
}
