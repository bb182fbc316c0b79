//! Outside controls sharpen an experiment, and cannot bias it.

use ceteris_core::{Context, EffectLearner, EffectModel, Sample, Study};
use ceteris_forest::Forest;
use ceteris_inference::difference_in_means;
use ceteris_inference::population::PrognosticScore;
use ceteris_learners::{LeastSquares, LinearModel, XLearner};

use crate::{assert_fails, assert_near, normal};

/// The baseline is the sum of four covariates, so ρ² is 0.8, and the effect is 1.
fn experiment(rows: usize) -> Study {
    let (x, noise) = (normal(rows, 4, 1), normal(rows, 1, 2));
    let y = (0..rows).map(|i| x.row(i).sum() + (i % 2) as f64 + noise[[i, 0]]);
    Study::builder(&x, (0..rows).map(|i| i % 2), y).randomized().build().unwrap()
}

fn score(outcome: fn(ndarray::ArrayView1<f64>) -> f64) -> PrognosticScore<LinearModel> {
    let x = normal(1000, 4, 3);
    let outside = Sample::new(&x, x.rows().into_iter().map(outcome)).unwrap();
    PrognosticScore::fit(&LeastSquares, &outside, &Context::default()).unwrap()
}

#[test]
fn the_variance_falls_by_what_the_score_explains_whatever_its_bias() {
    let study = experiment(20_000);
    let plain = difference_in_means(&study).unwrap().only().unwrap();
    for (score, left) in [
        (score(|x| x.sum()), 0.2),
        (score(|x| 1e6 - 50.0 * x.sum()), 0.2),
        (score(|x| 9.0 + x[0] - x[1]), 1.0),
        (score(|_| 7.0), 1.0),
    ] {
        let adjusted = score.adjusted_effect(&study).unwrap().only().unwrap();
        assert_near((adjusted.std_error / plain.std_error).powi(2), left, 0.01);
        assert_near(adjusted.value, 1.0, 3.0 * adjusted.std_error);
    }
    let observed = Study::builder(normal(4, 4, 1), [0, 1, 0, 1], [1.0; 4]).build().unwrap();
    assert_fails(score(|x| x[0]).adjusted_effect(&observed), "randomized");
}

#[test]
fn the_x_learner_gains_from_a_score_on_any_scale() {
    let (study, forest, new) = (experiment(500), Forest::default().trees(50), normal(500, 4, 4));
    let error = |effects: ceteris_core::Effects| (&effects.values() - 1.0).pow2().mean().unwrap();
    let plain = error(XLearner::new(forest.clone()).fit(&study).unwrap().predict(&new).unwrap());
    let score = score(|x| 1e6 - 50.0 * x.sum());
    let learner = XLearner::new(score.learner(forest.clone())).effect(forest);
    let helped = error(learner.fit(&study).unwrap().predict(&new).unwrap());
    assert!(helped < plain / 2.0, "{helped} against {plain}");
    let attached = score.attach(&study).unwrap();
    assert!(error(learner.fit(&attached).unwrap().predict(&attached).unwrap()) < plain / 2.0);
}
