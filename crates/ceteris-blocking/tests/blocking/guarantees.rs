//! The blocks and their certificates, against brute force.

use std::assert_matches;

use ceteris_blocking::{Algorithm, Blocks, Distance, ThresholdBlocking, Witness};
use ceteris_core::{Column, Covariates, Seed};
use ceteris_neighbors::Norm;
use ndarray::{Array2, Axis, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

const SLACK: f64 = 1.0 + 1e-12;

type Metric<'a> = &'a (dyn Fn(usize, usize) -> f64 + Sync);

fn points(rows: usize, dimension: usize, levels: u32, seed: u64) -> Array2<f64> {
    let mut generator = Seed::from(seed).generator();
    Array2::from_shape_simple_fn((rows, dimension), || generator.random_range(0..levels).into())
}

fn euclidean(x: &Array2<f64>) -> impl Fn(usize, usize) -> f64 + Sync {
    |a, b| Norm::Euclidean.distance(x.row(a), x.row(b))
}

fn pairs(rows: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    (0..rows.len()).flat_map(move |at| rows[..at].iter().map(move |&other| (rows[at], other)))
}

/// The least largest distance over all partitions of `rows` into sets of at least `size`.
fn optimum(rows: &[usize], size: usize, metric: Metric) -> f64 {
    let sets = 1_usize << rows.len();
    let (mut width, mut best) = (vec![0.0_f64; sets], vec![0.0; sets]);
    for set in 1..sets {
        let (first, rest) = (set.trailing_zeros() as usize, set & (set - 1));
        let others = (0..rows.len()).filter(|at| rest >> at & 1 == 1);
        width[set] = others.map(|at| metric(rows[first], rows[at])).fold(width[rest], f64::max);
        let subsets = std::iter::successors(Some(set), |&part| {
            Some((part - 1) & set).filter(|&part| part > 0)
        });
        let blocks = subsets.filter(|part| part.count_ones() as usize >= size);
        best[set] =
            blocks.map(|part| width[part].max(best[set ^ part])).fold(f64::INFINITY, f64::min);
    }
    best[sets - 1]
}

/// Checks sizes, the reported distances and the witness, and returns the rows that were kept.
fn verify(blocks: &Blocks, size: usize, algorithm: Algorithm, metric: Metric) -> Vec<usize> {
    let (members, bound) = (blocks.members(), blocks.lower_bound());
    let (factor, most) =
        if algorithm == Algorithm::Certified { (2.0, 2 * size) } else { (4.0, usize::MAX) };
    assert!(members.iter().all(|block| (size..most).contains(&block.len())));
    let distances: Vec<_> =
        members.iter().flat_map(|block| pairs(block)).map(|(a, b)| metric(a, b)).collect();
    let mean = distances.iter().sum::<f64>() / distances.len() as f64;
    assert!((blocks.mean_distance() - mean).abs() <= 1e-9 * mean);
    assert_eq!(blocks.largest_distance(), distances.into_iter().fold(0.0, f64::max));
    assert!(blocks.largest_distance() <= factor * bound * SLACK);

    let rows = members.concat();
    match blocks.witness() {
        _ if bound == 0.0 => {}
        Witness::Anchors(anchors) => {
            assert!(pairs(anchors).all(|(a, b)| metric(a, b) >= bound));
            let near = |row: &&usize| {
                !anchors.contains(row) && anchors.iter().any(|&a| metric(a, **row) < bound)
            };
            assert!(rows.iter().filter(near).count() < (size - 1) * anchors.len());
        }
        Witness::Line => {
            let end = *rows
                .iter()
                .max_by(|&&a, &&b| metric(rows[0], a).total_cmp(&metric(rows[0], b)))
                .unwrap();
            let mut sorted = rows.clone();
            sorted.sort_by(|&a, &b| metric(end, a).total_cmp(&metric(end, b)));
            let mut can_cut = vec![true];
            for last in 0..sorted.len() {
                let run = |first: usize| {
                    last - first + 1 >= size && metric(sorted[first], sorted[last]) < bound
                };
                can_cut.push((0..=last).any(|first| can_cut[first] && run(first)));
            }
            assert!(!can_cut[sorted.len()]);
        }
    }
    rows
}

fn verify_against_optimum(
    blocks: &Blocks,
    size: usize,
    algorithm: Algorithm,
    metric: Metric,
) -> f64 {
    let optimum = optimum(&verify(blocks, size, algorithm, metric), size, metric);
    assert!(blocks.lower_bound() <= optimum);
    optimum
}

fn algorithms() -> impl Strategy<Value = Algorithm> {
    prop_oneof![3 => Just(Algorithm::Certified), 1 => Just(Algorithm::HigginsSavjeSekhon)]
}

fn levels() -> impl Strategy<Value = u32> {
    prop::sample::select(&[2, 4, 10, 1 << 20][..])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn points_are_within_their_factor_of_the_optimum(
        rows in 4..=10_usize, dimension in 1..=4_usize, size in 2..=4_usize, levels in levels(),
        manhattan: bool, algorithm in algorithms(), seed: u64,
    ) {
        let x = points(rows, dimension, levels, seed);
        let distance = if manhattan { Distance::MANHATTAN } else { Distance::EUCLIDEAN };
        let norm = distance.as_norm().unwrap();
        let blocks = ThresholdBlocking::new(size).distance(distance).algorithm(algorithm).fit(&x)?;
        prop_assert!(blocks.left_out().is_empty());
        let optimum = verify_against_optimum(&blocks, size, algorithm, &|a, b| norm.distance(x.row(a), x.row(b)));
        if dimension == 1 && algorithm == Algorithm::Certified {
            prop_assert_eq!(blocks.largest_distance(), optimum);
        }
    }

    #[test]
    fn shortest_paths_are_within_their_factor_of_the_optimum(
        rows in 4..=10_usize, size in 2..=4_usize, levels in levels(), algorithm in algorithms(), seed: u64,
    ) {
        let edges = points(rows, rows, levels, seed).powi(2);
        let mut paths = &edges + &edges.t();
        paths.diag_mut().fill(0.0);
        for (via, a, b) in ndarray::indices((rows, rows, rows)) {
            paths[[a, b]] = paths[[a, b]].min(paths[[a, via]] + paths[[via, b]]);
        }
        let metric = |a, b| paths[[a, b]];
        let blocks = ThresholdBlocking::new(size).algorithm(algorithm).fit_metric(rows, metric)?;
        verify_against_optimum(&blocks, size, algorithm, &metric);
    }

    #[test]
    fn a_caliper_is_met_and_the_rest_certified(
        rows in 4..=10_usize, dimension in 1..=2_usize, size in 2..=3_usize, caliper in 0.0..8.0,
        algorithm in algorithms(), seed: u64,
    ) {
        let x = points(rows, dimension, 10, seed);
        let blocking = ThresholdBlocking::new(size).algorithm(algorithm);
        let enough = blocking.fit(&x)?.largest_distance() <= caliper;
        match blocking.caliper(caliper).fit(&x) {
            Ok(blocks) => {
                verify_against_optimum(&blocks, size, algorithm, &euclidean(&x));
                prop_assert!(blocks.largest_distance() <= caliper);
                prop_assert!(blocks.left_out().is_empty() || !enough);
            }
            Err(error) => prop_assert!(!enough && error.to_string().contains("every unit out")),
        }
    }
}

/// Lattices and small clumps defeat the greedy blocks, so these cases need the trials.
#[test]
fn bounds_above_the_neighbour_radius_have_witnesses() {
    let mut raised = 0;
    for seed in 0..600 {
        let (side, size) = (3 + seed as usize % 13, 2 + seed as usize % 5);
        let grid = Array2::from_shape_fn((side * side, 2), |(row, axis)| {
            [row / side, row % side][axis] as f64
        });
        let x = grid + points(side * side, 2, [1, 30, 300][seed as usize % 3], seed) / 1000.0;
        let blocks = ThresholdBlocking::new(size).fit(&x).unwrap();
        verify(&blocks, size, Algorithm::Certified, &euclidean(&x));
        raised +=
            usize::from(matches!(blocks.witness(), Witness::Anchors(anchors) if anchors.len() > 1));
        let blocks = ThresholdBlocking::new(size).fit_metric(x.nrows(), euclidean(&x)).unwrap();
        verify(&blocks, size, Algorithm::Certified, &euclidean(&x));
    }
    assert!(raised >= 20, "only {raised} bounds were raised");
}

/// quickblock's largest distances here are 39 and 83.
#[test]
fn lines_on_which_neighbour_graphs_alone_can_exceed_twice_the_optimum() {
    let first = array![0.0, 12.0, 22.0, 35.0, 48.0, 61.0];
    let second = array![0.0, 10.0, 12.0, 23.0, 28.0, 56.0, 78.0, 86.0, 111.0];
    for (values, size, optimum) in [(first, 2, 13.0), (second, 3, 33.0)] {
        let line = values.insert_axis(Axis(1));
        let plane = line.dot(&array![[1.0, 0.0]]);
        let blocking = ThresholdBlocking::new(size);
        assert_eq!(blocking.fit(&line).unwrap().largest_distance(), optimum);
        let blocks = blocking.fit(&plane).unwrap();
        assert_eq!(
            verify_against_optimum(&blocks, size, Algorithm::Certified, &euclidean(&plane)),
            optimum
        );
        let blocks = blocking.algorithm(Algorithm::HigginsSavjeSekhon).fit(&plane).unwrap();
        verify_against_optimum(&blocks, size, Algorithm::HigginsSavjeSekhon, &euclidean(&plane));
    }
}

#[test]
fn large_inputs_are_certified_alike_on_any_number_of_threads() {
    for (dimension, levels, size) in
        [(2, 1 << 20, 2), (3, 1 << 20, 4), (2, 1, 3), (6, 2, 4), (2, 150, 3), (2, 1 << 20, 40)]
    {
        let x = points(50_000, dimension, levels, 1);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| ThresholdBlocking::new(size).fit(&x).unwrap())
        });
        assert!(one == three);
        assert_eq!(verify(&one, size, Algorithm::Certified, &euclidean(&x)).len(), x.nrows());
    }
}

