//! What cross-validation chooses.

use ceteris_core::{Learner, Sample};
use ceteris_learners::{Lasso, Logistic, Ridge, Splines};
use ndarray::{Array1, ArrayView1, Axis, array};

use crate::support::{error, fit, noise, normals, predict};

/// How many of 40 fits to noise are constant.
fn constant_fits(learner: &impl Learner, sample: impl Fn(u64) -> Sample) -> usize {
    let new = normals(20, sample(0).covariates().width(), 99);
    let is_constant = |&seed: &u64| predict(&fit(learner, &sample(seed)), &new).std(0.0) < 1e-12;
    (0..40).filter(is_constant).count()
}

#[test]
fn noise_is_fitted_by_a_constant() {
    for columns in [10, 30] {
        let plain = |seed| Sample::new(normals(700, columns, seed), noise(700, seed)).unwrap();
        // As in an R-learner: the lighter a row, the wilder its target.
        let unequal = |seed| {
            let residuals = noise(700, seed + 100);
            let target = noise(700, seed) / &residuals;
            plain(seed).with_target(target).unwrap().with_weights(residuals.pow2()).unwrap()
        };
        let coins =
            |seed| plain(seed).with_target(noise(700, seed).mapv(|z| f64::from(z > 0.5))).unwrap();
        let counts = [
            constant_fits(&Lasso::default(), plain),
            constant_fits(&Lasso::default(), unequal),
            constant_fits(&Ridge::default(), plain),
            constant_fits(&Splines::default(), plain),
            constant_fits(&Splines::default(), unequal),
            constant_fits(&Logistic::default(), coins),
        ];
        println!("{counts:?}");
        assert!(counts.iter().all(|&count| count >= 30), "{counts:?}");
    }
}

#[test]
fn copies_within_a_cluster_do_not_vouch_for_each_other() {
    let rows: Vec<_> = (0..1000).map(|row| row / 10).collect();
    let copied = |seed| {
        Sample::new(normals(100, 10, seed), noise(100, seed)).unwrap().subset(&rows).unwrap()
    };
    assert!(constant_fits(&Lasso::default(), copied) >= 30);
    assert!(constant_fits(&Splines::default(), copied) >= 30);
    let unaware = |seed| copied(seed).with_clusters(0..1000).unwrap();
    assert!(constant_fits(&Lasso::default(), unaware) < 5);
}

#[test]
fn sparse_lines_are_found_almost_as_well_as_by_an_oracle() {
    // Least squares on the right two columns would err by 3/1000, and on all by 61/1000.
    let line = |x: ArrayView1<'_, f64>| 20.0 * x[0] - 0.5 * x[7];
    let errors =
        [error(&Lasso::default(), (1000, 60), line), error(&Splines::default(), (1000, 60), line)];
    assert!(errors[0] < 0.03 && errors[1] < 0.01, "{errors:?}");
}

#[test]
fn splines_find_curves_and_drop_the_other_columns() {
    let truth = |x: ArrayView1<'_, f64>| (2.0 * x[3]).sin() + x[8].abs() + 0.5 * x[9];
    for columns in [10, 60] {
        let error = error(&Splines::default(), (2000, columns), truth);
        assert!(error < 0.025, "{error}");
        let x = normals(2000, columns, 5);
        let sample = Sample::new(&x, x.map_axis(Axis(1), truth) + noise(2000, 5)).unwrap();
        let model = fit(&Splines::default(), &sample);
        assert!(["x3", "x8", "x9"].iter().all(|name| model.used().contains(name)));
        assert!(model.used().len() <= 5, "{:?}", model.used());
    }
}

#[test]
fn predictions_stop_changing_far_from_the_data() {
    let x = normals(500, 1, 3);
    let sample = Sample::new(&x, x.column(0).powi(3) + noise(500, 3)).unwrap();
    let far = array![[10.0], [1e90]];
    let splines = predict(&fit(&Splines::default(), &sample), &far);
    for at in [splines, predict(&fit(&Lasso::default(), &sample), &far)] {
        assert!(at[0] == at[1] && at[0] < 100.0, "{at}");
    }
    let unlimited = Lasso::default().extrapolation(f64::INFINITY);
    assert!(predict(&fit(&unlimited, &sample), &far)[1] > 1e90);
}

#[test]
fn logistic_regression_recovers_probabilities_and_survives_separation() {
    let x = normals(3000, 20, 4);
    let truth = x.map_axis(Axis(1), |x| 1.0 / (1.0 + (1.0 - 2.0 * x[0] + x[1]).exp()));
    let mut generator = ceteris_core::Seed::from(4).generator();
    let draws = truth.mapv(|p| f64::from(rand::RngExt::random_bool(&mut generator, p)));
    for learner in [Logistic::default(), Logistic::default().ridge()] {
        let model = fit(&learner, &Sample::new(&x, &draws).unwrap());
        let error = (predict(&model, &x) - &truth).pow2().mean().unwrap();
        assert!(error < 0.002, "{error}");

        let separated: Array1<f64> = x.column(0).mapv(|x| f64::from(x > 0.0));
        let model = fit(&learner, &Sample::new(&x, &separated).unwrap());
        assert!((predict(&model, &x) - separated).abs().mean().unwrap() < 0.15);
    }
}
