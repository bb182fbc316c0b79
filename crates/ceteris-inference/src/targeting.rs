//! Whom to treat, given what treatments cost, and what that choice is worth.

use std::fmt::Display;

use ceteris_core::{Arms, Effects, Error, Estimates, Groups, Result, check};
use ndarray::{Array2, ArrayView2, Axis};

use crate::allocation::{Totals, choose};
use crate::design::assigned_units;
use crate::linear::{Linear, tabulate};
use crate::{Allocation, Scores, Validation};

/// What an outcome is worth, what treatments cost, and how much may be spent.
///
/// By default treatments are free and more of the outcome is better. With a [`worth`](Self::worth),
/// the gain is the effect's worth less the cost. With only a [`budget`](Self::budget), the gain is
/// the effect, and costs merely use the budget up.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Targeting {
    worth: Option<f64>,
    pub(crate) budget: Option<f64>,
    cost: Option<f64>,
    arm_costs: Vec<(String, f64)>,
    row_costs: Vec<(String, Vec<f64>)>,
}

impl Targeting {
    /// Free treatments, and no budget.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what one unit of the outcome is worth, in the units of the costs. It is negative for
    /// an outcome to be avoided.
    pub fn worth(self, worth: f64) -> Self {
        Self { worth: Some(worth), ..self }
    }

    /// Limits the total cost over the rows that are assigned.
    pub fn budget(self, budget: f64) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Sets what any treatment costs beyond the control, for a row or once for a whole cluster.
    pub fn cost(self, cost: f64) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Sets the [`cost`](Self::cost) of one treatment.
    pub fn cost_of(mut self, treatment: impl Display, cost: f64) -> Self {
        self.arm_costs.push((treatment.to_string(), cost));
        self
    }

    /// Adds a cost of one treatment for each row, which adds up over a cluster's members.
    pub fn row_costs(
        mut self,
        treatment: impl Display,
        costs: impl IntoIterator<Item = f64>,
    ) -> Self {
        self.row_costs.push((treatment.to_string(), costs.into_iter().collect()));
        self
    }

    /// Gives each row the arm that makes the total gain greatest.
    pub fn assign(&self, effects: &Effects) -> Result<Allocation> {
        self.assign_clusters(effects, &Groups::singletons(effects.values().nrows()))
    }

    /// Gives each cluster one arm. Effects add up over its members, and the cost is paid once.
    pub fn assign_clusters(&self, effects: &Effects, clusters: &Groups) -> Result<Allocation> {
        check::length("cluster", clusters.rows(), effects.values().nrows())?;
        let costs = self.costs(effects.arms(), clusters)?;
        let gains = self.gains(effects.values(), &costs)?;
        let (assignment, totals) = allocate(gains, costs, clusters, self.budget);
        Ok(Allocation { arms: effects.arms().clone(), assignment, totals })
    }

    /// Each row's gain from each treatment, were it assigned alone.
    pub(crate) fn row_gains(&self, effects: &Effects) -> Result<Array2<f64>> {
        let costs = self.costs(effects.arms(), &Groups::singletons(effects.values().nrows()))?;
        self.gains(effects.values(), &costs)
    }

    /// Each row's cost of each treatment, with a unit's cost shared among its members.
    fn costs(&self, arms: &Arms, units: &Groups) -> Result<Array2<f64>> {
        let treatments = arms.treatments();
        let mut per_unit = vec![self.cost; treatments.len()];
        for (label, cost) in &self.arm_costs {
            per_unit[arms.treatment(label)?] = Some(*cost);
        }
        per_unit.iter().flatten().try_for_each(|&cost| require_amount("cost", cost))?;
        let mut costs = Array2::from_shape_fn((units.rows(), treatments.len()), |(row, t)| {
            per_unit[t].unwrap_or(0.0) / units.members(units.ids()[row] as usize).len() as f64
        });
        for (label, own) in &self.row_costs {
            check::length("row costs", own.len(), units.rows())?;
            if let Some(row) = own.iter().position(|&cost| require_amount("cost", cost).is_err()) {
                return Err(Error::value("row costs", row, "must be a number, and not negative"));
            }
            let treatment = arms.treatment(label)?;
            costs.column_mut(treatment).scaled_add(1.0, &ndarray::aview1(own));
            per_unit[treatment].get_or_insert(0.0);
        }

        self.budget.map_or(Ok(()), |budget| require_amount("budget", budget))?;
        check::finite("worth", self.worth.as_slice())?;
        let priced = per_unit.iter().any(Option::is_some);
        match per_unit.iter().position(Option::is_none) {
            Some(t) if priced || self.budget.is_some() => {
                let problem =
                    format!("none is given for `{}`; give 0 if it is free", treatments[t]);
                Err(Error::setting("cost", problem))
            }
            None if self.worth.is_none() && self.budget.is_none() => Err(Error::setting(
                "cost",
                "needs the outcome's `worth`, or a `budget`, to count against",
            )),
            _ => Ok(costs),
        }
    }