#[test]
fn an_outlier_does_not_loosen_other_blocks_and_a_caliper_names_it() {
    for dimension in [1, 2] {
        let mut x = points(2000, dimension, 1 << 20, 1);
        let blocking = ThresholdBlocking::new(3);
        let clean = blocking.fit(&x).unwrap();
        x[[17, 0]] = 1e12;
        let members = blocking.fit(&x).unwrap().members();
        let others =
            members.iter().filter(|block| !block.contains(&17)).flat_map(|block| pairs(block));
        let distances: Vec<_> = others.map(|(a, b)| euclidean(&x)(a, b)).collect();
        assert!(
            distances.iter().sum::<f64>() < 1.1 * clean.mean_distance() * distances.len() as f64
        );
        assert_eq!(
            blocking.caliper(2.0 * clean.largest_distance()).fit(&x).unwrap().left_out(),
            [17]
        );
    }
}

#[test]
fn strata_are_blocked_apart() {
    let x = points(20, 2, 100, 1);
    let blocks = ThresholdBlocking::new(2).strata((0..20).map(|row| row % 2)).fit(&x).unwrap();
    let apart = |a: usize, b: usize| if a % 2 == b % 2 { euclidean(&x)(a, b) } else { 1e9 };
    assert_eq!(verify(&blocks, 2, Algorithm::Certified, &apart).len(), 20);

    let lonely = ThresholdBlocking::new(2).strata((0..20).map(|row| row == 7));
    assert!(lonely.fit(&x).unwrap_err().to_string().contains("row 7"));
    assert_eq!(lonely.caliper(1e3).fit(&x).unwrap().left_out(), [7]);
}

