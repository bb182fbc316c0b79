//! How much each covariate matters to a forest.

use std::fmt;

use ceteris_core::{Result, Schema, TextTable, validated};
use serde::{Deserialize, Serialize};

use crate::Binning;

/// Each covariate's running total of gain. Integers add up alike in any order, so forests that
/// were grown in parts merge exactly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Credit(Vec<u128>);

impl Credit {
    pub fn new(binning: &Binning) -> Self {
        Self(vec![0; binning.schema().fields().len()])
    }

    pub fn fits(&self, binning: &Binning) -> bool {
        self.0.len() == binning.schema().fields().len() && self.0.iter().all(|&own| own >> 96 == 0)
    }

    pub fn record(&mut self, binning: &Binning, gains: &[(u16, f32)]) {
        for &(lane, gain) in gains {
            let steps = (gain * 16_777_216.0) as u64;
            self.0[binning.lanes()[usize::from(lane)].column] += u128::from(steps);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += other);
    }

    pub fn importance(&self, schema: &Schema) -> Importance {
        let total = self.0.iter().sum::<u128>().max(1) as f64;
        let shares = self.0.iter().map(|&credit| credit as f64 / total).collect();
        Importance { schema: schema.clone(), shares }
    }
}

/// Each covariate's share of a forest's gain from splitting. Prints as a ranked table.
///
/// A split counts in proportion to the rows that reach it, so the many small nodes that fit noise
/// count for little. The shares describe the fit; they do not test anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Importance {
    schema: Schema,
    shares: Vec<f64>,
}

validated!(Importance, |own| own.shares.len() == own.schema.fields().len());

impl Importance {
    /// The shares in the order of the covariates. They add up to 1, unless no tree has a split.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// The share of the covariate with this name.
    pub fn of(&self, covariate: &str) -> Result<f64> {
        Ok(self.shares[self.schema.position(covariate)?])
    }

    /// The covariates with their shares, largest first.
    pub fn ranked(&self) -> Vec<(&str, f64)> {
        let mut ranked: Vec<_> = self.schema.names().zip(self.shares.iter().copied()).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }
}

impl fmt::Display for Importance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["covariate", "importance"]);
        for (name, share) in self.ranked() {
            table.row([name, &format!("{:.1}%", 100.0 * share)]);
        }
        write!(f, "{table}")
    }
}
