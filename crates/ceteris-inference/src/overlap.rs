//! Whether every kind of row could have been in every arm.

use std::fmt;

use ceteris_core::{Error, Result, TextTable};
use ceteris_learners::overlap_limits;
use ndarray::Array1;

use crate::{Estimand, Scores};

/// The largest share of a population that may lack counterparts in an arm.
const TOLERATED: f64 = 0.025;

/// How well one arm covers the population.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ArmOverlap {
    /// The arm's label.
    pub arm: String,
    /// The least, 1st percentile, median and greatest of all rows' propensities for it.
    pub propensities: [f64; 4],
    /// The arm's rows.
    pub rows: usize,
    /// How many equally weighted rows they are worth, once reweighted to the population.
    pub effective_rows: f64,
    /// The share of the population that has almost no chance of this arm.
    pub unmatched: f64,
}

/// How well each arm covers the population. Prints as a table.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Overlap {
    /// Each arm, the control first.
    pub arms: Vec<ArmOverlap>,
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new([
            "propensity",
            "least",
            "1%",
            "median",
            "greatest",
            "rows",
            "effective",
            "unmatched",
        ]);
        for arm in &self.arms {
            let spread = arm.propensities.map(|propensity| format!("{propensity:.4}"));
            let sizes = [
                arm.rows.to_string(),
                format!("{:.0}", arm.effective_rows),
                format!("{:.1}%", 100.0 * arm.unmatched),
            ];
            table.row([&arm.arm].into_iter().chain(&spread).chain(&sizes));
        }
        write!(f, "{table}")
    }
}

impl Scores {
    /// The spread of each arm's propensities, and what reweighting by them costs.
    pub fn overlap(&self) -> Overlap {
        let limits = overlap_limits(&self.study);
        let summary = |(arm, label): (usize, &String)| {
            let mut sorted = self.propensities().column(arm).to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            let rows = &self.arms[arm].rows;
            let weights: Array1<f64> = rows
                .iter()
                .map(|&row| self.study.weight(row) / self.propensity(row, arm))
                .collect();
            ArmOverlap {
                arm: label.clone(),
                propensities: [0, 1, 50, 100]
                    .map(|percent| sorted[(sorted.len() - 1) * percent / 100]),
                rows: rows.len(),
                effective_rows: weights.sum().powi(2) / weights.dot(&weights),
                unmatched: self.unmatched(arm, limits[arm], |_| 1.0),
            }
        };
        Overlap { arms: self.study.arms().labels().iter().enumerate().map(summary).collect() }
    }

    /// The share of a population, given by each row's `membership`, with no counterparts in `arm`.
    fn unmatched(&self, arm: usize, limit: f64, membership: impl Fn(usize) -> f64) -> f64 {
        let (mut unmatched, mut total) = (0.0, 0.0);
        for (row, &propensity) in self.propensities().column(arm).iter().enumerate() {
            let weight = self.study.weight(row) * membership(row);
            total += weight;
            unmatched += if propensity < limit { weight } else { 0.0 };
        }
        unmatched / total
    }

    /// An arm in which too much of the estimand's population has no counterparts, and that share.
    fn gap(&self, estimand: Estimand, focus: &impl Fn(usize) -> f64) -> Option<(usize, f64)> {
        if self.study.probabilities().is_some() {
            return None;
        }
        let limits = overlap_limits(&self.study);
        let compared =
            (1..self.arms.len()).flat_map(|treatment| [(treatment, treatment), (treatment, 0)]);
        compared.into_iter().find_map(|(treatment, arm)| {
            let share = self.unmatched(arm, limits[arm], |row| {
                focus(row)
                    * match estimand {
                        Estimand::Overlap => self.tilt(row, treatment, estimand),
                        // An arm's own rows are their own counterparts.
                        Estimand::Treated | Estimand::Controls if self.arm(row) == arm => 0.0,
                        _ => self.membership(row, treatment, estimand),
                    }
            });
            // The overlap population is what remains, unless next to nothing does.
            let tolerated = if estimand == Estimand::Overlap { 0.5 } else { TOLERATED };
            (share > tolerated).then_some((arm, share))
        })
    }

    pub(crate) fn require_overlap(&self, estimand: Estimand) -> Result<()> {
        self.require_overlap_in(estimand, |_| 1.0)
    }

    /// Requires overlap in the part of the estimand's population where each row counts `focus` times.
    pub(crate) fn require_overlap_in(
        &self,
        estimand: Estimand,
        focus: impl Fn(usize) -> f64,
    ) -> Result<()> {
        let Some((arm, share)) = self.gap(estimand, &focus) else { return Ok(()) };
        let others = [
            (Estimand::Treated, "the treated"),
            (Estimand::Controls, "the controls"),
            (Estimand::Overlap, "the overlap population"),
        ];
        let offers: Vec<_> = others
            .iter()
            .filter(|(other, _)| self.gap(*other, &focus).is_none())
            .map(|(other, whom)| format!("the effect on {whom} (`Estimand::{other:?}`)"))
            .collect();
        let mend = match offers[..] {
            [] => "the covariates all but decide the arm, so check for one that records the \
                   treatment, or declare the study `randomized` if it was"
                .to_owned(),
            _ => format!("ask `average_effect_on` for {}", offers.join(" or ")),
        };
        Err(Error::Overlap(format!(
            "no overlap: {:.1}% of the population has almost no chance of arm `{}`, so its outcome \
             there cannot be estimated; {mend}",
            100.0 * share,
            self.study.arms().labels()[arm]
        )))
    }
}