#[test]
fn clusters_are_blocked_whole() {
    let x = array![[0.0], [50.0], [2.0], [51.0], [3.0], [54.0], [55.0]];
    let blocking = ThresholdBlocking::new(2).cluster(["a", "b", "a", "c", "d", "c", "c"]);
    for blocks in [blocking.fit(&x), blocking.fit_metric(7, euclidean(&x))] {
        let mut members = blocks.unwrap().members();
        members.sort();
        assert_eq!(members, [vec![0, 2, 4], vec![1, 3, 5, 6]]);
    }
    let divided = blocking.strata([0, 0, 1, 1, 0, 1, 1]).fit(&x).unwrap_err();
    assert!(divided.to_string().contains("shares a cluster with row 0"));
}

#[test]
fn named_covariates_are_free_of_scale() {
    let x = points(300, 2, 1 << 20, 1);
    let labels = |scale: f64| {
        let towns = Column::categorical("town", (0..300).map(|row| ["a", "b", "c"].get(row % 4)));
        let columns = [
            Column::numeric("a", &x.column(0) * scale),
            Column::numeric("b", x.column(1).to_vec()),
            towns,
        ];
        ThresholdBlocking::new(3).fit(&Covariates::new(columns).unwrap()).unwrap().labels().to_vec()
    };
    assert_eq!(labels(1.0), labels(1024.0));
}

