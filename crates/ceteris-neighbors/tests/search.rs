//! Every search against exhaustive comparison.

use ceteris_core::Seed;
use ceteris_neighbors::{Index, Neighbor, Norm, Points, Space, Tiles, VantageTree};
use ndarray::{Array2, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

/// Coordinates take `levels` values, so few levels make many ties.
fn points(rows: usize, dimension: usize, levels: u32, seed: u64) -> Array2<f64> {
    let mut generator = Seed::from(seed).generator();
    let draw = || 1e6 + f64::from(generator.random_range(0..levels)) / 7.0;
    Array2::from_shape_simple_fn((rows, dimension), draw)
}

fn check_space(space: &impl Space, x: &Array2<f64>, norm: Norm, count: usize) {
    let graph = space.graph(count, &Default::default()).unwrap();
    let point = |position: u32| x.row(space.rows()[position as usize] as usize);
    let units = x.nrows() as u32;
    for unit in (0..units).step_by(1 + x.nrows() / 60) {
        let to = |other: u32| norm.distance(point(unit), point(other));
        let mut all: Vec<_> = (0..units).filter(|&other| other != unit).map(to).collect();
        all.sort_by(f64::total_cmp);
        let mut found = graph.neighbors(unit).to_vec();
        assert_eq!(
            found.iter().map(|&other| to(other)).collect::<Vec<_>>(),
            all[..count.min(all.len())]
        );
        found.push(unit);
        found.sort_unstable();
        assert!(found.is_sorted_by(|a, b| a < b), "a neighbour is repeated, or is the unit itself");
        if let Some(&radius) = all.get(count) {
            assert_eq!(space.within(unit, radius).len(), all.partition_point(|&d| d <= radius));
        }
    }
}

fn norms() -> impl Strategy<Value = Norm> {
    prop_oneof![Just(Norm::Euclidean), Just(Norm::Manhattan)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn spaces_match_exhaustive_search(
        rows in 1..600_usize, dimension in 1..14_usize, count in 0..45_usize, norm in norms(),
        levels in prop::sample::select(&[1, 2, 5, 1 << 30][..]), seed: u64,
    ) {
        let x = points(rows, dimension, levels, seed);
        let count = if seed % 2 == 0 { count } else { count % 9 };
        check_space(&Tiles::new(x.view(), norm)?, &x, norm, count);
        let tree = VantageTree::new(rows, |a, b| norm.distance(x.row(a), x.row(b)))?;
        check_space(&tree, &x, norm, count);
    }

    #[test]
    fn an_index_breaks_ties_by_row(
        rows in 1..600_usize, dimension in prop::sample::select(&[1, 2, 3, 4, 7, 40][..]),
        count in 1..20_usize, norm in norms(),
        levels in prop::sample::select(&[1, 2, 5, 40, 1 << 30][..]), seed: u64,
    ) {
        let (x, queries) = (points(rows, dimension, levels, seed), points(50, dimension, levels, !seed));
        let count = count.min(rows);
        let found = Index::new(Points::new(x.clone(), norm)?).nearest(queries.view(), count)?;
        for (query, found) in queries.rows().into_iter().zip(found.rows()) {
            let neighbor = |index| Neighbor { index, distance: norm.distance(query, x.row(index)) };
            let mut all: Vec<_> = (0..rows).map(neighbor).collect();
            all.sort_by(Neighbor::by_distance);
            prop_assert_eq!(&found.to_vec()[..], &all[..count]);
        }
    }
}

#[test]
fn a_tree_built_in_parallel_is_exact() {
    for levels in [3, 1 << 30] {
        let x = points(70_000, 3, levels, 1);
        check_space(&Tiles::new(x.view(), Norm::Euclidean).unwrap(), &x, Norm::Euclidean, 3);
    }
}

#[test]
fn splits_that_peel_off_one_point_at_a_time_stay_shallow() {
    let x = Array2::eye(500);
    check_space(&Tiles::new(x.view(), Norm::Euclidean).unwrap(), &x, Norm::Euclidean, 2);
}

#[test]
fn an_index_survives_serialisation_and_refuses_bad_queries() {
    let index = Index::new(Points::new(points(100, 2, 9, 1), Norm::Manhattan).unwrap());
    let copy: Index = serde_json::from_str(&serde_json::to_string(&index).unwrap()).unwrap();
    let queries = points(10, 2, 9, 2);
    assert_eq!(index.nearest(queries.view(), 5).unwrap(), copy.nearest(queries.view(), 5).unwrap());
    assert_eq!(index.nearest(points(0, 2, 9, 2).view(), 5).unwrap().dim(), (0, 5));

    let refusal =
        |queries: Array2<f64>, count| index.nearest(queries.view(), count).unwrap_err().to_string();
    assert!(refusal(queries.clone(), 0).contains("from 1 to 100"));
    assert!(refusal(queries, 101).contains("from 1 to 100"));
    assert!(refusal(array![[1.0]], 1).contains("1 coordinates"));
    assert!(refusal(array![[1.0, f64::NAN]], 1).contains("`x1`, row 0"));
}
