//! Kept draws of a sum of trees, and their summaries.

use ceteris_core::{Result, check};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::engine::ensemble::Member;
use crate::engine::jury::{Jury, in_blocks};
use crate::{Binned, Binning};

/// One state of a sum of trees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    intercept: f64,
    members: Vec<Member<1>>,
}

impl Draw {
    /// Trees without a split join the intercept.
    pub fn new(intercept: f64, trees: impl Iterator<Item = Member<1>>) -> Self {
        let (flat, members): (Vec<_>, _) = trees.partition(|member| member.tree.leaves() == 1);
        let flat: f64 = flat.iter().map(|member| f64::from(member.leaves()[0][0])).sum();
        Self { intercept: intercept + flat, members }
    }
}

/// Draws of a function of the covariates. There is at least one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posterior(Vec<Draw>);

/// The posterior mean at each of some rows, with an equal-tailed credible interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Credible {
    /// The posterior means.
    pub mean: Array1<f64>,
    /// The intervals' lower ends.
    pub lower: Array1<f64>,
    /// The intervals' upper ends.
    pub upper: Array1<f64>,
}

impl Posterior {
    pub fn new(draws: Vec<Draw>) -> Self {
        Self(draws)
    }

    pub fn is_valid(&self, binning: &Binning) -> bool {
        let is_valid = |draw: &Draw| {
            draw.intercept.is_finite() && draw.members.iter().all(|member| member.fits(binning))
        };
        !self.0.is_empty() && self.0.iter().all(is_valid)
    }

    /// Shows `summarize` each row's draws, after `link`. Only a block of rows is held at a time.
    fn each_row<T: Send>(
        &self,
        binned: &Binned,
        link: impl Fn(f64) -> f64 + Sync,
        output: &mut [T],
        summarize: impl Fn(&mut [f64], &mut T) + Sync,
    ) {
        let count = self.0.len();
        in_blocks(output, ((1 << 19) / count).min(1024), |block, output| {
            let (mut values, mut sums) = (vec![0.0; block.len() * count], vec![[0.0]; block.len()]);
            for (index, Draw { intercept, members }) in self.0.iter().enumerate() {
                sums.fill([*intercept]);
                let jury = Jury { members, binned, out_of_bag: None };
                jury.add_block(block.clone(), &mut sums, |_| ());
                for (row, [sum]) in values.chunks_exact_mut(count).zip(&sums) {
                    row[index] = link(*sum);
                }
            }
            values.chunks_exact_mut(count).zip(output).for_each(|(row, own)| summarize(row, own));
        });
    }

    pub fn means(&self, binned: &Binned, link: impl Fn(f64) -> f64 + Sync) -> Array1<f64> {
        let mut means = vec![0.0; binned.rows()];
        self.each_row(binned, link, &mut means, |draws, own| *own = mean(draws));
        means.into()
    }

    /// A row for each row, and a column for each draw.
    pub fn draws(&self, binned: &Binned, link: impl Fn(f64) -> f64 + Sync) -> Array2<f64> {
        let mut all = Array2::zeros((binned.rows(), self.0.len()));
        let mut rows: Vec<_> = all.rows_mut().into_iter().collect();
        self.each_row(binned, link, &mut rows, |draws, row| row.assign(&ndarray::aview1(draws)));
        all
    }

    pub fn credible(
        &self,
        binned: &Binned,
        link: impl Fn(f64) -> f64 + Sync,
        level: f64,
    ) -> Result<Credible> {
        check::fraction("level", level)?;
        let mut rows = vec![[0.0; 3]; binned.rows()];
        // Of `n` draws, the `k`th smallest has on average `k / (n + 1)` of the posterior below it.
        let outside = (((self.0.len() + 1) as f64 * (1.0 - level) / 2.0) as usize).max(1) - 1;
        self.each_row(binned, link, &mut rows, |draws, row| {
            let mean = mean(draws);
            let [lower, upper] = [outside, draws.len() - 1 - outside]
                .map(|rank| *draws.select_nth_unstable_by(rank, f64::total_cmp).1);
            *row = [mean, lower, upper];
        });
        let [mean, lower, upper] = [0, 1, 2].map(|i| rows.iter().map(|row| row[i]).collect());
        Ok(Credible { mean, lower, upper })
    }
}

/// The mean, which is exact for a constant.
fn mean(draws: &[f64]) -> f64 {
    draws[0] + draws.iter().map(|draw| draw - draws[0]).sum::<f64>() / draws.len() as f64
}
