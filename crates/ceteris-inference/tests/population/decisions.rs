//! Placebo tests, subgroups and net benefit.

use ceteris_core::{Column, Covariates, Study};
use ceteris_inference::population::{Agreement, Generalization, Placebo, Placebos, Target};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{METHODS, assert_fails, assert_near, effect, normal, shifted, trial};

/// The treated of a population, whose outcomes are `bias` above what the trial would give them.
fn treated(rows: usize, bias: f64) -> Target {
    let (x, noise) = (shifted(rows, 8), normal(rows, 1, 9));
    let y = (0..rows).map(|i| x[[i, 1]] + 1.0 + 2.0 * x[[i, 0]] + noise[[i, 0]] + bias);
    Target::rows(&x).unwrap().with_outcomes(1, y).unwrap()
}

fn placebo(rows: usize, bias: f64) -> Placebo {
    let fit = Generalization::entropy().fit(&trial(rows, 7), &treated(rows, bias));
    fit.unwrap().placebo(0.2).unwrap()
}

#[test]
fn a_placebo_test_has_three_answers() {
    assert_eq!(placebo(4000, 0.0).agreement(), Agreement::Equivalent);
    assert_eq!(placebo(4000, 0.4).agreement(), Agreement::Different);
    assert_eq!(placebo(100, 0.0).agreement(), Agreement::TooImprecise);
    assert!(placebo(4000, 0.0).to_string().contains("A pass says nothing"));
}

#[test]
fn without_covariates_the_placebo_is_two_one_sided_welch_tests() {
    let (trial, y) = (trial(60, 1), normal(40, 1, 2) + 1.0);
    let target = Target::rows(Covariates::none(40)).unwrap().with_outcomes(1, &y).unwrap();
    let fit = Generalization::entropy().covariates([""; 0]).fit(&trial, &target).unwrap();
    let own = ndarray::Array1::from_iter(trial.outcome().iter().copied().skip(1).step_by(2));
    let (a, b) = (own.var(1.0) / 30.0, y.var(1.0) / 40.0);
    let t = StudentsT::new(0.0, 1.0, (a + b).powi(2) / (a * a / 29.0 + b * b / 39.0)).unwrap();
    let (difference, error) = (y.mean().unwrap() - own.mean().unwrap(), (a + b).sqrt());
    let test = fit.placebo(1.0).unwrap();
    assert_near(test.difference().value, difference, 1e-12);
    assert_near(test.p_value(), t.cdf((difference.abs() - 1.0) / error), 1e-9);
    assert_near(fit.placebo(test.smallest_margin()).unwrap().p_value(), 0.05, 1e-6);
}

#[test]
fn several_placebos_are_adjusted_for_false_discoveries() {
    let tests =
        [("a", 0.0), ("b", 0.15), ("c", 0.16)].map(|(label, bias)| (label, placebo(1000, bias)));
    let mut p = tests.each_ref().map(|(_, test)| test.p_value());
    p.sort_by(f64::total_cmp);
    let mut adjusted: Vec<_> =
        Placebos::new(tests).iter().map(|(_, test)| test.p_value()).collect();
    adjusted.sort_by(f64::total_cmp);
    let expected = [(3.0 * p[0]).min(1.5 * p[1]).min(p[2]), (1.5 * p[1]).min(p[2]), p[2]];
    adjusted
        .into_iter()
        .zip(expected)
        .for_each(|(found, expected)| assert_near(found, expected, 1e-15));
}

#[test]
fn subgroups_have_their_own_weights_and_placebos() {
    // The target's subgroups are shifted in opposite ways, and the second has worse outcomes.
    let people = |shift: f64, bias: f64, seed| {
        let draws = normal(4000, 2, seed);
        let (urgent, arm) = (|i: usize| i / 2 % 2 == 1, |i: usize| i % 2);
        let x = |i: usize| draws[[i, 0]] + if urgent(i) { -shift } else { shift };
        let y = |i: usize| arm(i) as f64 * x(i) + draws[[i, 1]] + bias * f64::from(urgent(i));
        let kind = (0..4000).map(|i| Some(if urgent(i) { "urgent" } else { "planned" }));
        let x = Covariates::new([
            Column::numeric("x", (0..4000).map(x)),
            Column::categorical("kind", kind),
        ]);
        Study::builder(x.unwrap(), (0..4000).map(arm), (0..4000).map(y))
    };
    let trial = people(0.0, 0.0, 1).randomized().build().unwrap();
    let target = Target::arm(&people(0.5, 0.5, 2).build().unwrap(), 1).unwrap();
    let groups = Generalization::entropy().fit_subgroups(&trial, &target, "kind").unwrap();
    let effects = groups.effects("1").unwrap();
    for ((label, fit), truth) in groups.iter().zip([0.5, -0.5]) {
        let (alone, joint) = (fit.effects().only().unwrap(), effects.get(label).unwrap());
        assert_near(alone.value, truth, 3.0 * alone.std_error);
        assert_eq!(joint.value, alone.value);
        assert_near(joint.std_error / alone.std_error, 1.0, 0.002);
        assert!(fit.diagnostics().largest_imbalance() < 1e-10);
    }
    let placebos = groups.placebos(0.25).unwrap();
    assert_eq!(placebos.get("planned").unwrap().agreement(), Agreement::Equivalent);
    assert_eq!(placebos.get("urgent").unwrap().agreement(), Agreement::Different);
    assert_fails(groups.get("other"), "not one of `planned`, `urgent`");
    assert_fails(Generalization::entropy().fit_subgroups(&trial, &target, "x"), "bands");
}

#[test]
fn net_benefit_is_the_effect_on_each_patients_net_benefit() {
    let (benefit, target) = (trial(1000, 1), Target::rows(shifted(500, 2)).unwrap());
    let noise = normal(1000, 1, 3);
    let cost = |i: usize| 500.0 * benefit.outcome()[i] + 300.0 * noise[[i, 0]];
    let costs = benefit.with_outcome((0..1000).map(cost)).unwrap();
    let direct =
        benefit.with_outcome((0..1000).map(|i| 520.0 * benefit.outcome()[i] - cost(i))).unwrap();
    for method in METHODS {
        let [benefit, costs] = [&benefit, &costs].map(|trial| method(trial, &target).unwrap());
        let net = benefit.net_benefit(&costs, "1").unwrap();
        let (found, expected) = (net.at(520.0).unwrap(), effect(method(&direct, &target)));
        assert_near(found.value, expected.value, 1e-6);
        assert_near(found.std_error, expected.std_error, 1e-6);
        let break_even = net.increments().values()[1] / net.increments().values()[0];
        let curve = net.curve([0.0, break_even, 1e4]).unwrap();
        curve.iter().zip([0.0, 0.5, 1.0]).for_each(|(point, p)| assert_near(point.1, p, 1e-6));

        let elsewhere = method(&direct, &Target::rows(shifted(500, 4)).unwrap()).unwrap();
        assert_fails(benefit.net_benefit(&elsewhere, "1"), "must share");
    }
}
