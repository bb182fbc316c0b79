//! The generators' moments, against closed forms.

use std::f64::consts::PI;

use ceteris_core::{Covariates, Effects, Study, linalg};
use ceteris_sim::*;
use ndarray::{Array2, array};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const ROWS: usize = 40_000;

#[track_caller]
fn assert_mean(values: impl IntoIterator<Item = f64>, expected: f64) {
    let mean = Figure::mean(values);
    assert!((mean.value - expected).abs() <= 4.0 * mean.error + 1e-12, "{mean} for {expected}");
}

/// Checks the share treated, the mean control outcome and the average effect.
#[track_caller]
fn assert_moments(design: Design, [share, baseline, effect]: [Option<f64>; 3]) {
    let Simulated { study, truth } = design.sample(ROWS, 1).unwrap();
    let outcomes = truth.potential_outcomes();
    let treated = study.assignment().iter().map(|&arm| f64::from(arm)).collect();
    let conditional = truth.effects().only().unwrap();
    let moments =
        [(treated, share), (outcomes.column(0).to_vec(), baseline), (conditional.to_vec(), effect)];
    for (values, expected) in moments {
        expected.into_iter().for_each(|expected| assert_mean(values.iter().copied(), expected));
    }
    // Independent standard normal noise in each arm.
    assert_mean((&truth.individual_effects().column(0) - &conditional).pow2(), 2.0);
    assert!((0..ROWS).all(|i| study.outcome()[i] == outcomes[[i, study.assignment()[i].into()]]));
}

#[test]
fn kunzel_designs() {
    // The standard normal exceeds 0.5 with probability 0.308538, and 0.1 with 0.460172.
    let unbalanced = [0.01, 5.0 * 0.308538, 8.0 * 0.460172].map(Some);
    let null = [0.5, 0.0, 0.0].map(Some);
    let expected =
        [unbalanced, null, [Some(0.5), None, None], null, [Some(0.5), None, Some(0.0)], null];
    for (which, expected) in Kunzel::ALL.into_iter().zip(expected) {
        assert_moments(Design::kunzel(which, 3), expected);
    }
    let opposite = Design::kunzel(Kunzel::ComplexNonlinear, 3).units(ROWS, 1).unwrap();
    assert_mean(opposite.potential_outcomes().outer_iter().map(|row| row.sum()), 0.0);
}

#[test]
fn nie_wager_and_wager_athey_designs() {
    let positive_part = |variance: f64| (variance / (2.0 * PI)).sqrt();
    let (three, two) = (positive_part(3.0), positive_part(2.0));
    // The mean of sin(πUV) is 0.524663, and of ln(1 + exp(Z)) is 0.806059.
    let a = [None, Some(0.524663 + 1.0 / 6.0 + 0.75 - 0.25), Some(0.5)];
    assert_moments(Design::nie_wager(NieWager::A, 6), a);
    assert_moments(Design::nie_wager(NieWager::B, 6), [Some(0.5), None, Some(0.806059)]);
    assert_moments(Design::nie_wager(NieWager::C, 6), [Some(0.5), None, Some(1.0)]);
    assert_moments(Design::nie_wager(NieWager::D, 6), [None, Some(two), Some(three - two)]);
    let rise = 1.0 + ((40.0_f64 / 3.0).exp().ln_1p() - (-20.0_f64 / 3.0).exp().ln_1p()) / 20.0;
    for which in [WagerAthey::Heterogeneous, WagerAthey::Both] {
        assert_moments(
            Design::wager_athey(which, 4),
            [0.5, -rise * rise / 2.0, rise * rise].map(Some),
        );
    }
    let confounded = Design::wager_athey(WagerAthey::Confounded, 2);
    let study = confounded.sample(ROWS, 1).unwrap().study;
    assert!(study.probabilities().is_none());
    // The treated are an even mix of the uniform and Beta(2, 4).
    let x = study.covariates().values(0);
    assert_mean(study.rows_in(1).into_iter().map(|row| x[row]), (0.5 + 1.0 / 3.0) / 2.0);
    assert!(confounded.randomized().sample(100, 1).unwrap().study.probabilities().is_some());
}

#[test]
fn vine_partial_correlations_have_their_variance() {
    let pairs = (0..4000).map(|seed| vine_correlation(2, 10.0, seed).unwrap()[[0, 1]].powi(2));
    assert_mean(pairs, 1.0 / 21.0);
    let matrix = vine_correlation(4, 2.0, 5).unwrap();
    let units = Design::new(Population::correlated(matrix.view())).units(ROWS, 1).unwrap();
    for ((i, j), &expected) in matrix.indexed_iter() {
        let (a, b) = (units.covariates().values(i), units.covariates().values(j));
        assert_mean(a.iter().zip(b.iter()).map(|(a, b)| a * b), expected);
    }
}