#[test]
fn bad_input_is_refused_by_name() {
    let x = points(6, 2, 100, 1);
    let refusal = |blocks: ceteris_core::Result<Blocks>| blocks.unwrap_err().to_string();
    for size in [0, 1] {
        assert!(refusal(ThresholdBlocking::new(size).fit(&x)).contains("`size`"));
    }
    for size in [7, usize::MAX] {
        assert!(refusal(ThresholdBlocking::new(size).fit(&x)).contains("6 units are too few"));
    }
    let pairs = ThresholdBlocking::new(2);
    for value in [f64::NAN, f64::INFINITY, -1e200] {
        let mut x = x.clone();
        x[[4, 1]] = value;
        assert!(refusal(pairs.fit(&x)).contains("`x1`, row 4"));
        assert!(
            refusal(pairs.clone().distance(Distance::MAHALANOBIS).fit(&x)).contains("`x1`, row 4")
        );
        assert!(refusal(pairs.fit_metric(6, |_, _| value)).contains("`metric`"));
    }
    assert!(refusal(pairs.fit(&(&x * 1e-200))).contains("rescale"));
    assert!(refusal(pairs.fit(&points(6, 0, 1, 1))).contains("no coordinates"));
    assert!(refusal(pairs.fit(&points(0, 2, 1, 1))).contains("`rows`"));
    assert!(refusal(pairs.clone().caliper(f64::NAN).fit(&x)).contains("`caliper`"));
    assert!(refusal(pairs.clone().strata([1, 2]).fit(&x)).contains("2 values for 6 rows"));
    assert!(
        refusal(pairs.fit_metric(3, |a, b| f64::powi([1.0, 0.0, 2.0][a] - [1.0, 0.0, 2.0][b], 2)))
            .contains("triangle")
    );
}

#[test]
fn blocking_reports_its_progress_and_can_be_cancelled() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    let points =
        ndarray::Array2::from_shape_fn((5000, 2), |(row, k)| ((row * (k + 2)) as f64).sin());
    let most = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&most);
    let progress = ceteris_core::Progress::new(move |step| _ = seen.fetch_max(step.done, Relaxed));
    let blocking = ThresholdBlocking::new(2).progress(progress.clone());
    blocking.fit(&points).unwrap();
    assert_eq!(most.load(Relaxed), 5000);
    progress.cancel();
    assert_matches!(blocking.fit(&points), Err(ceteris_core::Error::Cancelled));
}
