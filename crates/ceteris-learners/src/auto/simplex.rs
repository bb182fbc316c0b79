//! Stacking weights: least squares over the simplex, drawn towards a prior guess.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

/// How far, in prior standard deviations per unit of weight, the data must pull.
const STIFFNESS: f64 = 6.0;

/// The mixture of the columns of `predictions` that is closest to `target`.
///
/// The penalty on leaving `prior` scales with `noise`, the variance of a row of weight one, so
/// the data overrule it only where they can tell the columns apart.
pub fn stack(
    predictions: ArrayView2<'_, f64>,
    target: ArrayView1<'_, f64>,
    weights: &Array1<f64>,
    prior: &[f64],
    design_effect: f64,
) -> Array1<f64> {
    // Errors, not predictions, so that a large common signal costs no precision.
    let errors = &predictions - &target.insert_axis(Axis(1));
    let mut loss: Array2<f64> = ceteris_core::linalg::gram(errors.view(), weights.as_slice());
    let least = loss.diag().fold(f64::INFINITY, |least, &own| least.min(own));
    let penalty = STIFFNESS * design_effect * (least / target.len() as f64).max(1e-30);
    loss.diag_mut().mapv_inplace(|own| own + penalty);
    let mut mixture = Array1::from(prior.to_vec());
    let pull = &mixture * penalty;
    // Exact steps between pairs of columns, which keep the sum at one.
    for _ in 0..200 {
        for (to, from) in (0..prior.len()).flat_map(|to| (0..to).map(move |from| (to, from))) {
            let slope = |k: usize| loss.row(k).dot(&mixture) - pull[k];
            let curvature = loss[[to, to]] + loss[[from, from]] - 2.0 * loss[[to, from]];
            let step = (slope(from) - slope(to)) / curvature.max(penalty);
            let step = step.max(-mixture[to]).min(mixture[from]);
            mixture[to] += step;
            mixture[from] -= step;
        }
    }
    mixture
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_mixture_is_found_and_a_harmful_column_gets_nothing() {
        let columns =
            Array2::from_shape_fn((200_000, 3), |(row, k)| ((row * (k + 1)) as f64).sin());
        let (weights, prior) = (Array1::ones(200_000), [0.2, 0.2, 0.6]);
        for (truth, expected) in
            [([0.3, 0.7, 0.0], [0.3, 0.7, 0.0]), ([0.6, 0.6, -0.2], [0.5, 0.5, 0.0])]
        {
            let target = columns.dot(&ndarray::aview1(&truth));
            let found = stack(columns.view(), target.view(), &weights, &prior, 1.0);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{found}");
        }
    }
}
