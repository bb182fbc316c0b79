//! The estimates, their weights and their standard errors.

use ceteris_core::{Column, Covariates, Progress, Study};
use ceteris_forest::Forest;
use ceteris_inference::difference_in_means;
use ceteris_inference::population::{Generalization, Moments, Target};
use ndarray::{Array2, Axis, array};

use crate::{METHODS, assert_fails, assert_near, effect, normal, shifted, sites, trial};

#[test]
fn entropy_weights_match_collinear_moments_on_a_million_rows() {
    const ROWS: usize = 1_000_000;
    let mixing = array![[1.0, 0.0, 2.0, 1.0, 0.0], [0.0, 1e3, 0.0, -3.0, 0.0]];
    let origin = array![0.0, 1e4, 0.0, 5.0, 0.1];
    let x = normal(ROWS, 2, 1).dot(&mixing) + &origin;
    let target = shifted(1000, 2).dot(&mixing) + &origin;
    let trial = Study::builder(&x, (0..ROWS).map(|i| i % 2), x.column(0)).randomized().build();
    let fit = Generalization::entropy().fit(&trial.unwrap(), &Target::rows(&target).unwrap());
    let weights = fit.unwrap().diagnostics().weights.clone();
    for arm in 0..2 {
        let rows = || (arm..ROWS).step_by(2);
        assert_near(rows().map(|i| weights[i]).sum(), 1.0, 1e-10);
        for (j, mean) in target.mean_axis(Axis(0)).unwrap().into_iter().enumerate() {
            assert_near(rows().map(|i| weights[i] * (x[[i, j]] - mean)).sum(), 0.0, 1e-8);
        }
    }
}

#[test]
fn entropy_weights_solve_the_loaded_die() {
    // Jaynes's die with a mean of 4.5.
    let faces = Array2::from_shape_fn((12, 1), |(row, _)| (row % 6 + 1) as f64);
    let trial =
        Study::builder(&faces, (0..12).map(|i| i / 6), faces.column(0)).randomized().build();
    let target = Target::exact_means([("x0", 4.5)]).unwrap();
    let fit = Generalization::entropy().fit(&trial.unwrap(), &target).unwrap();
    let expected = [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749];
    let diagnostics = fit.diagnostics();
    diagnostics.weights.iter().zip(expected).for_each(|(&w, p)| assert_near(w, p, 1e-5));
    assert_near(diagnostics.arms[1].largest, expected[5], 1e-5);
    let effective_size = expected.iter().map(|p| p * p).sum::<f64>().recip();
    assert_near(diagnostics.arms[1].effective_size, effective_size, 1e-3);
    assert_near(diagnostics.balance[0].before[0], -1.0 / (35.0_f64 / 12.0).sqrt(), 1e-12);
    assert_eq!(diagnostics.beyond_range, None);
}

#[test]
fn on_one_category_the_estimate_and_its_variance_are_those_of_stratification() {
    let (site, noise) = (|i: usize| i / 2 % 3, normal(600, 1, 1));
    let y = |i: usize| noise[[i, 0]] + (i % 2 * 3 * site(i)) as f64;
    let x = sites((0..600).map(|i| ["a", "b", "c"][site(i)]));
    let trial = Study::builder(x, (0..600).map(|i| i % 2), (0..600).map(y)).randomized().build();
    let trial = trial.unwrap();
    let cell = |k: usize| ndarray::Array1::from_iter((k..600).step_by(6).map(y));
    let effects = [0, 2].map(|k| cell(k + 1).mean().unwrap() - cell(k).mean().unwrap());
    let spreads = [0, 2].map(|k| (cell(k + 1).var(1.0) + cell(k).var(1.0)) / 100.0);
    let value = 0.25 * effects[0] + 0.75 * effects[1];
    let in_trial = 0.25_f64.powi(2) * spreads[0] + 0.75_f64.powi(2) * spreads[1];
    let between = 0.25 * 0.75 * (effects[0] - effects[1]).powi(2);

    let shares = [("site = a", 0.25), ("site = c", 0.0)];
    let rows = sites(["a", "b", "b", "b"].repeat(25));
    for (target, variance) in [
        (Target::rows(rows), in_trial + between / 99.0),
        (Target::means(shares, 100), in_trial + between / 100.0),
        (Target::exact_means(shares), in_trial),
    ] {
        let target = target.unwrap();
        for method in &METHODS[..2] {
            let estimate = effect(method(&trial, &target));
            assert_near(estimate.value, value, 1e-10);
            assert_near(estimate.std_error.powi(2), variance, 1e-10);
        }
        assert_eq!(METHODS[0](&trial, &target).unwrap().diagnostics().arms[0].rows, 200);
    }
}

