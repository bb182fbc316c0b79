//! Assignment and design-based inference, against enumeration and closed forms.

use ceteris_blocking::{
    Assignment, Balance, Distance, FullMatching, RandomizationTest, ThresholdBlocking,
    blocked_estimate, post_stratified_estimate,
};
use ceteris_core::{Covariates, Seed, Study};
use ndarray::{Array2, array};
use rand::RngExt;
use rand_distr::StandardNormal;

fn normal(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut generator = Seed::from(seed).generator();
    Array2::from_shape_simple_fn((rows, columns), || generator.sample(StandardNormal))
}

fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found}, not {expected}");
}

/// Every assignment in which the arms' counts in a block differ by at most 1. All are equally likely.
fn assignments(sizes: &[usize], arms: usize) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![Vec::new()], |earlier, &size| {
        let digits =
            |code: usize| (0..size as u32).map(|at| code / arms.pow(at) % arms).collect::<Vec<_>>();
        let count = |block: &[usize], arm| block.iter().filter(|&&own| own == arm).count();
        let even = |block: &Vec<usize>| {
            (0..arms).all(|arm| (size / arms..=size.div_ceil(arms)).contains(&count(block, arm)))
        };
        let blocks = (0..arms.pow(size as u32)).map(digits).filter(even);
        blocks
            .flat_map(|block| earlier.iter().map(move |start| [&start[..], &block].concat()))
            .collect()
    })
}

/// Units of `rows_each` rows, in blocks of `sizes` units.
fn study(
    sizes: &[usize],
    rows_each: usize,
    arms: &[usize],
    outcome: impl Fn(usize, usize) -> f64,
) -> Study {
    let rows = arms.len() * rows_each;
    let arm = |row: usize| arms[row / rows_each];
    let blocks = sizes.iter().enumerate().flat_map(|(block, size)| vec![block; size * rows_each]);
    Study::builder(
        Covariates::none(rows),
        (0..rows).map(arm),
        (0..rows).map(|row| outcome(row, arm(row))),
    )
    .block(blocks)
    .cluster((0..rows).map(|row| row / rows_each))
    .build()
    .unwrap()
}

#[test]
fn over_all_assignments_the_estimate_is_unbiased_and_the_variance_conservative() {
    // The last field says whether a constant effect makes the variance exactly unbiased.
    let designs: [(&[usize], usize, usize, bool); 11] = [
        (&[2, 2, 2, 2], 2, 1, true),
        (&[2, 3, 2, 3, 2], 2, 1, true),
        (&[4, 5], 2, 1, true),
        (&[2, 2, 3, 4], 2, 1, true),
        (&[2, 4, 4], 2, 1, true),
        (&[2, 2], 2, 1, true),
        (&[2, 5], 2, 1, false),
        (&[3, 3, 4], 3, 1, true),
        (&[7], 3, 1, true),
        (&[2, 3, 2], 2, 3, true),
        (&[4, 4], 2, 2, true),
    ];
    for (sizes, arms, rows_each, exact) in designs {
        for constant in [true, false] {
            // Multiples of 1/64, so that adding 1e9 loses nothing.
            let noise =
                (normal(sizes.iter().sum::<usize>() * rows_each, arms, 1) * 64.0).round() / 64.0;
            let potential =
                |row, arm| 2.0 * arm as f64 + noise[[row, if constant { 0 } else { arm }]];
            let last = arms - 1;
            let truth =
                (0..noise.nrows()).map(|row| potential(row, last) - potential(row, 0)).sum::<f64>()
                    / noise.nrows() as f64;
            let all = assignments(sizes, arms);
            let (mut mean, mut variance, mut estimated) = (0.0, 0.0, 0.0);
            for assignment in &all {
                let [plain, shifted] = [0.0, 1e9].map(|shift| {
                    let study =
                        study(sizes, rows_each, assignment, |row, arm| potential(row, arm) + shift);
                    blocked_estimate(&study).unwrap().get(&last.to_string()).unwrap()
                });
                assert_eq!(plain, shifted);
                mean += plain.value / all.len() as f64;
                variance += (plain.value - truth).powi(2) / all.len() as f64;
                estimated += plain.std_error.powi(2) / all.len() as f64;
            }
            assert_near(mean, truth, 1e-10);
            assert!(estimated >= variance - 1e-10, "{sizes:?}: {estimated} is below {variance}");
            if constant && exact {
                assert_near(estimated, variance, 1e-10);
            }
        }
    }
}

