//! Signs in the data that a normal approximation has not set in.

use ndarray::{Array1, ArrayView1};

use crate::Groups;

/// How evenly an estimate's error is spread over the rows or clusters behind it.
///
/// A sample from a heavy tail usually misses the largest values, so its mean and its standard
/// error are both too small. What gives it away is that a few values dominate all the same.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Tails {
    /// The share of the variance that comes from the one most extreme row or cluster.
    pub largest_share: f64,
    /// The skewness of the estimate: for a mean, that of the values over the root of their number.
    pub skewness: f64,
    /// The sum of the squared shares of the variance.
    concentration: f64,
    /// The degrees of freedom that the design would give to normal data.
    design_freedom: f64,
}

impl Tails {
    /// The tails of an estimate whose error is the sum of these finite terms, one for each row of
    /// the independent `units`.
    pub fn of(influence: ArrayView1<'_, f64>, units: &Groups, design_freedom: f64) -> Self {
        let mut totals = Array1::<f64>::zeros(units.count());
        influence.iter().zip(units.ids()).for_each(|(value, &unit)| totals[unit as usize] += value);
        let norm = totals.dot(&totals).sqrt().max(f64::MIN_POSITIVE);
        let mut tails =
            Self { largest_share: 0.0, skewness: 0.0, concentration: 0.0, design_freedom };
        for term in totals / norm {
            tails.largest_share = tails.largest_share.max(term * term);
            tails.skewness += term.powi(3);
            tails.concentration += term.powi(4);
        }
        tails
    }

    /// Why a normal or t interval cannot be trusted, if the data give a reason.
    pub fn caution(&self) -> Option<&'static str> {
        // The second terms allow for what chance gives normal data in a small sample.
        let chance = self.design_freedom.recip();
        if self.largest_share == 0.0 {
            Some("no variation")
        } else if self.largest_share > 0.07 + 20.0 * chance {
            Some("heavy tail")
        } else if self.skewness.abs() > 0.2 + 8.0 * chance {
            Some("strong skew")
        } else {
            None
        }
    }

    /// The design's degrees of freedom or, where a few terms dominate, the fewer that those give.
    pub fn freedom(&self) -> f64 {
        match self.caution() {
            Some(_) => self.design_freedom.min(2.0 / self.concentration),
            None => self.design_freedom,
        }
    }
}
