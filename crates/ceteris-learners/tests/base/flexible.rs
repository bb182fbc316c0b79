//! Nearest neighbours and the neural network.

use ceteris_core::Sample;
use ceteris_learners::{LeastSquares, NearestNeighbors, NeuralNetwork};
use ceteris_neighbors::Distance;
use ndarray::{Array2, ArrayView1, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{error, fit, noise, normals, predict};

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn neighbours_equal_brute_force(seed: u64, count in 1..50_usize, columns in 1..12_usize) {
        let (x, y, new) = (normals(40, columns, seed), noise(40, seed), normals(5, columns, !seed));
        let weights = y.mapv(|y| 1.0 + y * y);
        let sample = Sample::new(&x, &y).unwrap().with_weights(&weights).unwrap();
        let model = fit(&NearestNeighbors::default().count(count).distance(Distance::EUCLIDEAN), &sample);
        for (query, found) in new.rows().into_iter().zip(predict(&model, &new)) {
            let distance = |row: usize| (&x.row(row) - &query).pow2().sum();
            let mut rows: Vec<_> = (0..40).collect();
            rows.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            rows.truncate(count);
            let total: f64 = rows.iter().map(|&row| weights[row] * y[row]).sum();
            prop_assert!((found - total / rows.iter().map(|&row| weights[row]).sum::<f64>()).abs() < 1e-12);
        }
    }
}

#[test]
fn tied_neighbours_all_count() {
    let x = Array2::from_shape_fn((100, 1), |(row, _)| (row % 2) as f64);
    let sample = Sample::new(&x, (0..100).map(f64::from)).unwrap();
    let model = fit(&NearestNeighbors::default().count(1), &sample);
    assert_eq!(predict(&model, &array![[0.1], [0.9]]), array![49.0, 50.0]);
}

#[test]
fn both_learn_an_interaction_that_a_line_cannot_and_neither_learns_noise() {
    let saddle = |x: ArrayView1<'_, f64>| x[0] * x[1];
    assert!(error(&LeastSquares, (2000, 2), saddle) > 0.9);
    assert!(error(&NearestNeighbors::default(), (2000, 2), saddle) < 0.15);
    assert!(error(&NeuralNetwork::default(), (2000, 6), saddle) < 0.15);
    assert!(error(&NearestNeighbors::default(), (2000, 2), |_| 3.0) < 0.015);
    assert!(error(&NeuralNetwork::default(), (2000, 6), |_| 3.0) < 0.015);
}

#[test]
fn the_network_gives_weighted_probabilities() {
    let x = normals(4000, 2, 1);
    let y = (&x.column(0) + noise(4000, 1)).mapv(|latent| f64::from(latent > 0.0));
    let sample = Sample::new(&x, &y).unwrap().with_weights(y.mapv(|y| 1.0 + 2.0 * y)).unwrap();
    let found = predict(&fit(&NeuralNetwork::default(), &sample), &array![[0.0, 0.0], [1e9, 0.0]]);
    assert!((found[0] - 0.75).abs() < 0.05 && (0.97..=1.0).contains(&found[1]), "{found}");
}
