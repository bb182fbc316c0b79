use std::assert_matches;

use ceteris_core::*;
use ceteris_inference::*;
use ndarray::Axis;
use proptest::prelude::*;

use crate::support::*;

/// The difference in means, the regression-adjusted effect and the doubly robust effect.
fn each(study: &Study) -> [Estimate; 3] {
    let robust = Scores::cross_fit(study, &Ols).unwrap().average_effect();
    [difference_in_means(study), regression_adjusted(study), robust]
        .map(|e| e.unwrap().only().unwrap())
}

#[track_caller]
fn agree(actual: [Estimate; 3], expected: [Estimate; 3], factor: f64) {
    for (actual, expected) in actual.iter().zip(expected) {
        close(actual.value / factor, expected.value, 1e-9);
        close(actual.std_error / factor.abs(), expected.std_error, 1e-9);
    }
}

#[test]
fn difference_in_means_is_welchs_test() {
    let data = Data::new(40, 1, |_| 0.3, |_| 1.0);
    for study in [data.observed(), data.randomized()] {
        let [(m0, v0, n0), (m1, v1, n1)] = [0, 1].map(|arm| {
            let y = gather(&data.y, &study.rows_in(arm));
            let (mean, variance) = mean_and_variance(&y);
            (mean, variance / y.len() as f64, y.len() as f64)
        });
        let estimate = difference_in_means(&study).unwrap().only().unwrap();
        close(estimate.value, m1 - m0, 1e-12);
        close(estimate.std_error, (v0 + v1).sqrt(), 1e-12);
        let welch = (v0 + v1).powi(2) / (v0 * v0 / (n0 - 1.0) + v1 * v1 / (n1 - 1.0));
        close(estimate.degrees_of_freedom, welch, 1e-9);
    }
}

#[test]
fn matched_pairs_give_the_paired_t_test() {
    let mut data = Data::new(30, 2, |_| 0.5, |_| 0.0);
    data.arm = (0..30).map(|i| i % 2).collect();
    let study = data.builder().block((0..30).map(|i| i / 2)).build().unwrap();
    let gaps: Vec<_> = data.y.chunks(2).map(|pair| pair[1] - pair[0]).collect();
    let (mean, variance) = mean_and_variance(&gaps);
    let estimate = difference_in_means(&study).unwrap().only().unwrap();
    close(estimate.value, mean, 1e-12);
    close(estimate.std_error, (variance / 15.0).sqrt(), 1e-12);
    close(estimate.degrees_of_freedom, 14.0, 1e-9);
}

#[test]
fn unequal_clusters_get_cr2_errors() {
    let mut data = Data::new(100, 3, |_| 0.5, |_| 0.0);
    let cluster: Vec<_> = (0..100_usize).map(usize::isqrt).collect();
    data.arm = cluster.iter().map(|c| c % 2).collect();
    let study = data.builder().cluster(&cluster).randomized().build().unwrap();
    let term = |c: usize| {
        let arm = gather(&data.y, &study.rows_in(c % 2));
        let (own, size) = (&data.y[c * c..(c + 1).pow(2)], arm.len() as f64);
        let total: f64 = own.iter().map(|y| y - mean_and_variance(&arm).0).sum();
        (total / size).powi(2) / (1.0 - own.len() as f64 / size)
    };
    let cr2 = (0..10).map(term).sum::<f64>().sqrt();
    let estimate = difference_in_means(&study).unwrap().only().unwrap();
    close(estimate.std_error, cr2, 0.01 * cr2);
    assert!(estimate.degrees_of_freedom < 7.0);
}

#[test]
fn varying_known_probabilities_are_undone() {
    let chance = |x: f64| if x < 0.5 { 0.1 } else { 0.9 };
    let data = Data::new(20_000, 4, chance, |x| 2.0 * x);
    let known = data.builder().row_probabilities(1, data.x.column(0).mapv(chance)).build().unwrap();
    let blocked = data.builder().block(data.x.column(0).mapv(|x| x < 0.5)).build().unwrap();
    each(&known).into_iter().chain(each(&blocked)).for_each(|estimate| near(estimate, 1.0));
    assert!(difference_in_means(&data.observed()).unwrap().values()[0] > 1.5);
}

