//! Targets out of reach, bad settings and degenerate input.

use ceteris_core::{Column, Covariates, Study};
use ceteris_inference::population::{Generalization, Moments, Target};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{METHODS, assert_fails, normal, shifted, sites, trial};

fn randomized(x: impl ceteris_core::IntoCovariates, rows: usize) -> Study {
    Study::builder(x, (0..rows).map(|i| i % 2), normal(rows, 1, 1)).randomized().build().unwrap()
}

#[test]
fn a_category_that_the_trial_lacks_is_named() {
    let trial =
        randomized(sites(["a", "a", "b", "b"].repeat(10).into_iter().chain(["c", "d", "d"])), 43);
    for method in METHODS {
        let fit = |labels| method(&trial, &Target::rows(sites(labels)).unwrap());
        assert_fails(fit(["a", "z"]), "the target has `site = z` and the trial has not");
        assert_fails(fit(["a", "c"]), "`site = c` lies beyond every row of the trial's arm `1`");
        assert_fails(fit(["a", "d"]), "one row of arm `0` stands for much of the target");
    }
    let published = Target::exact_means([("site = z", 0.1)]).unwrap();
    assert_fails(Generalization::entropy().fit(&trial, &published), "`site = z`");
}

#[test]
fn moments_that_cannot_be_matched_together_are_named() {
    let with_second = |second: fn(f64) -> f64| {
        let mut x = normal(400, 3, 2);
        x.rows_mut().into_iter().for_each(|mut row| row[2] = second(row[0]));
        randomized(x, 400)
    };
    let target = Target::exact_means([("x0", 1.0), ("x1", 0.2), ("x2", 0.5)]).unwrap();
    for trial in [with_second(|x| x * x), with_second(|x| x)] {
        assert_fails(Generalization::entropy().fit(&trial, &target), "of `x0`, `x2` together");
    }
    let collinear = Generalization::outcome_model().fit(&with_second(|x| x), &target);
    assert_fails(collinear, "of `x0`, `x2` together");
    for method in METHODS {
        let far = Target::rows(shifted(50, 1) + ndarray::array![0.0, 9.0]).unwrap();
        assert_fails(method(&trial(100, 1), &far), "mean of `x1` lies beyond");
    }
}

#[test]
fn misuse_is_explained() {
    let (trial, entropy) = (trial(100, 1), Generalization::entropy());
    let (rows, means) =
        (Target::rows(shifted(50, 2)).unwrap(), Target::means([("x0", 0.1)], 9).unwrap());
    let observed = Study::builder(normal(4, 2, 1), [0, 1, 0, 1], [1.0; 4]).build().unwrap();
    assert_fails(entropy.fit(&observed, &rows), "declare it `randomized`");
    assert_fails(Generalization::default().fit(&trial, &means), "needs the target's rows");
    assert_fails(entropy.fit(&trial, &Target::rows(normal(9, 1, 1)).unwrap()), "in the target");
    assert_fails(entropy.fit(&trial, &Target::means([("age", 1.0)], 9).unwrap()), "`age`");
    assert_fails(entropy.clone().covariates(["x1"]).fit(&trial, &means), "gives no mean");
    assert_fails(entropy.clone().moments(Moments::None).fit(&trial, &rows), "`moments`");
    assert_fails(entropy.fit(&trial, &rows).unwrap().placebo(0.1), "rows and outcomes");
    let with_outcomes = |arm| rows.clone().with_outcomes(arm, normal(50, 1, 1)).unwrap();
    assert_fails(entropy.fit(&trial, &with_outcomes("1")).unwrap().placebo(f64::NAN), "`margin`");
    assert_fails(entropy.fit(&trial, &with_outcomes("pill")).unwrap().placebo(0.1), "`pill`");
    assert_fails(Target::means([("x0", f64::NAN)], 9), "`x0`");
    assert_fails(Target::means([("x0", 1.0), ("x0", 2.0)], 9), "twice");
    assert_fails(means.with_std_devs([("x1", 1.0)]), "needs a mean");
    let wide = Target::rows(normal(50, 30, 1)).unwrap();
    assert_fails(
        Generalization::outcome_model().fit(&randomized(normal(62, 30, 2), 62), &wide),
        "too few",
    );
}

const VALUES: &[f64] = &[0.0, -0.0, 1.0, 2.0, 1e9, -1e100, 1e-300, f64::NAN];

fn covariates(values: &[f64], rows: &[[usize; 2]], width: usize) -> Covariates {
    let numbers = || rows.iter().map(|row| values[row[0]]);
    let columns = [
        Column::numeric("a", numbers()),
        Column::categorical("b", rows.iter().map(|row| ["x"].get(row[1]))),
        Column::numeric("half of a", numbers().map(|a| a / 2.0)),
    ];
    Covariates::new(columns.into_iter().take(width)).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn degenerate_input_gets_an_error_or_a_usable_answer(
        values in vec(select(VALUES), 3), outcomes in vec(select(&VALUES[..7]), 3), width in 1..=3_usize,
        own in vec([0..3_usize, 0..2], 2..60), other in vec([0..3_usize, 0..2], 2..10),
    ) {
        let y = |rows: usize| (0..rows).map(|i| outcomes[i % 3]);
        let trial = Study::builder(covariates(&values, &own, width), (0..own.len()).map(|i| i % 2), y(own.len()));
        let trial = trial.randomized().build()?;
        let target = Target::rows(covariates(&values, &other, width))?.with_outcomes(1, y(other.len()))?;
        let groups = Generalization::entropy().fit_subgroups(&trial, &target, "a");
        let parts = groups.iter().flat_map(|groups| groups.iter().map(|(_, fit)| fit.clone()));
        for fit in METHODS.iter().flat_map(|method| method(&trial, &target)).chain(parts) {
            let estimate = fit.effects().only()?;
            prop_assert!(estimate.interval().contains(estimate.value), "{estimate:?}");
            prop_assert!((fit.diagnostics().weights.iter().sum::<f64>() - 2.0).abs() < 1e-9);
            prop_assert!(!fit.to_string().contains("NaN"), "{fit}");
            prop_assert!((0.0..=1.0).contains(&fit.placebo(1.0)?.p_value()));
        }
    }

    /// Any positive weighting of the rows gives a target that is within reach.
    #[test]
    fn every_reachable_target_is_matched(seed: u64, width in 1..=6_usize, tilt in 0.0..3.0, skew in 1..=3) {
        let x = normal(40, width, seed).powi(skew);
        let shares = normal(40, 1, !seed).mapv(|z| f64::exp(z * tilt));
        let both: Vec<_> = (0..80).map(|i| i / 2).collect();
        let trial = randomized(x.select(ndarray::Axis(0), &both), 80);
        let fit = Generalization::entropy().fit(&trial, &Target::rows(&x)?.with_weights(&shares)?)?;
        prop_assert!(fit.diagnostics().largest_imbalance() < 1e-9);
    }
}
