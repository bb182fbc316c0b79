//! Whether a treatment's benefit to the population is worth its cost.

use std::fmt;

use ceteris_core::{Error, Estimate, Estimates, Result, check};
use serde::{Deserialize, Serialize};

use super::PopulationEffects;
use super::effects::tabulate_both;
use super::placebo::chance_above_zero;

impl PopulationEffects {
    /// Joins these effects, on a benefit such as quality-adjusted life years, to those on `costs`.
    ///
    /// # Errors
    /// Unless both were fitted with the same settings and seed, on the same trial and target but
    /// for the outcome; or if there is no such treatment.
    pub fn net_benefit(&self, costs: &Self, treatment: &str) -> Result<NetBenefit> {
        let (benefit, cost) = (self.effect(treatment)?, costs.effect(treatment)?);
        // The weights depend on everything but the outcome.
        if self.diagnostics() != costs.diagnostics() || benefit.target.len() != cost.target.len() {
            let problem = "benefits and costs must share their trial, target, settings and seed; \
                           change only the outcome, by `Study::with_outcome`";
            return Err(Error::Design(problem.into()));
        }
        let parts = [("benefit", benefit), ("cost", cost)];
        tabulate_both(&self.trial, &self.target, "increment", parts).map(NetBenefit)
    }
}

/// A treatment's effects on benefit and on cost, with their covariance. Prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetBenefit(Estimates);

impl NetBenefit {
    /// The two effects, labelled `benefit` and `cost`, with any cautions about their intervals.
    pub fn increments(&self) -> &Estimates {
        &self.0
    }

    /// The incremental net benefit, `price * benefit - cost`, where `price` is the willingness to
    /// pay for a unit of benefit.
    pub fn at(&self, price: f64) -> Result<Estimate> {
        check::within("price", price, 0.0..=1e15)?;
        let (benefit, cost) = (self.0.get("benefit")?, self.0.get("cost")?);
        let factors = ndarray::array![price, -1.0];
        Ok(Estimate {
            value: price * benefit.value - cost.value,
            std_error: factors.dot(&self.0.covariance().dot(&factors)).max(0.0).sqrt(),
            degrees_of_freedom: benefit.degrees_of_freedom.min(cost.degrees_of_freedom),
        })
    }

    /// The confidence that the net benefit at `price` is positive: 1 less the one-sided p-value.
    pub fn acceptability(&self, price: f64) -> Result<f64> {
        self.at(price).map(chance_above_zero)
    }

    /// The acceptability curve: each price with its [`acceptability`](Self::acceptability).
    pub fn curve(&self, prices: impl IntoIterator<Item = f64>) -> Result<Vec<(f64, f64)>> {
        prices.into_iter().map(|price| Ok((price, self.acceptability(price)?))).collect()
    }
}

impl fmt::Display for NetBenefit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
