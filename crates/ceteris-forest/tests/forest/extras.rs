use ceteris_core::{Context, IntoCovariates, Learner, Predictor, Sample};
use ceteris_forest::{Boosting, CausalForest, Forest, Honesty, RidgeForest};
use ndarray::{Array1, Array2, ArrayView1, array, aview1};
use proptest::prelude::*;

use crate::*;

/// Whether predictions move only in `direction` along one column, from each of `starts`.
fn is_monotone(model: &dyn Predictor, starts: &Array2<f64>, column: usize, direction: f64) -> bool {
    starts.rows().into_iter().all(|start| {
        let mut path = start.broadcast((120, start.len())).unwrap().to_owned();
        path.column_mut(column).assign(&Array1::linspace(-0.1, 1.1, 120));
        let values = model.predict(&path.into_covariates().unwrap()).unwrap() * direction;
        values.iter().is_sorted()
    })
}

proptest! {
    #![proptest_config(crate::degenerate::seeded(12))]

    #[test]
    fn monotone_constraints_hold_against_the_data(seed: u64, weighted: bool, binary: bool) {
        let mut x = uniform(1200, 4, seed);
        let mut sample = noisy(&x, |x| (9.0 * x[0] + 4.0 * x[2]).sin() + (7.0 * x[1]).cos() * x[3], 0.5);
        x.iter_mut().step_by(7).for_each(|cell| *cell = f64::NAN);
        sample = sample.with_covariates((&x).into_covariates().unwrap()).unwrap();
        if binary {
            sample = sample.with_target(sample.target().iter().map(|&y| f64::from(y > 0.0))).unwrap();
        }
        if weighted {
            sample = sample.with_weights(uniform(1200, 1, 5).powi(4)).unwrap();
        }
        let (context, starts) = (Context::new(seed), x.slice(ndarray::s![..25, ..]).to_owned());
        let forest = |forest: Forest| forest.trees(3).increasing("x0").decreasing("x1").fit(&sample, &context);
        let boosting = Boosting::default().trees(20).leaves(24).min_leaf(3).early_stopping(None);
        let models: [&dyn Predictor; 5] = [
            &forest(Forest::default())?,
            &forest(Forest::breiman())?,
            &forest(Forest::default().honesty(Honesty::OutOfBag))?,
            &forest(Forest::default().random_splits())?,
            &boosting.increasing("x0").decreasing("x1").fit(&sample, &context)?,
        ];
        for model in models {
            prop_assert!(is_monotone(model, &starts, 0, 1.0) && is_monotone(model, &starts, 1, -1.0));
            prop_assert!(!is_monotone(model, &starts, 2, 1.0));
        }
    }
}

