//! A fitted linear model.

use std::fmt;

use ceteris_core::{Covariates, Error, Predictor, Result, TextTable};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::design::{Design, combine};

/// How the linear predictor becomes a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Link {
    Identity,
    Logit,
}

pub(crate) fn sigmoid(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// A fitted [`LeastSquares`](crate::LeastSquares), [`Ridge`](crate::Ridge),
/// [`Lasso`](crate::Lasso) or [`Logistic`](crate::Logistic). Prints its coefficients.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearModel {
    pub(super) design: Design,
    /// One for each of the design's features, then the intercept.
    pub(super) weights: Array1<f64>,
    link: Link,
    penalty: Option<f64>,
}

impl LinearModel {
    pub(super) fn new(
        design: Design,
        weights: Array1<f64>,
        link: Link,
        penalty: Option<f64>,
    ) -> Result<Self> {
        if weights.iter().any(|weight| !weight.is_finite()) {
            return Err(Error::Numerical("a linear fit is not finite".into()));
        }
        // Capped, since JSON cannot hold infinity.
        Ok(Self { design, weights, link, penalty: penalty.map(|penalty| penalty.min(f64::MAX)) })
    }

    /// The name of each coefficient, such as `age`, `region = north` or `age is missing`.
    pub fn names(&self) -> Vec<String> {
        self.design.encoder.names()
    }

    /// The coefficients, in the covariates' own units. A logistic model's are in log odds.
    pub fn coefficients(&self) -> Array1<f64> {
        self.design.placements.iter().zip(&self.weights).map(|(at, w)| w * at.factor).collect()
    }

    /// The linear predictor where every number and indicator is zero.
    pub fn intercept(&self) -> f64 {
        let centers: Array1<f64> = self.design.placements.iter().map(|at| at.center).collect();
        self.weights[self.design.width()] - centers.dot(&self.coefficients())
    }

    /// The penalty, given or chosen. `None` if cross-validation preferred a constant.
    pub fn penalty(&self) -> Option<f64> {
        self.penalty
    }
}

impl Predictor for LinearModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        let linear = self.design.map_blocks(x, |block| combine(block, self.weights.view()))?;
        if let Some(row) = linear.iter().position(|value| !value.is_finite()) {
            return Err(Error::value("covariates", row, "lie too far out to predict"));
        }
        Ok(match self.link {
            Link::Identity => linear,
            Link::Logit => linear.mapv_into(sigmoid),
        })
    }
}

impl fmt::Display for LinearModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["term", "coefficient"]);
        let terms = self.names().into_iter().zip(self.coefficients());
        for (name, value) in [("(intercept)".into(), self.intercept())].into_iter().chain(terms) {
            let decimals = ceteris_core::decimals_for(value.abs());
            table.row([name, format!("{value:.decimals$}")]);
        }
        write!(f, "{table}")
    }
}