#[test]
fn pairs_give_the_paired_t_test() {
    // Student's (1908) sleep data: t = 4.0621 on 9 degrees of freedom, p = 0.002833.
    let first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0];
    let second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];
    let study = study(&[2; 10], 1, &[0, 1].repeat(10), |row, arm| [first, second][arm][row / 2]);
    let effect = blocked_estimate(&study).unwrap().only().unwrap();
    assert_near(effect.value / effect.std_error, 4.0621, 1e-4);
    assert_near(effect.p_value(), 0.002833, 1e-6);
}

#[test]
fn post_stratification_follows_the_closed_form() {
    let (arms, y) =
        ([0, 0, 1, 1, 0, 0, 0, 1, 1], [1.0, 3.0, 4.0, 8.0, 10.0, 11.0, 12.0, 20.0, 22.0]);
    let builder = || Study::builder(Covariates::none(9), arms, y);
    let (study, strata) = (builder().randomized().build().unwrap(), || (0..9).map(|row| row < 4));
    let effect = post_stratified_estimate(&study, strata()).unwrap().only().unwrap();
    assert_near(effect.value, (4.0 * 4.0 + 5.0 * 10.0) / 9.0, 1e-12);
    assert_near(
        effect.std_error.powi(2),
        (16.0 * (1.0 + 4.0) + 25.0 * (1.0 / 3.0 + 1.0)) / 81.0,
        1e-12,
    );

    let lacking = post_stratified_estimate(&study, (0..9).map(|row| row < 2)).unwrap_err();
    assert!(lacking.to_string().contains("nobody in arm `1`"));
    assert!(
        blocked_estimate(&builder().build().unwrap())
            .unwrap_err()
            .to_string()
            .contains("randomised")
    );
}

#[test]
fn the_randomization_test_agrees_with_enumeration() {
    let (sizes, observed) = ([2, 3, 4, 2], [0, 1, 1, 0, 0, 0, 1, 1, 0, 1, 0]);
    let noise = normal(11, 1, 3);
    let y = |row: usize| noise[[row, 0]] + observed[row] as f64;
    let statistic = |arms: &[usize]| {
        blocked_estimate(&study(&sizes, 1, arms, |row, _| y(row))).unwrap().values()[0].abs()
    };
    let mut all = assignments(&sizes, 2);
    all.retain(|arms| arms[2..5].iter().sum::<usize>() == 1);
    let extreme = all.iter().filter(|arms| statistic(arms) >= statistic(&observed) - 1e-12).count();
    let test = RandomizationTest::default().draws(40_000);
    let p = test.run(&study(&sizes, 1, &observed, |row, _| y(row))).unwrap().get("1").unwrap();
    assert_near(p, extreme as f64 / all.len() as f64, 0.01);

    let shifted = study(&sizes, 1, &observed, |row, arm| y(row) + 5.0 * arm as f64);
    assert_near(test.clone().effect(5.0).run(&shifted).unwrap().values()[0], p, 1e-12);
    assert_eq!(test.run(&study(&sizes, 1, &observed, |_, _| 0.1)).unwrap().values(), [1.0]);
}

#[test]
fn every_unit_has_the_stated_probabilities() {
    let blocks = ThresholdBlocking::new(6).fit(&normal(23, 2, 1)).unwrap();
    let ratio = [("none", 3), ("call", 1), ("mail", 2)];
    let mut counts = Array2::<f64>::zeros((23, 3));
    for seed in 0..6000 {
        let assignment = blocks.assign_in_ratio(ratio, seed).unwrap();
        for (arm, (label, part)) in ratio.into_iter().enumerate() {
            for mut block in blocks.members() {
                let share = block.len() as f64 * f64::from(part) / 6.0;
                block.retain(|&row| assignment.arm_of(row) == Some(label));
                assert!((block.len() as f64 - share).abs() < 1.0);
                block.iter().for_each(|&row| counts[[row, arm]] += 1.0);
            }
        }
    }
    counts.indexed_iter().for_each(|((_, arm), count)| {
        assert_near(count / 6000.0, f64::from(ratio[arm].1) / 6.0, 0.025)
    });
    assert_eq!(blocks.assign(3, 5).unwrap(), blocks.assign(3, 5).unwrap());
    assert!(
        blocks
            .assign_in_ratio([("a", 19), ("b", 1)], 1)
            .unwrap_err()
            .to_string()
            .contains("20 or more")
    );
    assert!(
        blocks.assign_in_ratio([("a", 1), ("a", 1)], 1).is_err() && blocks.assign(1, 1).is_err()
    );
}

