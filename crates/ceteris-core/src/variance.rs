//! The sampling covariance of estimates, from their influence values and the study's design.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use crate::study::SMALL_BLOCK;
use crate::{Error, Groups, Result, Study, check};

/// The sampling covariance of several estimates.
#[derive(Clone, Debug)]
pub struct Covariance {
    /// The covariance matrix.
    pub matrix: Array2<f64>,
    /// The Welch–Satterthwaite degrees of freedom of each variance.
    pub degrees_of_freedom: Array1<f64>,
}

/// A sum of outer products of independent terms, and the degrees of freedom behind it.
#[derive(Clone)]
struct Component {
    sum: Array2<f64>,
    degrees_of_freedom: f64,
}

impl Component {
    fn new(width: usize) -> Self {
        Self { sum: Array2::zeros((width, width)), degrees_of_freedom: 0.0 }
    }

    fn add(&mut self, terms: ArrayView2<'_, f64>, factor: f64, degrees_of_freedom: f64) {
        ndarray::linalg::general_mat_mul(factor, &terms.t(), &terms, 1.0, &mut self.sum);
        self.degrees_of_freedom += degrees_of_freedom;
    }
}

impl Covariance {
    /// The cluster-robust covariance of estimates whose errors are, to first order, the column
    /// sums of `influence`, which has a row for each row of data.
    pub fn clustered(influence: ArrayView2<'_, f64>, clusters: &Groups) -> Result<Self> {
        check::length("influence", influence.nrows(), clusters.rows())?;
        let totals = centered_totals(influence, clusters)?;
        let (mut all, count) = (Component::new(totals.ncols()), totals.nrows() as f64);
        all.add(totals.view(), count / (count - 1.0), count - 1.0);
        Self::from_components(&[all])
    }

    fn from_components(components: &[Component]) -> Result<Self> {
        let mut matrix = Array2::zeros(components[0].sum.dim());
        components.iter().for_each(|component| matrix += &component.sum);
        if matrix.iter().any(|value: &f64| !value.is_finite()) {
            return Err(Error::Numerical("the variance is too large to represent".into()));
        }
        let used = || components.iter().filter(|component| component.degrees_of_freedom > 0.0);
        let degrees_of_freedom = Array1::from_shape_fn(matrix.nrows(), |j| {
            let share = |part: &Component| part.sum[[j, j]] / matrix[[j, j]];
            if matrix[[j, j]] > 0.0 {
                1.0 / used().map(|c| share(c).powi(2) / c.degrees_of_freedom).sum::<f64>()
            } else {
                used().map(|component| component.degrees_of_freedom).sum()
            }
        });
        Ok(Self { matrix, degrees_of_freedom })
    }
}

/// Each cluster's total, less the mean total.
fn centered_totals(influence: ArrayView2<'_, f64>, clusters: &Groups) -> Result<Array2<f64>> {
    if clusters.count() < 2 {
        return Err(Error::TooFew("a standard error needs at least two clusters".into()));
    }
    let mut totals = Array2::zeros((clusters.count(), influence.ncols()));
    for (values, &cluster) in influence.outer_iter().zip(clusters.ids()) {
        totals.row_mut(cluster as usize).scaled_add(1.0, &values);
    }
    let mean = totals.sum_axis(Axis(0)) / clusters.count() as f64;
    Ok(totals - mean)
}