#[test]
fn each_estimand_has_its_own_truth() {
    let data = Data::new(40_000, 5, |x| 0.1 + 0.6 * x, |x| 4.0 * x);
    let scores = Scores::cross_fit(&data.observed(), &Ols).unwrap();
    let truth = |tilt: fn(f64) -> f64| {
        let grid =
            (0..1000).map(|i| (f64::from(i) + 0.5) / 1000.0).map(|x| (x, tilt(0.1 + 0.6 * x)));
        grid.clone().map(|(x, h)| 4.0 * x * h).sum::<f64>() / grid.map(|(_, h)| h).sum::<f64>()
    };
    let on = |estimand| scores.average_effect_on(estimand).unwrap().only().unwrap();
    near(on(Estimand::Everyone), truth(|_| 1.0));
    near(on(Estimand::Treated), truth(|e| e));
    near(on(Estimand::Controls), truth(|e| 1.0 - e));
    near(on(Estimand::Overlap), truth(|e| e * (1.0 - e)));
    close(scores.values().unwrap().mean().unwrap(), on(Estimand::Everyone).value, 1e-10);
}

#[test]
fn no_overlap_offers_the_effect_on_the_treated() {
    let study = Data::new(1000, 6, |x| if x < 0.5 { 0.0 } else { 0.5 }, |_| 1.0).observed();
    let scores = Scores::cross_fit(&study, &Ols).unwrap();
    assert_matches!(scores.average_effect(), Err(Error::Overlap(_)));
    refused(scores.average_effect(), "effect on the treated");
    refused(scores.values(), "overlap population");
    refused(scores.average_effect_on(Estimand::Controls), "arm `1`");
    for estimand in [Estimand::Treated, Estimand::Overlap] {
        near(scores.average_effect_on(estimand).unwrap().only().unwrap(), 1.0);
    }
}

#[test]
fn a_covariate_that_records_the_arm_leaves_nothing_to_estimate() {
    let mut data = Data::new(300, 7, |_| 0.5, |_| 1.0);
    (0..300).for_each(|i| data.x[[i, 1]] = data.arm[i] as f64);
    let scores = Scores::cross_fit(&data.observed(), &Ols).unwrap();
    refused(scores.average_effect_on(Estimand::Overlap), "decide the arm");
}

#[test]
fn labels_are_not_probabilities() {
    let data = Data::new(50, 8, |_| 0.5, |_| 1.0);
    let labels = data.arm.iter().map(|&arm| arm as f64);
    refused(data.builder().row_probabilities(1, labels).build(), "strictly between");
    near(each(&data.builder().row_probabilities(1, [0.5; 50]).build().unwrap())[2], 1.0);
}

#[test]
fn a_rare_known_probability_is_used_as_it_is() {
    for chance in [0.02, 0.004] {
        let data = Data::new(5000, 9, |_| chance, |_| 1.0);
        let study = data.builder().probabilities([(1, chance)]).build().unwrap();
        let scores = CrossFit::new(Ols).propensity(Forbidden).fit(&study).unwrap();
        assert!(scores.propensities().column(1).iter().all(|&e| e == chance));
        let all = scores.average_effect().unwrap().only().unwrap();
        let treated = scores.average_effect_on(Estimand::Treated).unwrap().only().unwrap();
        near(all, 1.0);
        close(all.value, treated.value, all.std_error);
        close(all.std_error * (study.rows_in(1).len() as f64).sqrt(), 1.0, 0.35);
    }
}

#[test]
fn a_cluster_level_covariate_cannot_reveal_the_assignment() {
    let mut data = Data::new(1000, 10, |_| 0.0, |_| 0.0);
    data.arm = (0..1000).map(|i| i / 25 % 2).collect();
    let school = Column::categorical("school", (0..1000).map(|i| Some((i / 25).to_string())));
    let x = Covariates::new([school]).unwrap();
    let builder = || Study::builder(&x, &data.arm, &data.y).cluster((0..1000).map(|i| i / 25));
    for study in [builder().randomized().build().unwrap(), builder().build().unwrap()] {
        let scores = Scores::cross_fit(&study, &Ols).unwrap();
        scores.propensities().iter().for_each(|&e| close(e, 0.5, 0.3));
        near(scores.average_effect().unwrap().only().unwrap(), 0.0);
    }
}

#[test]
fn copies_of_a_row_do_not_shrink_the_error() {
    let study = Data::new(200, 11, |_| 0.5, |x| x).randomized();
    let copies: Vec<_> = (0..1000).map(|i| i / 5).collect();
    for (copied, plain) in each(&study.subset(&copies).unwrap()).iter().zip(each(&study)) {
        close(copied.std_error, plain.std_error, 1e-4 * plain.std_error);
    }
}

#[test]
fn the_error_comes_from_the_noise() {
    let mut data = Data::new(1000, 12, |_| 0.5, |_| 1.0);
    data.y.iter_mut().zip(data.x.sum_axis(Axis(1))).for_each(|(y, signal)| *y -= signal);
    each(&data.randomized()).iter().for_each(|estimate| close(estimate.std_error, 0.063, 0.004));
}

