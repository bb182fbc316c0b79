//! The weights that a forest gives to the rows it was fitted on.

use std::sync::Arc;

use ceteris_core::{Error, Result, Rows, validated};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Binning;
use crate::engine::ensemble::{Nursery, Roster};
use crate::engine::jury::in_blocks;
use crate::engine::rule::Rule;

/// A forest that remembers which rows fill each leaf, and so which rows a query resembles.
///
/// A row's weight is its share of the query's leaf, averaged over the trees, times its sampling
/// weight. A regression forest's prediction is the mean of the target under these weights.
///
/// ```
/// use ceteris_core::{Context, Sample};
/// use ceteris_forest::Forest;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((400, 1), |(row, _)| row as f64);
/// let sample = Sample::new(&x, x.column(0))?;
/// let neighborhoods = Forest::default().neighborhoods(&sample, &Context::new(7))?;
/// let neighbors = &neighborhoods.weights(array![[100.0]])?[0];
/// let center: f64 = neighbors.iter().map(|&(row, weight)| weight * row as f64).sum();
/// assert!((center - 100.0).abs() < 5.0);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Neighborhoods {
    binning: Arc<Binning>,
    /// Each fitted row's sampling weight.
    weights: Vec<f32>,
    rosters: Vec<Roster>,
}

validated!(Neighborhoods, |own| own
    .weights
    .iter()
    .all(|weight| (0.0..f32::INFINITY).contains(weight))
    && own.rosters.iter().all(|roster| roster.fits(&own.binning, own.weights.len())));

impl Neighborhoods {
    pub(crate) fn grow<R: Rule + Send>(nursery: &Nursery<'_>, trees: usize) -> Result<Self> {
        let bags = trees.div_ceil(nursery.bag_size);
        let task = nursery.context.task("trees", bags * nursery.bag_size);
        let crop = nursery.grow::<R, _>(0..bags, &task, |sapling| Ok(sapling.roster()))?;
        Ok(Self {
            binning: Arc::clone(nursery.binned.binning()),
            weights: nursery.cases.par_iter().map(|case| case.weight).collect(),
            rosters: crop.members,
        })
    }

    /// The number of rows that the forest was fitted on.
    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// For each query, the fitted rows that share a leaf with it, in ascending order, each with
    /// its weight. The weights add up to 1.
    pub fn weights(&self, queries: impl Rows) -> Result<Vec<Vec<(usize, f64)>>> {
        self.map(queries, |neighbors| {
            neighbors.sort_unstable_by_key(|&(row, _)| row);
            neighbors.to_vec()
        })
    }

    /// Shows `summarize` each query's rows and weights, of which there is at least one.
    pub(crate) fn map<T: Send>(
        &self,
        queries: impl Rows,
        summarize: impl Fn(&mut [(usize, f64)]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let binned = self.binning.apply(queries)?;
        let mut output: Vec<_> = (0..binned.rows()).map(|_| None).collect();
        in_blocks(&mut output, (1 << 21) / self.rosters.len().max(1), |block, output| {
            let (queries, mut leaves) = (Vec::from_iter(block.map(|row| row as u32)), Vec::new());
            self.rosters
                .iter()
                .for_each(|roster| roster.tree.route(&binned, &queries, &mut leaves));
            let (mut shares, mut seen) = (vec![0.0; self.rows()], Vec::new());
            for (query, output) in output.iter_mut().enumerate() {
                seen.clear();
                for (roster, leaves) in self.rosters.iter().zip(leaves.chunks(queries.len())) {
                    let rows = roster.rows_in(leaves[query] as usize);
                    for row in rows.iter().map(|&row| row as usize) {
                        if shares[row] == 0.0 {
                            seen.push((row, f64::from(self.weights[row])));
                        }
                        shares[row] += (rows.len() as f64).recip();
                    }
                }
                seen.iter_mut()
                    .for_each(|(row, weight)| *weight *= std::mem::take(&mut shares[*row]));
                let total: f64 = seen.iter().map(|(_, weight)| weight).sum();
                seen.iter_mut().for_each(|(_, weight)| *weight /= total);
                *output = (total > 0.0).then(|| summarize(&mut seen));
            }
        });
        let empty =
            || Error::TooFew("no tree holds a row of positive weight; grow more trees".into());
        output.into_iter().map(|summary| summary.ok_or_else(empty)).collect()
    }
}