#[test]
fn a_true_constraint_costs_no_accuracy() {
    let (mean, new) = (|x: ArrayView1<'_, f64>| x[0] + (6.0 * x[1]).sin(), uniform(1000, 2, 2));
    let sample = noisy(&uniform(3000, 2, 1), mean, 0.5);
    let error = |forest: Forest| {
        let model = forest.trees(50).fit(&sample, &Context::new(1)).unwrap();
        rmse(&model.predict(&new).unwrap(), &at_rows(&new, mean))
    };
    assert!(error(Forest::default().increasing("x0")) < error(Forest::default()));
}

#[test]
fn impossible_constraints_are_refused() {
    let (x, context) = (mixed(100, 1), &Context::new(1));
    let (sample, rising) =
        (&Sample::new(&x, mixed_mean(&x)).unwrap(), Forest::default().increasing("plain"));
    assert_refused(Forest::default().increasing("level").fit(sample, context), "unordered");
    assert_refused(Boosting::default().decreasing("age").fit(sample, context), "not among");
    assert_refused(rising.clone().decreasing("plain").fit(sample, context), "both");
    assert_refused(rising.fit_quantiles(sample, context), "cannot be combined");
    assert_refused(RidgeForest::new(rising).fit(sample, context), "cannot be combined");
}

#[test]
fn a_prediction_is_the_mean_under_its_weights() {
    let (x, context) = (mixed(500, 1), Context::new(1));
    let y = mixed_mean(&x) + uniform(500, 1, 2).column(0);
    let sample = Sample::new(&x, &y).unwrap().with_weights(uniform(500, 1, 3)).unwrap();
    for forest in [Forest::default().trees(20), Forest::breiman().trees(20)] {
        let predictions = forest.fit(&sample, &context).unwrap().predict(&x).unwrap();
        let weights = forest.neighborhoods(&sample, &context).unwrap().weights(&x).unwrap();
        for (weights, prediction) in weights.iter().zip(predictions) {
            assert_near(
                weights.iter().map(|&(row, weight)| weight * y[row]).sum(),
                prediction,
                1e-5,
            );
        }
    }
}

#[test]
fn causal_neighbors_share_the_effect() {
    let x = uniform(2000, 3, 1);
    let (study, forest) =
        (experiment(&x, |x| 4.0 * x[0].round(), 2), CausalForest::default().trees(40));
    let weights =
        forest.neighborhoods(&study, "1").unwrap().weights(array![[0.9, 0.5, 0.5]]).unwrap();
    assert!(
        weights[0].iter().map(|&(row, weight)| weight * x[[row, 0]].round()).sum::<f64>() > 0.95
    );
}

#[test]
fn quantiles_follow_a_change_of_spread_alone() {
    let (x, generator) = (uniform(4000, 10, 1), &mut generator(2));
    let spread = |x: ArrayView1<'_, f64>| 1.0 + 3.0 * x[0].round();
    let sample = Sample::new(&x, at_rows(&x, |x| spread(x) * normal(generator))).unwrap();
    let model =
        Forest::default().trees(100).min_leaf(20).fit_quantiles(&sample, &Context::new(1)).unwrap();
    let new = uniform(300, 10, 3);
    let quantiles = model.predict(&new, &[0.1, 0.5, 0.9]).unwrap();
    // Quantiles that ignored the covariates would miss by 2.
    for (found, z) in quantiles.columns().into_iter().zip([-1.2816, 0.0, 1.2816]) {
        assert!(rmse(&found.to_owned(), &(at_rows(&new, spread) * z)) < 0.55);
    }
    assert!(quantiles.rows().into_iter().all(|row| row.iter().is_sorted()));
    assert_refused(model.predict(&new, &[1.0]), "levels");
}

#[test]
fn random_splits_ignore_the_target_and_still_smooth_it() {
    let (x, context) = (mixed(2000, 1), Context::new(1));
    let (sample, forest) =
        (Sample::new(&x, mixed_mean(&x)).unwrap(), Forest::default().trees(30).random_splits());
    let weights =
        |sample: &Sample| forest.neighborhoods(sample, &context).unwrap().weights(&x).unwrap();
    assert!(weights(&sample) == weights(&sample.with_target(uniform(2000, 1, 2)).unwrap()));
    let model = forest.fit(&sample, &context).unwrap();
    let error = rmse(&model.predict(&x).unwrap(), &mixed_mean(&x));
    assert!(error < 0.5 * mixed_mean(&x).std(0.0), "{error}");
    assert_eq!(model.importance().shares(), [0.0; 3]);
}

#[test]
fn ridge_leaves_beat_constant_ones_on_a_bent_plane() {
    let mean = |x: ArrayView1<'_, f64>| {
        x.dot(&aview1(&[0.0, 1.0, 2.0, 3.0, 4.0])) + 6.0 * (x[0] - 0.5).abs()
    };
    let (sample, new, context) =
        (noisy(&uniform(2000, 5, 1), mean, 0.3), uniform(500, 5, 2), Context::new(1));
    let error = |found: ceteris_core::Result<_>| rmse(&found.unwrap(), &at_rows(&new, mean));
    let plain = error(Forest::default().trees(100).fit(&sample, &context).unwrap().predict(&new));
    let fit = |forest: RidgeForest| error(forest.fit(&sample, &context).unwrap().predict(&new));
    assert!(fit(RidgeForest::default()) < 0.25 * plain);
    assert!(fit(RidgeForest::default().linear(["x0"])) > 2.0 * fit(RidgeForest::default()));
}