#[test]
fn each_arm_has_its_own_interval() {
    let mut data = Data::new(900, 13, |_| 0.0, |_| 0.0);
    data.arm = (0..900).map(|i| i % 3).collect();
    (0..900).for_each(|i| data.y[i] += [0.0, 1.0, 10.0][i % 3]);
    let study = data.randomized();
    let robust = Scores::cross_fit(&study, &Ols).unwrap().average_effect();
    for effects in [robust, difference_in_means(&study)].map(Result::unwrap) {
        near(effects.get("1").unwrap(), 1.0);
        near(effects.get("2").unwrap(), 10.0);
        // The shared control cancels, so the contrast is as precise as either effect.
        let contrast = effects.contrast("2", "1").unwrap();
        near(contrast, 9.0);
        close(contrast.std_error / effects.get("1").unwrap().std_error, 1.0, 0.1);
    }
}

#[test]
fn a_constant_outcome_has_no_effect() {
    let study = Data::new(60, 14, |_| 0.5, |_| 0.0).observed().with_outcome([0.1; 60]).unwrap();
    for estimate in each(&study) {
        assert_eq!((estimate.value, estimate.std_error, estimate.p_value()), (0.0, 0.0, 1.0));
    }
}

#[test]
fn a_lone_cluster_is_refused() {
    let mut data = Data::new(20, 15, |_| 0.0, |_| 0.0);
    data.arm[3] = 1;
    refused(difference_in_means(&data.observed()), "arm `1` has fewer than two");
    refused(Scores::cross_fit(&data.observed(), &Ols), "arm `1` has too few");
    refused(regression_adjusted(&data.observed()), "too few to adjust");
}

#[test]
fn threads_do_not_change_a_bit() {
    let study = Data::new(5000, 16, |x| 0.3 + 0.4 * x, |x| x).observed();
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| each(&study))
    };
    assert_eq!([on(2), on(7)], [on(1); 2]);
}

#[test]
fn lift_and_ratios_follow_the_delta_method() {
    let data = Data::new(500, 17, |_| 0.5, |_| 0.5);
    let study = data.randomized();
    let means = arm_means(&study).unwrap();
    let [control, treated] = ["0", "1"].map(|arm| means.get(arm).unwrap());
    let ratio = treated.value / control.value;
    let lift = relative_lift(&study).unwrap().only().unwrap();
    close(lift.value, ratio - 1.0, 1e-12);
    close(
        lift.std_error,
        treated.std_error.hypot(ratio * control.std_error) / control.value,
        1e-12,
    );
    near(Scores::cross_fit(&study, &Ols).unwrap().relative_lift().unwrap().only().unwrap(), 0.5);
    let centered = study.with_outcome(data.y.iter().map(|y| y - control.value)).unwrap();
    refused(relative_lift(&centered), "too near zero");

    // Clicks per view: a row for each user gives what a row for each view, clustered by user, does.
    let user: Vec<_> = (0..500).map(|i| i / 10 * 2 + usize::from(i % 10 < 3)).collect();
    let views = Study::builder(Covariates::none(500), user.iter().map(|u| u / 2 % 2), &data.y);
    let by_view =
        difference_in_means(&views.cluster(&user).build().unwrap()).unwrap().only().unwrap();
    let (mut clicks, mut counts) = ([0.0; 100], [0.0; 100]);
    for (&user, y) in user.iter().zip(&data.y) {
        clicks[user] += y;
        counts[user] += 1.0;
    }
    let users = Study::builder(Covariates::none(100), (0..100).map(|u| u / 2 % 2), clicks);
    let by_user = ratio_difference(&users.build().unwrap(), &counts).unwrap().only().unwrap();
    close(by_user.value, by_view.value, 1e-12);
    close(by_user.std_error / by_view.std_error, 1.0, 0.01);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn units_origin_labels_and_weights_do_not_matter(seed: u64, rows in 150..300_usize) {
        let mut data = Data::new(rows, seed, |_| 0.5, |x| x);
        data.y.iter_mut().for_each(|y| *y = (*y * 64.0).round() / 64.0);
        let study = data.randomized();
        let plain = each(&study);
        let moved = |f: &dyn Fn(f64) -> f64| each(&study.with_outcome(data.y.iter().map(|&y| f(y))).unwrap());
        agree(moved(&|y| y * 1e-8), plain, 1e-8);
        agree(moved(&|y| y * 1e8), plain, 1e8);
        prop_assert_eq!(moved(&|y| y + 1e9), plain);

        let with = |builder: StudyBuilder| each(&builder.randomized().build().unwrap());
        agree(with(data.builder().cluster(0..rows)), plain, 1.0);
        let weights = data.x.column(1);
        agree(with(data.builder().weights(&weights * 1e6)), with(data.builder().weights(weights)), 1.0);
        agree(with(data.builder().control(1)), plain, -1.0);
    }
}
