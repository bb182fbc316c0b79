//! How far a trial had to be stretched to stand for the target.

use std::fmt;

use ceteris_core::{TextTable, decimals_for};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::effects::ArmMean;
use super::entropy::means;
use super::estimators::Problem;

/// The weights behind [`PopulationEffects`](super::PopulationEffects), and the balance that they
/// reach. Prints as two tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The weight of each row of the trial, its own weight and probability included. They add up
    /// to 1 in each arm. The outcome model's are those it implies, and may be negative.
    pub weights: Vec<f64>,
    /// A summary of each arm's weights, the control's first.
    pub arms: Vec<ArmWeights>,
    /// The balance of each moment.
    pub balance: Vec<MomentBalance>,
    /// The share of the target's rows with a number outside the trial's range, where the effect is
    /// extrapolated. `None` for a target known by its means.
    pub beyond_range: Option<f64>,
}

/// A summary of one arm's weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArmWeights {
    /// The arm's label.
    pub arm: String,
    /// The rows with any weight. Those of a category that the target lacks may have none.
    pub rows: usize,
    /// The number of equally weighted, independent rows that would be as precise: `1 / Σ w²`.
    pub effective_size: f64,
    /// The largest weight, as a share of the arm.
    pub largest: f64,
}

/// One moment in the target and in the trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MomentBalance {
    /// Such as `age`, `sex = F` or `variance of age`.
    pub name: String,
    /// Its value in the target.
    pub target: f64,
    /// Each arm's value less the target's before reweighting, in the trial's standard deviations.
    pub before: Vec<f64>,
    /// The same after reweighting.
    pub after: Vec<f64>,
}

impl Diagnostics {
    /// The largest standardised difference left between an arm and the target.
    pub fn largest_imbalance(&self) -> f64 {
        farthest(self.balance.iter().flat_map(|moment| &moment.after)).abs()
    }
}

fn farthest<'a>(gaps: impl IntoIterator<Item = &'a f64>) -> f64 {
    gaps.into_iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
}

impl Problem<'_> {
    pub(super) fn diagnose(&self, fits: &[ArmMean]) -> Diagnostics {
        let (mut arms, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (arm, ArmMean { weights, .. }) in self.arms.iter().zip(fits) {
            let terms = self.terms.at(arm.rows());
            before.push(means(terms.view(), &arm.base));
            after.push(means(terms.view(), weights));
            arms.push(ArmWeights {
                arm: arm.label.to_owned(),
                rows: weights.iter().filter(|&&weight| weight != 0.0).count(),
                effective_size: weights.dot(weights).recip(),
                largest: farthest(weights).abs(),
            });
        }
        let balance = self.terms.terms.iter().enumerate().map(|(j, term)| {
            let of_term = |gaps: &[Array1<f64>]| gaps.iter().map(|arm| arm[j]).collect();
            let (before, after) = (of_term(&before), of_term(&after));
            MomentBalance { name: term.name.clone(), target: term.mean, before, after }
        });
        Diagnostics {
            weights: self.scatter(fits.iter().map(|fit| &fit.weights)).to_vec(),
            arms,
            balance: balance.collect(),
            beyond_range: self.terms.beyond_range,
        }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut arms = TextTable::new(["arm", "rows", "effective size", "largest weight"]);
        for ArmWeights { arm, rows, effective_size, largest } in &self.arms {
            let largest = format!("{:.2}%", 100.0 * largest);
            arms.row([arm.clone(), rows.to_string(), format!("{effective_size:.0}"), largest]);
        }
        write!(f, "{arms}")?;
        let mut balance = TextTable::new(["moment", "target", "std. gap before", "after"]);
        for MomentBalance { name, target, before, after } in &self.balance {
            // Rounding first keeps a sign off a gap that prints as zero.
            let gap = |gaps| format!("{:.3}", (farthest(gaps) * 1e3).round() / 1e3 + 0.0);
            let decimals = decimals_for(target.abs());
            balance.row([name.clone(), format!("{target:.decimals$}"), gap(before), gap(after)]);
        }
        if !self.balance.is_empty() {
            write!(f, "\n\n{balance}")?;
        }
        self.beyond_range.iter().try_for_each(|share| {
            write!(f, "\n\n{:.2}% of the target lies beyond the trial's range", 100.0 * share)
        })
    }
}