    fn gains(&self, effects: ArrayView2<'_, f64>, costs: &Array2<f64>) -> Result<Array2<f64>> {
        let gains = self.worth.map_or_else(|| effects.to_owned(), |worth| &effects * worth - costs);
        match gains.indexed_iter().find(|(_, gain)| gain.abs() > check::LARGEST) {
            Some(((row, _), _)) => Err(Error::value("gain", row, "is too large; use larger units")),
            None => Ok(gains),
        }
    }
}

fn require_amount(name: &'static str, amount: f64) -> Result<()> {
    if (0.0..=check::LARGEST).contains(&amount) {
        return Ok(());
    }
    Err(Error::setting(name, format!("must be finite and not negative, not {amount}")))
}

/// Sums rows within units, chooses for the units, and returns each row's arm.
fn allocate(
    gains: Array2<f64>,
    costs: Array2<f64>,
    units: &Groups,
    budget: Option<f64>,
) -> (Vec<u8>, Totals) {
    let [gains, costs] = [gains, costs].map(|by_row| {
        let mut totals = Array2::zeros((units.count(), by_row.ncols()));
        for (values, &unit) in by_row.outer_iter().zip(units.ids()) {
            totals.row_mut(unit as usize).scaled_add(1.0, &values);
        }
        totals
    });
    let (chosen, totals) = choose(gains.view(), costs.view(), budget.unwrap_or(f64::INFINITY));
    (units.ids().iter().map(|&unit| chosen[unit as usize]).collect(), totals)
}

impl Scores {
    /// The score of each treatment's gain at each row.
    pub(crate) fn gains(&self, targeting: &Targeting) -> Result<Array2<f64>> {
        let costs = targeting.costs(self.study.arms(), &assigned_units(&self.study))?;
        targeting.gains(self.values()?.view(), &costs)
    }

    /// The mean gain per row of a policy, against treating none and against giving each treatment
    /// to all. `assignment` gives each row's arm, and must not have been learned from these outcomes.
    pub fn policy_value(&self, assignment: &[u8], targeting: &Targeting) -> Result<Estimates> {
        check::length("assignment", assignment.len(), self.study.rows())?;
        if let Some(row) = assignment.iter().position(|&arm| usize::from(arm) >= self.arms.len()) {
            return Err(Error::value("assignment", row, "is not one of the study's arms"));
        }
        self.value_of(assignment, &self.gains(targeting)?, |_| 1.0, |gain| gain)
    }

    /// The value of a policy over the rows that `count`.
    pub(crate) fn value_of(
        &self,
        assignment: &[u8],
        gains: &Array2<f64>,
        counts: impl Fn(usize) -> f64,
        widen: impl Fn(Linear) -> Linear,
    ) -> Result<Estimates> {
        let gain = |row: usize, arm: usize| arm.checked_sub(1).map_or(0.0, |t| gains[[row, t]]);
        let against = |(arm, label): (usize, &String)| {
            let excess = |row: usize| gain(row, assignment[row].into()) - gain(row, arm);
            let label = if arm == 0 { "treating none".into() } else { format!("{label} for all") };
            Ok((label, widen(self.everyone.mean(&self.study, excess, &counts)?)))
        };
        let comparisons = self.study.arms().labels().iter().enumerate().map(against);
        tabulate(&self.study, "gain per row over", comparisons.collect::<Result<Vec<_>>>()?)
    }
}

impl Validation<'_> {
    /// The mean gain per row from [assigning](Targeting::assign) by the predictions, over
    /// `treating none` and over each treatment for all, as in `email for all`.
    ///
    /// Clusters that got their arms whole are assigned whole, and each fold gets its share of the
    /// budget. Treating all ignores the budget.
    pub fn policy_value(&self, targeting: &Targeting) -> Result<Estimates> {
        let study = &self.scores.study;
        let units = assigned_units(study);
        let costs = targeting.costs(study.arms(), &units)?;
        let predicted = targeting.gains(self.predictions.view(), &costs)?;
        let mut assignment = vec![0; study.rows()];
        for rows in &self.folds {
            let weights = Array2::from_shape_fn((rows.len(), 1), |(i, _)| study.weight(rows[i]));
            let [gains, costs] =
                [&predicted, &costs].map(|all| all.select(Axis(0), rows) * &weights);
            let budget = targeting.budget.map(|all| all * self.weight(rows) / study.rows() as f64);
            let (arms, _) = allocate(gains, costs, &units.subset(rows), budget);
            rows.iter().zip(arms).for_each(|(&row, arm)| assignment[row] = arm);
        }
        let gains = targeting.gains(self.values.view(), &costs)?;
        self.scores.value_of(&assignment, &gains, |row| self.counts(row), |gain| self.widen(gain))
    }
}
