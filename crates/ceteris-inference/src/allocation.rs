//! Choosing an arm for each unit under a budget.

use std::fmt;

use ceteris_core::{Arms, Seed, TextTable};
use ndarray::ArrayView2;
use rand::seq::SliceRandom;

/// An arm for each row. Prints how many rows get each.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Allocation {
    pub(crate) arms: Arms,
    pub(crate) assignment: Vec<u8>,
    pub(crate) totals: Totals,
}

/// What a choice of arms gains and costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub(crate) struct Totals {
    gain: f64,
    cost: f64,
    best_possible: f64,
}

impl Allocation {
    /// Each row's arm, as a position among the arms; 0 is the control.
    pub fn assignment(&self) -> &[u8] {
        &self.assignment
    }

    /// Each row's arm, by its label.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.assignment.iter().map(|&arm| self.arms.labels()[usize::from(arm)].as_str())
    }

    /// The total cost.
    pub fn cost(&self) -> f64 {
        self.totals.cost
    }

    /// The total gain if the predicted effects were true. Choosing by them makes this optimistic;
    /// [`Validation::policy_value`](crate::Validation::policy_value) is not.
    pub fn predicted_gain(&self) -> f64 {
        self.totals.gain
    }

    /// A predicted gain that no allocation within the budget exceeds. It is above this one's by
    /// less than the gain of one row or cluster.
    pub fn best_possible(&self) -> f64 {
        self.totals.best_possible
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts = vec![0_usize; self.arms.count()];
        self.assignment.iter().for_each(|&arm| counts[usize::from(arm)] += 1);
        let mut table = TextTable::new(["allocation", "rows", "share"]);
        for (label, count) in self.arms.labels().iter().zip(counts) {
            let share = 100.0 * count as f64 / self.assignment.len().max(1) as f64;
            table.row([label.clone(), count.to_string(), format!("{share:.1}%")]);
        }
        write!(f, "{table}")
    }
}

/// Moving one unit from an arm to a dearer and better one.
struct Upgrade {
    unit: usize,
    from: u8,
    to: u8,
    cost: f64,
    gain: f64,
}

/// Picks a column, or none, for each row of `gains`, to gain the most within `budget`.
///
/// This is a multiple-choice knapsack. Its linear relaxation is solved exactly by taking the
/// upgrades along each unit's convex hull in order of their return, and only one is fractional.
pub(crate) fn choose(
    gains: ArrayView2<'_, f64>,
    costs: ArrayView2<'_, f64>,
    budget: f64,
) -> (Vec<u8>, Totals) {
    // Files are often sorted by arm or outcome, so ties must not follow the order of the rows.
    let mut units: Vec<_> = (0..gains.nrows()).collect();
    units.shuffle(&mut Seed::default().derive("ties", 0).generator());

    let mut upgrades = Vec::new();
    for unit in units {
        let (mut from, mut cost, mut gain, mut limit) = (0, 0.0, 0.0, f64::INFINITY);
        loop {
            let step = |t: usize| {
                let (cost, gain) = (costs[[unit, t]] - cost, gains[[unit, t]] - gain);
                (gain / cost.abs(), Upgrade { unit, from, to: t as u8 + 1, cost, gain })
            };
            let better =
                (0..gains.ncols()).map(step).filter(|(_, up)| up.gain > 0.0 && up.cost >= 0.0);
            let steepest =
                better.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.gain.total_cmp(&a.1.gain)));
            let Some((rate, upgrade)) = steepest else { break };
            let cell = [unit, usize::from(upgrade.to) - 1];
            // Rounding must not put a unit's later upgrade before its earlier one.
            (from, cost, gain, limit) = (upgrade.to, costs[cell], gains[cell], rate.min(limit));
            upgrades.push((limit, upgrade));
        }
    }
    upgrades.sort_by(|a, b| b.0.total_cmp(&a.0));

    let (mut chosen, mut totals, mut relaxed) = (vec![0; gains.nrows()], Totals::default(), None);
    for (rate, upgrade) in upgrades {
        // Ten items at 0.1 must fit a budget of 1.
        if totals.cost + upgrade.cost > budget * (1.0 + 1e-10) {
            relaxed.get_or_insert(totals.gain + rate * (budget - totals.cost).max(0.0));
        } else if chosen[upgrade.unit] == upgrade.from {
            chosen[upgrade.unit] = upgrade.to;
            totals.cost += upgrade.cost;
            totals.gain += upgrade.gain;
        }
    }
    totals.best_possible = relaxed.unwrap_or_default().max(totals.gain);
    (chosen, totals)
}
