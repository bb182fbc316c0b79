use ceteris_core::linalg::least_squares;
use ceteris_core::*;
use ceteris_inference::*;
use ndarray::{Array1, Array2};

use crate::support::*;

#[test]
fn subgroups_recover_their_effects_under_confounding() {
    let data = Data::new(20_000, 1, |x| 0.2 + 0.6 * x, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.observed(), &Ols).unwrap();
    let quartiles = scores.subgroups("x0").unwrap();
    let effects = quartiles.only().unwrap().effects();
    assert_eq!(effects.labels().len(), 4);
    effects.iter().zip([0.5, 1.5, 2.5, 3.5]).for_each(|((_, effect), truth)| near(effect, truth));

    let halves = scores.subgroups_by("high", data.x.column(0).mapv(|x| x > 0.5)).unwrap();
    let differences = halves.only().unwrap().differences().unwrap();
    let (label, difference) = differences.iter().next().unwrap();
    assert_eq!(label, "true - false");
    near(difference, 2.0);
    refused(scores.subgroups_by("id", 0..20_000), "pool them");
}

#[test]
fn missing_values_form_a_group() {
    let data = Data::new(2_000, 2, |_| 0.5, |x| if x < 0.3 { 3.0 } else { 0.0 });
    let seen = data.x.column(0).mapv(|x| if x < 0.3 { f64::NAN } else { 1.0 });
    let study =
        data.randomized().with_covariates(Covariates::new([Column::numeric("a", seen)]).unwrap());
    let groups = Scores::cross_fit(&study.unwrap(), &Ols).unwrap().subgroups("a").unwrap();
    near(groups.only().unwrap().effects().get("(missing)").unwrap(), 3.0);
    near(groups.only().unwrap().effects().get("1").unwrap(), 0.0);
}

#[test]
fn simultaneous_intervals_lie_between_one_test_and_sidaks() {
    let family = |matrix: Array2<f64>| {
        let covariance = Covariance { matrix, degrees_of_freedom: Array1::from_elem(5, f64::MAX) };
        let labels = (0..5).map(|label| label.to_string()).collect();
        Estimates::new("", labels, Array1::from_elem(5, 2.0), covariance).unwrap()
    };
    let reach =
        |joint: Result<Simultaneous>| joint.unwrap().intervals(0.95).unwrap()[0].width() / 2.0;
    let (independent, identical) = (family(Array2::eye(5)), family(Array2::ones((5, 5))));
    close(reach(Simultaneous::of(&independent)), 2.569, 0.04);
    close(reach(Simultaneous::of(&identical)), 1.960, 0.04);
    // Tukey's studentised range of five means.
    close(reach(Simultaneous::differences(&independent)), 3.858, 0.06);
    close(Simultaneous::of(&independent).unwrap().p_values()[0], 1.0 - 0.9545_f64.powi(5), 0.015);
}

#[test]
fn the_projection_agrees_with_least_squares_on_the_scores() {
    // The best line through 3x² on the unit interval is 3x - 1/2.
    let data = Data::new(20_000, 3, |x| 0.3 + 0.4 * x, |x| 3.0 * x * x);
    let scores = Scores::cross_fit(&data.observed(), &Ols).unwrap();
    let projection = scores.projection(["x0", "x1"]).unwrap();
    let design = ndarray::concatenate![ndarray::Axis(1), Array2::ones((20_000, 1)), data.x];
    let plain = least_squares(design.view(), scores.values().unwrap().column(0), None).unwrap();
    for (j, (_, estimate)) in projection.only().unwrap().iter().enumerate() {
        near(estimate, [-0.5, 3.0, 0.0][j]);
        close(estimate.value, plain.coefficients[j], 0.2 * estimate.std_error);
    }
    let x0 = || data.x.column(0).to_vec();
    let twice = Covariates::new([Column::numeric("a", x0()), Column::numeric("b", x0())]).unwrap();
    refused(scores.projection_on(&twice), "follows from the others");
}

#[test]
fn combined_scores_are_those_of_the_combined_outcome() {
    let data = Data::new(400, 4, |_| 0.5, |x| x);
    let (study, costs) = (data.randomized(), Data::new(400, 5, |_| 0.5, |_| 0.0).y);
    let fit = |y: Vec<f64>| Scores::cross_fit(&study.with_outcome(y).unwrap(), &Ols).unwrap();
    let net = fit(data.y.iter().zip(&costs).map(|(y, cost)| 3.0 * y - cost).collect());
    let combined = Scores::combine([(3.0, &fit(data.y.clone())), (-1.0, &fit(costs))]).unwrap();
    let gaps = combined.values().unwrap() - net.values().unwrap();
    gaps.iter().for_each(|&gap| close(gap, 0.0, 1e-9));
    let other = CrossFit::new(Ols).seed(1).fit(&study).unwrap();
    refused(Scores::combine([(1.0, &net), (1.0, &other)]), "must share");
}

#[test]
fn the_sample_ratio_test_is_pearsons() {
    let mut data = Data::new(100, 6, |_| 0.5, |_| 0.0);
    data.arm = (0..100).map(|row| usize::from(row < 60)).collect();
    close(sample_ratio(&data.randomized(), [(0, 1.0), (1, 1.0)]).unwrap().p_value, 0.0455, 1e-4);
    let clustered = data.builder().cluster((0..100).map(|row| row / 4)).build().unwrap();
    close(sample_ratio(&clustered, [(0, 1.0), (1, 1.0)]).unwrap().p_value, 0.3173, 1e-4);
    refused(sample_ratio(&clustered, [(1, 1.0)]), "arm `0` needs");
}

#[test]
fn weighting_removes_the_imbalance_that_balance_finds() {
    let study = Data::new(10_000, 7, |x| 0.2 + 0.6 * x, |_| 0.0).observed();
    let raw = balance(&study).unwrap();
    // The arms' means of x0 are 0.6 and 0.4, and its variance is 1/12.
    assert_eq!(raw.differences[0].covariate, "x0");
    close(raw.differences[0].difference, 0.2 * 12_f64.sqrt(), 0.06);
    assert!(raw.p_value < 1e-10);
    let weighted = Scores::cross_fit(&study, &Ols).unwrap().balance().unwrap();
    close(weighted.differences[0].difference, 0.0, 0.02);
}

#[test]
fn the_sensitivity_bound_is_met_by_a_known_confounder() {
    // Hiding x0 leaves a bias of 0.2. It explains 1 part in 14.6 of the outcome's residual
    // variance, and the weights' mean square is 4 without it and 2 ln(4) / 0.6 with it.
    let study = Data::new(100_000, 8, |x| 0.2 + 0.6 * x, |_| 0.0).observed();
    let hidden = study.with_covariates(study.covariates().select(["x1"]).unwrap()).unwrap();
    let found = Scores::cross_fit(&hidden, &Ols).unwrap().sensitivity(Estimand::Everyone).unwrap();
    let found = found.only().unwrap();
    near(found.effect(), 0.2);
    let widened = found.interval(1.0 / 14.6, 1.0 - 1.2 / 4_f64.ln()).unwrap();
    close(found.effect().interval().lower - widened.lower, 0.21, 0.01);
    let strength = found.robustness_of_interval();
    close(found.interval(strength, strength).unwrap().lower, 0.0, 1e-9);
}