#[test]
fn standard_errors_agree_with_a_jackknife_of_both_samples() {
    let (trial, target) = (trial(400, 1), shifted(150, 2));
    let without = |rows: usize, gone: usize| (0..rows).filter(|&i| i != gone).collect::<Vec<_>>();
    let jackknife =
        |values: Vec<f64>| ndarray::aview1(&values).var(0.0) * (values.len() - 1) as f64;
    let whole = Target::rows(&target).unwrap();
    for method in &METHODS[..3] {
        let in_trial = (0..400).map(|i| method(&trial.subset(&without(400, i)).unwrap(), &whole));
        let in_target = (0..150).map(|j| {
            method(&trial, &Target::rows(target.select(Axis(0), &without(150, j))).unwrap())
        });
        let variance = jackknife(in_trial.map(|fit| effect(fit).value).collect())
            + jackknife(in_target.map(|fit| effect(fit).value).collect());
        assert_near(effect(method(&trial, &whole)).std_error / variance.sqrt(), 1.0, 0.04);
    }
}

#[test]
fn every_method_finds_the_effect_whatever_the_origin_of_the_outcome() {
    let (trial, target) = (trial(4000, 3), Target::rows(shifted(4000, 4)).unwrap());
    let moved = trial.with_outcome(trial.outcome().iter().map(|y| 1e9 + 100.0 * y)).unwrap();
    let forests: crate::Method = |trial, target| {
        Generalization::doubly_robust(Forest::default().trees(50)).fit(trial, target)
    };
    for method in METHODS.into_iter().chain([forests]) {
        let fit = method(&trial, &target).unwrap();
        let (plain, scaled) = (fit.effects().only().unwrap(), effect(method(&moved, &target)));
        assert!(plain.std_error < 0.1, "{plain}");
        assert_near(plain.value, 2.0, 3.0 * plain.std_error);
        assert_near(scaled.value / 100.0, plain.value, 1e-3);
        assert_near(fit.arm_means().unwrap().get("0").unwrap().value, 0.5, 0.12);
    }
}

#[test]
fn forests_catch_what_matching_means_misses() {
    // The target has the trial's mean and half its spread, and the effect is the square.
    let x = normal(4000, 1, 5);
    let y = (0..4000).map(|i| (i % 2) as f64 * x[[i, 0]].powi(2));
    let noise = normal(4000, 1, 6);
    let y = y.zip(&noise).map(|(y, noise)| y + 0.3 * noise);
    let trial = Study::builder(&x, (0..4000).map(|i| i % 2), y).randomized().build().unwrap();
    let target = Target::rows(normal(40_000, 1, 7) * 0.5).unwrap();
    assert!(effect(Generalization::entropy().fit(&trial, &target)).value > 0.9);

    let forests = Generalization::doubly_robust(Forest::default().trees(50));
    let published = Target::exact_means([("x0", 0.0)]).unwrap().with_std_devs([("x0", 0.5)]);
    for fit in [
        forests.fit(&trial, &target),
        forests.clone().moments(Moments::None).fit(&trial, &target),
        Generalization::entropy().moments(Moments::MeansAndVariances).fit(&trial, &target),
        Generalization::entropy().fit(&trial, &published.unwrap()),
    ] {
        assert_near(effect(fit).value, 0.25, 0.04);
    }
}

