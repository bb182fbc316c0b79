use ceteris_core::{Context, Learner, Sample};
use ceteris_forest::Boosting;
use ndarray::{Array1, Array2};
use rand::RngExt;

use crate::*;

/// One split at full strength.
fn stump() -> Boosting {
    Boosting::default().trees(1).leaves(2).learning_rate(1.0).min_leaf(1).early_stopping(None)
}

/// The weighted squared error left by the two sides' means.
fn error_of(sample: &Sample, goes_right: impl Fn(usize) -> bool) -> f64 {
    let side = |right: bool| {
        let rows = || (0..sample.rows()).filter(|&row| goes_right(row) == right);
        let sum = |power| {
            rows().map(|row| sample.weight(row) * sample.target()[row].powi(power)).sum::<f64>()
        };
        sum(2) - sum(1).powi(2) / sum(0).max(1e-300)
    };
    side(false) + side(true)
}

fn error_of_stump(sample: &Sample) -> f64 {
    let model = stump().fit(sample, &Context::new(1)).unwrap();
    let fitted = model.predict(sample.covariates()).unwrap();
    error_of(sample, |row| fitted[row] == fitted[0])
}

#[test]
fn a_large_node_finds_the_threshold_that_brute_force_does() {
    for seed in 0..8 {
        let x = (uniform(900, 5, seed) * 40.0).floor();
        let sample = noisy(&x, |x| (x[seed as usize % 5] / 9.0).sin(), 2.0);
        let sample = sample.with_weights(uniform(900, 1, 99).powi(seed as i32 % 2)).unwrap();
        let splits = (0..5).flat_map(|column| (0..40).map(move |cut| (column, f64::from(cut))));
        let errors = splits.map(|(column, cut)| error_of(&sample, |row| x[[row, column]] > cut));
        assert_near(error_of_stump(&sample), errors.fold(f64::INFINITY, f64::min), 1e-6);
    }
}

#[test]
fn a_set_of_levels_is_the_best_of_all_subsets() {
    for seed in 0..8 {
        let x = mixed(600, seed).select(["level"]).unwrap();
        let (levels, means, noise) = (x.values(0), uniform(6, 1, seed), uniform(600, 1, 50));
        let y = (0..600).map(|row| means[[levels[row] as usize, 0]] + noise[[row, 0]]);
        let sample = Sample::new(&x, y).unwrap();
        let errors =
            (1..32).map(|set| error_of(&sample, |row| set >> levels[row] as usize & 1 == 1));
        assert_near(error_of_stump(&sample), errors.fold(f64::INFINITY, f64::min), 1e-9);
    }
}

#[test]
fn a_small_node_comes_close_to_the_best_threshold() {
    let x = uniform(300, 3, 1);
    let sample = noisy(&x, |x| x[1], 0.05);
    let errors = (0..300).map(|pivot| error_of(&sample, |row| x[[row, 1]] > x[[pivot, 1]]));
    assert!(error_of_stump(&sample) < 1.15 * errors.fold(f64::INFINITY, f64::min));
}

#[test]
fn residuals_shrink_geometrically() {
    let x = Array2::from_shape_fn((2000, 1), |(row, _)| (row % 2) as f64);
    let sample = noisy(&x, |x| 10.0 * x[0] - 5.0, 0.0);
    let model = stump().trees(5).learning_rate(0.3).fit(&sample, &Context::new(1)).unwrap();
    // Each leaf has 1,000 rows, and is shrunk by one more.
    let expected = 5.0 * (1.0 - (1.0 - 0.3 / 1.001_f64).powi(5));
    assert_near(model.predict(&x).unwrap()[1], expected, 1e-5);
}

#[test]
fn early_stopping_keeps_signal_and_drops_noise() {
    let (x, new) = (uniform(3000, 4, 1), uniform(500, 4, 2));
    let mean = |x: ndarray::ArrayView1<'_, f64>| (6.0 * x[0]).sin() + 2.0 * x[1] * x[2];
    let fit = |sample| Boosting::default().fit(&sample, &Context::new(1)).unwrap();
    assert!(fit(noisy(&x, |_| 0.0, 1.0)).trees() < 10);
    assert!(rmse(&fit(noisy(&x, mean, 0.5)).predict(&new).unwrap(), &at_rows(&new, mean)) < 0.17);
}

#[test]
fn zeros_and_ones_give_probabilities() {
    let (x, generator) = (uniform(5000, 2, 1), &mut generator(2));
    let truth = at_rows(&x, |x| x[0].powi(3));
    let y: Array1<_> = truth.mapv(|p| f64::from(generator.random_bool(p)));
    let model = Boosting::default().fit(&Sample::new(&x, y).unwrap(), &Context::new(1)).unwrap();
    let found = model.predict(&x).unwrap();
    assert!(found.iter().all(|&p| 0.0 < p && p < 1.0) && rmse(&found, &truth) < 0.05);
}

#[test]
fn many_trees_in_one_fit_equal_one_tree_at_a_time() {
    // A single tree reads every histogram from the rows, and later ones inherit theirs.
    let sample = noisy(&uniform(8000, 3, 1), |x| 4.0 * x[0] * x[1] + x[2], 0.1);
    let predict = |trees: usize, sample: &Sample| {
        let boosting = Boosting::default().trees(trees).leaves(4).early_stopping(None);
        boosting.fit(sample, &Context::new(1)).unwrap().predict(sample.covariates()).unwrap()
    };
    let mut sum = ndarray::Array1::zeros(8000);
    for _ in 0..5 {
        sum += &predict(1, &sample.with_target(&ndarray::aview1(sample.target()) - &sum).unwrap());
    }
    assert!(rmse(&sum, &predict(5, &sample)) < 1e-4);
}