impl Study {
    /// The covariance of estimates whose errors are, to first order, the column sums of
    /// `influence`, which has a row for each row of the study.
    ///
    /// Rows are summed within clusters. Where a design fixed the number of clusters in each arm
    /// of a block, differences between the arms' means add no variance and are left out. A small
    /// block that cannot be taken apart in this way counts as one cluster, which is conservative.
    pub fn covariance(&self, influence: ArrayView2<'_, f64>) -> Result<Covariance> {
        check::length("influence", influence.nrows(), self.rows())?;
        let totals = centered_totals(influence, &self.clusters)?;
        let (arms, width) = (self.arms.count(), totals.ncols());
        let arm_of = self.cluster_arms()?;

        // One component for each arm, then one for clusters and blocks that mix arms.
        let mut components = vec![Component::new(width); arms + 1];
        let mut loose = vec![Vec::new(); arms + 1];
        let (mut whole_blocks, mut block_means) = (Vec::new(), Vec::new());
        let blocks = self.cluster_blocks();
        let one_block = || Groups::new(std::iter::repeat_n((), totals.nrows()));
        let many_blocks = blocks.as_ref().is_some_and(|blocks| blocks.count() > 1);
        for block in blocks.unwrap_or_else(one_block).iter() {
            let mut cells = vec![Vec::new(); arms + 1];
            block.iter().for_each(|&c| cells[arm_of[c as usize]].push(c as usize));
            let size = block.len() as f64;
            let total = || {
                block
                    .iter()
                    .fold(Array1::<f64>::zeros(width), |sum, &c| sum + totals.row(c as usize))
            };
            if self.has_fixed_counts(&cells) {
                // The block's mean carries a 1/size part of the variance within its arms.
                let overlap = if many_blocks { 1.0 - 1.0 / size } else { 1.0 };
                for (cell, component) in cells[..arms].iter().zip(&mut components) {
                    let (terms, count) = (totals.select(Axis(0), cell), cell.len() as f64);
                    let deviations = &terms - terms.sum_axis(Axis(0)) / count;
                    component.add(deviations.view(), overlap * count / (count - 1.0), count - 1.0);
                }
                block_means.extend(total() / size.sqrt());
            } else if many_blocks && block.len() < SMALL_BLOCK {
                whole_blocks.extend(total());
            } else {
                loose.iter_mut().zip(cells).for_each(|(all, cell)| all.extend(cell));
            }
        }

        let stacked = |values: Vec<f64>| {
            Array2::from_shape_vec((values.len() / width.max(1), width), values)
                .map_err(Error::other)
        };
        let mut independent: Vec<_> = loose.iter().map(|c| totals.select(Axis(0), c)).collect();
        independent[arms].append(Axis(0), stacked(whole_blocks)?.view()).map_err(Error::other)?;
        for (terms, component) in independent.iter().zip(&mut components) {
            let count = terms.nrows() as f64;
            if count > 0.0 {
                let left = (count - 1.0).max(1.0);
                component.add(terms.view(), count / left, left);
            }
        }
        if many_blocks {
            let (means, mut between) = (stacked(block_means)?, Component::new(width));
            between.add(means.view(), 1.0, means.nrows() as f64);
            components.push(between);
        }
        Covariance::from_components(&components)
    }

    /// Each cluster's arm, or the number of arms for a cluster that mixes them.
    fn cluster_arms(&self) -> Result<Vec<usize>> {
        let arms = self.arms.count();
        let (mut last_seen, mut reach) = (vec![usize::MAX; arms], vec![0; arms]);
        let mut arm_of = Vec::with_capacity(self.clusters.count());
        for (cluster, members) in self.clusters.iter().enumerate() {
            let mut distinct = 0;
            for &row in members.iter().filter(|&&row| self.weight(row as usize) > 0.0) {
                let arm = usize::from(self.assignment[row as usize]);
                if std::mem::replace(&mut last_seen[arm], cluster) != cluster {
                    reach[arm] += 1;
                    distinct += 1;
                }
            }
            let first = usize::from(self.assignment[members[0] as usize]);
            arm_of.push(if distinct > 1 { arms } else { first });
        }
        match reach.iter().position(|&clusters| clusters < 2) {
            Some(arm) => Err(Error::TooFew(format!(
                "arm `{}` has a single row or cluster, and a standard error needs two",
                self.arms.labels()[arm]
            ))),
            None => Ok(arm_of),
        }
    }

    /// The blocks as a partition of the clusters, if every cluster lies in one block.
    pub(crate) fn cluster_blocks(&self) -> Option<Groups> {
        let blocks = self.blocks.as_ref()?;
        let firsts: Vec<_> = self.clusters.iter().map(|members| members[0] as usize).collect();
        let nested = self.clusters.first_mixed(|row| blocks.ids()[row]).is_none();
        nested.then(|| blocks.subset(&firsts))
    }

    /// Whether a block, given as its clusters by arm, has the counts that its probabilities imply.
    fn has_fixed_counts(&self, cells: &[Vec<usize>]) -> bool {
        let (Some(design), Some(probabilities)) = (&self.randomization, self.probabilities())
        else {
            return false;
        };
        let (cells, mixed) = cells.split_at(self.arms.count());
        let assigned_whole = design.whole_clusters || self.clusters.are_singletons();
        if !assigned_whole || !mixed[0].is_empty() || cells.iter().any(|cell| cell.len() < 2) {
            return false;
        }
        let of = |cluster: usize| -> ArrayView1<'_, f64> {
            probabilities.row(self.clusters.members(cluster)[0] as usize)
        };
        let (shared, size) = (of(cells[0][0]), cells.iter().map(Vec::len).sum::<usize>());
        // Rounding a count to a whole number matters only in a small block.
        let tolerance = if size < SMALL_BLOCK { 1e-6 } else { 1.0 };
        let equal = design.probabilities.nrows() == 1
            || cells.iter().flatten().all(|&cluster| of(cluster) == shared);
        let implied = |(cell, p): (&Vec<usize>, &f64)| (cell.len() as f64 - p * size as f64).abs();
        equal && cells.iter().zip(shared).all(|arm| implied(arm) < tolerance)
    }
}