#[test]
fn an_assignment_becomes_a_study_that_knows_its_design() {
    let mut x = normal(400, 1, 1);
    x[[0, 0]] = 1e6;
    let blocks = ThresholdBlocking::new(3)
        .cluster((0..400).map(|row| row / 2))
        .caliper(5.0)
        .fit(&x)
        .unwrap();
    let saved =
        serde_json::to_string(&blocks.assign_in_ratio([("none", 2), ("mail", 1)], 1).unwrap())
            .unwrap();
    let assignment: Assignment = serde_json::from_str(&saved).unwrap();
    let outcome = assignment.iter().map(|arm| arm.map_or(f64::NAN, |arm| f64::from(arm == "mail")));
    let study = assignment.study(&x, outcome).unwrap();
    assert_eq!(blocks.left_out(), [0, 1]);
    assert_eq!((study.rows(), study.clusters().count()), (398, 199));
    assert_eq!(study.blocks().unwrap().count(), blocks.count());
    assert_eq!(study.constant_probabilities().unwrap(), array![2.0 / 3.0, 1.0 / 3.0]);
    assert_near(blocked_estimate(&study).unwrap().values()[0], 1.0, 1e-12);

    let balance = assignment.balance(&x).unwrap();
    let on_covariate = study.with_outcome(study.covariates().values(0).to_vec()).unwrap();
    assert_near(
        balance.means()[[0, 1]] - balance.means()[[0, 0]],
        blocked_estimate(&on_covariate).unwrap().values()[0],
        1e-12,
    );
    assert!(balance.largest_difference() < 0.03);
}

#[test]
fn matching_weights_follow_the_groups() {
    let x = array![[0.0], [1.0], [-1.0], [10.0], [11.0], [9.0], [10.5]];
    let study = Study::builder(&x, [1, 0, 0, 0, 1, 1, 1], [5.0, 1.0, 3.0, 0.0, 7.0, 8.0, 6.0])
        .build()
        .unwrap();
    let matching = FullMatching::default().distance(Distance::EUCLIDEAN);
    let all = matching.fit(&study).unwrap();
    assert_eq!(all.groups().ids(), [0, 0, 0, 1, 1, 1, 1]);
    assert_eq!((all.lower_bound(), all.largest_distance()), (1.0, 2.0));
    assert_near(all.estimate().unwrap().values()[0], (3.0 * 3.0 + 4.0 * 7.0) / 7.0, 1e-12);
    let treated = matching.target(1).fit(&study).unwrap();
    assert_eq!(treated.weights(), [0.25, 0.125, 0.125, 0.75, 0.25, 0.25, 0.25]);
}

#[test]
fn matching_removes_confounding_and_its_intervals_cover() {
    let mut covered = 0;
    for seed in 0..100 {
        let draws = normal(1000, 4, seed);
        let x = draws.slice(ndarray::s![.., ..2]);
        let arm = |row| (0.5 * draws[[row, 0]] + draws[[row, 2]] + 1.5).clamp(0.0, 2.0) as usize;
        let y = (0..1000).map(|row| arm(row) as f64 + draws[[row, 0]] + draws[[row, 3]]);
        let study = Study::builder(x, (0..1000).map(arm), y).build().unwrap();
        let matching = FullMatching::default().distance(Distance::EUCLIDEAN).fit(&study).unwrap();

        let mut largest = 0.0_f64;
        for rows in matching.groups().iter() {
            assert!((0..3).all(|wanted| rows.iter().any(|&row| arm(row as usize) == wanted)));
            let points = || rows.iter().map(|&row| x.row(row as usize));
            let distances =
                points().flat_map(|a| points().map(move |b| (a[0] - b[0]).hypot(a[1] - b[1])));
            largest = distances.fold(largest, f64::max);
        }
        assert_near(matching.largest_distance(), largest, 1e-12);
        assert!(largest <= 4.0 * matching.lower_bound());
        assert!(
            matching.balance().unwrap().largest_difference()
                < 0.2 * Balance::of(&study).unwrap().largest_difference()
        );
        covered +=
            usize::from(matching.estimate().unwrap().get("2").unwrap().interval().contains(2.0));
    }
    assert!(covered >= 92, "{covered} of 100 intervals cover");
}

#[test]
fn a_large_blocks_randomisation_test_agrees_with_the_normal_limit() {
    // Outcomes that rise with the row would show any drift in the chance of being drawn.
    const ROWS: usize = 70_000;
    let treated = |row: usize| row % 4 == 1;
    let outcome = (0..ROWS).map(|row| row as f64 + 200.0 * f64::from(treated(row)));
    let study = Study::builder(Covariates::none(ROWS), (0..ROWS).map(treated), outcome);
    let study = study.randomized().build().unwrap();
    let expected = blocked_estimate(&study).unwrap().only().unwrap().p_value();
    assert_near(expected, 0.26, 0.01);
    assert_near(
        RandomizationTest::default().draws(4_000).run(&study).unwrap().values()[0],
        expected,
        0.025,
    );
}