#[test]
fn without_covariates_the_answer_is_the_difference_in_means() {
    let trial = trial(100, 1).with_covariates(Covariates::none(100)).unwrap();
    let expected = difference_in_means(&trial).unwrap().only().unwrap();
    for method in METHODS {
        let estimate = effect(method(&trial, &Target::rows(shifted(10, 2)).unwrap()));
        assert_near(estimate.value, expected.value, 1e-12);
        assert_near(estimate.std_error, expected.std_error, 1e-12);
    }
}

#[test]
fn weights_count_as_copies_and_clusters_do_not() {
    let (trial, x) = (trial(400, 1), shifted(100, 2));
    let copies: Vec<_> = (0..100).flat_map(|row| vec![row; row % 3]).collect();
    let weighted = Target::rows(&x).unwrap().with_weights((0..100).map(|row| f64::from(row % 3)));
    let copied = Target::rows(x.select(Axis(0), &copies)).unwrap().with_clusters(&copies).unwrap();
    let twice: Vec<_> = (0..800).map(|row| row / 2).collect();
    let weighted = weighted.unwrap();
    for method in &METHODS[..2] {
        let expected = effect(method(&trial, &weighted));
        let found = effect(method(&trial.subset(&twice).unwrap(), &copied));
        assert_near(found.value, expected.value, 1e-9);
        assert_near(found.std_error / expected.std_error, 1.0, 0.005);
    }
}

#[test]
fn unequal_probabilities_and_several_arms_are_respected() {
    // An unrecorded stratum raises the outcome and the chance of arm 2.
    let (x, noise) = (normal(6000, 1, 1), normal(6000, 1, 2));
    let arm = |i: usize| [[0, 0, 1, 1, 1, 2], [0, 1, 2, 2, 2, 2]][i / 3000][i % 6];
    let y = |i: usize| 3.0 * (i / 3000) as f64 + f64::from(arm(i)) * x[[i, 0]] + noise[[i, 0]];
    let trial = Study::builder(&x, (0..6000).map(arm), (0..6000).map(y));
    let trial = trial.block((0..6000).map(|i| i / 3000)).build().unwrap();
    for method in METHODS {
        let fit = method(&trial, &Target::rows(normal(5000, 1, 3) + 0.5).unwrap()).unwrap();
        for ((_, estimate), truth) in fit.effects().iter().zip([0.5, 1.0]) {
            assert_near(estimate.value, truth, 0.2);
        }
    }
}

#[test]
fn missing_values_and_rows_beyond_the_range_are_accounted_for() {
    let column =
        |values: &[f64]| Covariates::new([Column::numeric("age", values.to_vec())]).unwrap();
    let ages = [20.0, 30.0, 40.0, 50.0, f64::NAN].repeat(8);
    let trial = Study::builder(column(&ages), (0..40).map(|i| i % 2), normal(40, 1, 1));
    let trial = trial.randomized().build().unwrap();
    let target = Target::rows(column(&[10.0, 45.0, 45.0, 60.0, f64::NAN, f64::NAN, 40.0, 40.0]));
    for (target, beyond) in [(target, Some(0.25)), (Target::means([("age", 40.0)], 8), None)] {
        let fit = Generalization::entropy().fit(&trial, &target.unwrap()).unwrap();
        let present = ages.iter().zip(&fit.diagnostics().weights).filter(|row| !row.0.is_nan());
        assert_near(present.map(|(age, weight)| weight * (age - 40.0)).sum(), 0.0, 1e-9);
        assert_eq!(fit.diagnostics().beyond_range, beyond);
    }
}

#[test]
fn one_seed_gives_one_answer_on_any_number_of_threads_and_work_can_be_cancelled() {
    let (trial, target) = (trial(500, 1), Target::rows(shifted(5000, 2)).unwrap());
    let method = Generalization::doubly_robust(Forest::default().trees(20)).seed(3);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| effect(method.fit(&trial, &target)))
    });
    assert_eq!(one, three);
    let progress = Progress::default();
    progress.cancel();
    assert_fails(Generalization::entropy().progress(progress).fit(&trial, &target), "cancelled");
}
