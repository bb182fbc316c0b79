//! A blocking, with the proof of how good it is.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::solve::{FREE, Tally};

/// Why no blocking has a largest distance below [`Blocks::lower_bound`], in a form that can be checked.
///
/// It speaks of the units of one stratum that were not left out. A cluster is named by its first row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Witness {
    /// These rows are at least the bound apart, so narrower blocks would hold one each. But fewer
    /// than `size - 1` other units per anchor are nearer than the bound to any of them.
    ///
    /// A single anchor is the unit with the most distant neighbours. None is needed for a bound of 0.
    Anchors(Vec<usize>),
    /// There is one covariate, and its sorted values cannot be cut into runs of at least `size` that
    /// are all narrower than the bound.
    Line,
}

impl Witness {
    pub(crate) fn renumbered(mut self, number: impl Fn(usize) -> usize) -> Self {
        if let Self::Anchors(anchors) = &mut self {
            anchors.iter_mut().for_each(|anchor| *anchor = number(*anchor));
        }
        self
    }
}

/// The block of each row, and a certificate of how near the optimum they are. Prints as a summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocks {
    pub(crate) labels: Vec<u32>,
    /// Each row's cluster, where whole clusters were blocked.
    pub(crate) clusters: Option<Vec<u32>>,
    pub(crate) tally: Tally,
    pub(crate) lower_bound: f64,
    pub(crate) witness: Witness,
}

impl Blocks {
    /// The label of a row that a caliper left out.
    pub const LEFT_OUT: u32 = FREE;

    /// The number of blocks.
    pub fn count(&self) -> usize {
        self.tally.blocks as usize
    }

    /// Each row's block, numbered from 0 without gaps, or [`LEFT_OUT`](Self::LEFT_OUT).
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The rows of each block, in ascending order.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.count()];
        for (row, &label) in self.labels.iter().enumerate() {
            members.get_mut(label as usize).into_iter().for_each(|block| block.push(row));
        }
        members
    }

    /// The rows that are in no block, which only a caliper can cause.
    pub fn left_out(&self) -> Vec<usize> {
        (0..self.labels.len()).filter(|&row| self.labels[row] == Self::LEFT_OUT).collect()
    }

    /// The largest distance between two units of one block.
    pub fn largest_distance(&self) -> f64 {
        self.tally.largest
    }

    /// The mean distance over all pairs of units that share a block.
    pub fn mean_distance(&self) -> f64 {
        self.tally.total / self.tally.pairs as f64
    }

    /// A distance that the largest within-block distance of every valid blocking reaches.
    pub fn lower_bound(&self) -> f64 {
        self.lower_bound
    }

    /// The proof of the [`lower_bound`](Self::lower_bound).
    pub fn witness(&self) -> &Witness {
        &self.witness
    }
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, left_out) = (self.labels.len(), self.left_out().len());
        write!(f, "{} rows in {} blocks", rows - left_out, self.count())?;
        if left_out > 0 {
            write!(f, ", and {left_out} left out by the caliper")?;
        }
        let (mean, largest, bound) =
            (self.mean_distance(), self.largest_distance(), self.lower_bound);
        let decimals = ceteris_core::decimals_for(mean);
        write!(
            f,
            "\nwithin-block distance: mean {mean:.decimals$}, largest {largest:.decimals$} \
             (no blocking has a largest below {bound:.decimals$})"
        )
    }
}