#[test]
fn clusters_share_an_arm_and_part_of_their_noise() {
    let clusters = Clusters::of_size(2..=2).correlation(0.3).sharing(["x1"]);
    let design = Design::new(Population::normal(2)).clusters(clusters).arm_correlation(0.5);
    let Simulated { study, truth } = design.noise(Noise::normal(2.0)).sample(ROWS, 1).unwrap();
    assert_eq!(study.clusters().count(), ROWS / 2);
    assert!(study.assignment().chunks(2).all(|pair| pair[0] == pair[1]));
    assert!(study.covariates().values(1).chunks(2).all(|pair| pair[0] == pair[1]));
    assert_mean(study.outcome().chunks(2).map(|pair| pair[0] * pair[1]), 4.0 * 0.3);
    let firsts = truth.potential_outcomes().into_owned();
    assert_mean(firsts.outer_iter().step_by(2).map(|row| row[0] * row[1]), 4.0 * 0.5);
}

#[test]
fn the_turnout_experiment_has_its_stated_effects() {
    let Simulated { study, truth } = Design::turnout().sample(ROWS, 1).unwrap();
    assert_eq!(study.arms().labels(), ["Control", "Civic Duty", "Neighbors", "Self"]);
    assert_eq!(study.constant_probabilities().unwrap(), array![0.625, 0.125, 0.125, 0.125]);
    let heads = || study.clusters().iter().map(|members| members[0] as usize);
    assert_mean(heads().map(|row| f64::from(study.assignment()[row] == 0)), 0.625);
    let age = study.covariates().column("age").unwrap();
    assert_mean(age.iter().map(|age| f64::from(age.is_nan())), 0.05);
    let (individual, conditional) = (truth.individual_effects(), truth.effects().values());
    for t in 0..3 {
        assert_mean(heads().map(|row| individual[[row, t]] - conditional[[row, t]]), 0.0);
    }
    assert_mean(heads().filter(|&row| age[row] >= 50.0).map(|row| individual[[row, 2]]), 0.08);
    assert_eq!(
        Design::turnout().units(1, 1).unwrap().covariates().schema(),
        study.covariates().schema()
    );
}

#[test]
fn a_heavy_tailed_metric_has_its_exact_mean() {
    let metric = Metric::new(0.2, 1.5, 20.0).unwrap();
    let mut rng = ceteris_core::Seed::from(1).generator();
    assert_mean((0..200_000).map(|_| metric.draw(&mut rng)), metric.mean());
    let units = Design::heavy_tailed(metric, 0.5).units(100_000, 1).unwrap();
    let outcomes = units.potential_outcomes();
    assert_mean(outcomes.column(0).mapv(|y| f64::from(y > 0.0)), 0.2);
    assert_mean(outcomes.column(1).to_vec(), 1.5 * metric.mean());
}

#[test]
fn resampling_completes_outcomes_and_keeps_clusters() {
    let study = Study::builder(Covariates::none(3), [0, 0, 1], [1.0, 2.0, 10.0]).cluster([0, 0, 1]);
    let study = study.build().unwrap();
    let effects = Effects::new(study.arms().clone(), array![[1.0], [1.0], [4.0]]).unwrap();
    let resampled = Resampled::with_effects(&study, effects).unwrap();
    let completed = array![[1.0, 2.0], [2.0, 3.0], [6.0, 10.0]];
    assert_eq!(resampled.population().potential_outcomes(), completed);
    assert_eq!(resampled.average_effects().unwrap(), array![2.0]);
    let drawn = resampled.sample(ROWS, 1).unwrap().study;
    assert_mean(drawn.clusters().iter().map(|members| members.len() as f64), 1.5);
    let arm = |members: &[u32]| f64::from(drawn.assignment()[members[0] as usize]);
    assert_mean(drawn.clusters().iter().map(arm), 1.0 / 3.0);
}

#[test]
fn faulty_parts_are_errors() {
    let plain = || Design::new(Population::normal(1));
    let designs = [
        Design::new(Population::normal(0)),
        Design::new(Population::correlated(Array2::zeros((2, 2)).view())),
        Design::nie_wager(NieWager::A, 4),
        plain().probability(1.5),
        plain().propensity(|_| f64::NAN),
        plain().effect(|_| f64::INFINITY),
        plain().noise(Noise::normal(-1.0)),
        plain().noise(Noise::binary()).baseline(|_| 1.2),
        plain().clusters(Clusters::of_size(0..=3)),
        plain().clusters(Clusters::sized_by("absent")),
        plain().treatment("a").treatment("a"),
        plain().treatment("a").probability(0.6).treatment("b").probability(0.6),
    ];
    designs.iter().for_each(|design| assert!(design.sample(100, 1).is_err(), "{design:?}"));
    assert!(plain().sample(0, 1).is_err() && plain().sample(usize::MAX, 1).is_err());
    assert_eq!(plain().sample_arms(&[7, 3], 1).unwrap().study.rows_in(1).len(), 3);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_vine_is_a_correlation_matrix(width in 1..25_usize, concentration in 2.0..50.0, seed: u64) {
        let matrix = vine_correlation(width, concentration, seed).unwrap();
        prop_assert!(matrix.diag().iter().all(|d| (d - 1.0).abs() < 1e-12));
        prop_assert!(linalg::cholesky(matrix.view()).is_ok());
    }
}
