//! The linear models against scikit-learn, on tall, collinear and wide data with weights.

use std::collections::HashMap;

use ceteris_core::Sample;
use ceteris_learners::{Lasso, LeastSquares, Logistic, Ridge};
use ndarray::{Array2, aview1};
use serde::Deserialize;

use crate::support::{fit, predict};

/// As `benches/peers/linear_reference.py` prints it.
#[derive(Deserialize)]
struct Case {
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    weights: Vec<f64>,
    shortest: Vec<f64>,
    fitted: HashMap<String, Vec<f64>>,
}

#[test]
fn fits_match_scikit_learn() {
    let cases: Vec<Case> = serde_json::from_str(include_str!("scikit-learn.json")).unwrap();
    for case in cases {
        let x = Array2::from_shape_vec((case.x.len(), case.x[0].len()), case.x.concat()).unwrap();
        let numbers = Sample::new(&x, &case.y).unwrap().with_weights(&case.weights).unwrap();
        let signs = numbers.with_target(case.y.iter().map(|&y| f64::from(y > 0.0))).unwrap();
        let least_squares = fit(&LeastSquares, &numbers);
        let gaps = least_squares.coefficients() - aview1(&case.shortest);
        assert!(gaps.iter().all(|gap| gap.abs() < 1e-6), "{:?}: {gaps}", x.dim());
        for (name, model) in [
            ("least squares", least_squares),
            ("ridge", fit(&Ridge::default().penalty(0.05), &numbers)),
            ("lasso", fit(&Lasso::default().penalty(0.05), &numbers)),
            ("logistic ridge", fit(&Logistic::default().ridge().penalty(0.05), &signs)),
            ("logistic lasso", fit(&Logistic::default().penalty(0.05), &signs)),
        ] {
            let gaps = predict(&model, &x) - aview1(&case.fitted[name]);
            assert!(gaps.iter().all(|gap| gap.abs() < 1e-6), "{name}, {:?}: {gaps}", x.dim());
        }
    }
}
