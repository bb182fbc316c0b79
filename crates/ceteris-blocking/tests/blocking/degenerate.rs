//! Tiny, constant, collinear and extreme inputs get an error or a usable answer.

use ceteris_blocking::{
    Algorithm, Distance, FullMatching, RandomizationTest, ThresholdBlocking, blocked_estimate,
    post_stratified_estimate,
};
use ceteris_core::{Column, Covariates, Estimates, Result, Study};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const VALUES: &[f64] = &[0.0, -0.0, 1.0, 2.0, 1e9, -1e100, 1e-300, f64::NAN];

/// Up to fourteen rows of a few awkward values, with a collinear column and a category.
fn covariates() -> impl Strategy<Value = Covariates> {
    let rows = vec([0..3_usize, 0..2, 0..3], 0..=14);
    (vec(select(VALUES), 3), rows, 1..=4_usize).prop_map(|(values, rows, width)| {
        let numbers = |j: usize| rows.iter().map(move |row| row[j]).map(|at| values[at]);
        let columns = [
            Column::numeric("a", numbers(0)),
            Column::numeric("half of a", numbers(0).map(|a| a / 2.0)),
            Column::numeric("b", numbers(1)),
            Column::categorical("c", rows.iter().map(|row| ["x", "y"].get(row[2]))),
        ];
        Covariates::new(columns.into_iter().take(width)).unwrap()
    })
}

fn distances() -> impl Strategy<Value = Distance> {
    select(vec![
        Distance::EUCLIDEAN,
        Distance::MANHATTAN,
        Distance::STANDARDIZED,
        Distance::STANDARDIZED.weight("a", 0.0),
        Distance::MAHALANOBIS,
    ])
}

fn is_usable(answer: Result<Estimates>) -> bool {
    answer.iter().flat_map(Estimates::iter).all(|(_, estimate)| {
        estimate.interval().contains(estimate.value) && (0.0..=1.0).contains(&estimate.p_value())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn an_experiment_is_refused_or_valid_at_every_step(
        x in covariates(), distance in distances(), size in 0..=4_usize, arms in 2..=3_usize,
        outcome in vec(select(&VALUES[..7]), 14), caliper in select(&[0.0, 1.0, f64::INFINITY][..]),
        strata in 1..=2_usize, cluster in 1..=2_usize, published: bool,
    ) {
        let algorithm = if published { Algorithm::HigginsSavjeSekhon } else { Algorithm::Certified };
        let clusters = (0..x.rows()).map(|row| row / cluster);
        let blocking = ThresholdBlocking::new(size).algorithm(algorithm).distance(distance).caliper(caliper);
        let blocking = blocking.strata(clusters.clone().map(|c| c % strata)).cluster(clusters);
        let Ok(blocks) = blocking.fit(&x) else { return Ok(()) };

        prop_assert!(blocks.members().iter().all(|block| block.len() >= size));
        prop_assert_eq!(blocks.members().concat().len() + blocks.left_out().len(), x.rows());
        let factor = if published { 4.0 } else { 2.0 } * (1.0 + 1e-12);
        prop_assert!(blocks.largest_distance() <= caliper.min(factor * blocks.lower_bound()));
        prop_assert!(blocks.mean_distance().is_finite());

        let Ok(assignment) = blocks.assign(arms, 1) else { return Ok(()) };
        prop_assert!(assignment.balance(&x)?.largest_difference().is_finite());
        let study = assignment.study(&x, &outcome[..x.rows()])?;
        prop_assert!(is_usable(blocked_estimate(&study)));
        let p_values = RandomizationTest::default().draws(9).run(&study)?;
        prop_assert!(p_values.values().iter().all(|p| (0.1..=1.0).contains(p)));
    }

    #[test]
    fn matching_and_post_stratification_are_refused_or_valid(
        x in covariates(), distance in distances(), arms in vec(0..2, 14),
        outcome in vec(select(&VALUES[..7]), 14),
    ) {
        let rows = x.rows();
        let study = Study::builder(x, &arms[..rows], &outcome[..rows]).randomized().build();
        let Ok(study) = study else { return Ok(()) };
        prop_assert!(is_usable(post_stratified_estimate(&study, (0..rows).map(|row| row % 2))));
        let Ok(matching) = FullMatching::default().distance(distance).fit(&study) else { return Ok(()) };
        prop_assert!((matching.weights().iter().sum::<f64>() - 2.0).abs() < 1e-12);
        prop_assert!(matching.largest_distance() <= 4.0 * matching.lower_bound() * (1.0 + 1e-12));
        prop_assert!(is_usable(matching.estimate()));
    }
}
