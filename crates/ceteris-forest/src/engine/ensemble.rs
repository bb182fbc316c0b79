//! Growing many trees, and filling their leaves.

use std::ops::Range;

use ceteris_core::{Context, Groups, Result, Task};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bagging::{self, Bag, Draw, Honesty};
use super::binning::{Binned, Binning};
use super::grower::{Grower, Grown, Growth};
use super::rule::{Case, Rule};
use super::tree::Tree;
use crate::importance::Credit;

/// The most trees in a forest.
pub const MAX_TREES: usize = 100_000;

/// A tree with `N` numbers in each leaf: the means, over the leaf's rows, of some moments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member<const N: usize> {
    pub tree: Tree,
    values: Vec<f32>,
}

impl<const N: usize> Member<N> {
    pub fn new(tree: Tree, leaves: Vec<[f32; N]>) -> Self {
        Self { tree, values: leaves.into_flattened() }
    }

    #[inline]
    pub fn leaves(&self) -> &[[f32; N]] {
        self.values.as_chunks().0
    }

    /// Whether it can predict rows with these bins.
    pub fn fits(&self, binning: &Binning) -> bool {
        self.tree.fits(binning.lanes().len())
            && self.values.len() == N * self.tree.leaves()
            && self.values.iter().all(|value| value.is_finite())
    }
}

/// Everything that the trees of one forest are grown from.
pub struct Nursery<'a> {
    pub binned: &'a Binned,
    /// One for each row. Rows of zero weight take no part.
    pub cases: &'a [Case],
    pub clusters: &'a Groups,
    pub growth: Growth,
    pub honesty: Honesty,
    pub sample_fraction: f64,
    /// The number of trees that share each sample.
    pub bag_size: usize,
    pub context: &'a Context,
}

/// Grown trees, with what out-of-bag prediction and variable importance need.
pub struct Crop<T> {
    pub members: Vec<T>,
    pub bags: Vec<Bag>,
    pub credit: Credit,
}

/// A tree whose leaves are still to be filled.
pub struct Sapling<'a> {
    nursery: &'a Nursery<'a>,
    grown: Grown,
    filling: Filling,
}

enum Filling {
    /// The cases that chose the splits, sorted by leaf.
    Same(Vec<Case>),
    /// Clusters that the tree has not seen.
    Fresh(Vec<u32>),
}

impl Sapling<'_> {
    /// Shows `visit` each case that fills the leaves, with its leaf.
    #[inline]
    fn each_case(&self, mut visit: impl FnMut(&Case, usize)) {
        match &self.filling {
            Filling::Same(cases) => {
                for (leaf, rows) in self.grown.leaves.iter().enumerate() {
                    cases[rows.clone()].iter().for_each(|case| visit(case, leaf));
                }
            }
            Filling::Fresh(clusters) => {
                let mut leaves = Vec::new();
                for clusters in clusters.chunks(1 << 12) {
                    let cases = self.nursery.cases_of(clusters);
                    let rows: Vec<_> = cases.iter().map(|case| case.row).collect();
                    leaves.clear();
                    self.grown.tree.route(self.nursery.binned, &rows, &mut leaves);
                    cases.iter().zip(&leaves).for_each(|(case, &leaf)| visit(case, leaf as usize));
                }
            }
        }
    }

    /// The tree less its empty leaves, and what `of_leaf` gives for those that remain.
    fn pruned<T>(
        self,
        is_filled: impl Fn(usize) -> bool,
        of_leaf: impl FnMut(usize) -> T,
    ) -> (Tree, Vec<T>) {
        if let Filling::Same(_) = self.filling {
            return (self.grown.tree, (0..self.grown.leaves.len()).map(of_leaf).collect());
        }
        let (tree, kept) = self.grown.tree.pruned(is_filled);
        (tree, kept.into_iter().map(of_leaf).collect())
    }

    /// The tree, with the sums of `moments` in each leaf.
    pub fn sums<const N: usize>(
        self,
        moments: impl Fn(&Case) -> [f64; N],
    ) -> (Tree, Vec<LeafSum<N>>) {
        let mut sums = vec![LeafSum { moments: [0.0; N], rows: 0.0 }; self.grown.tree.leaves()];
        self.each_case(|case, leaf| sums[leaf].add(moments(case)));
        self.pruned(|leaf| sums[leaf].rows > 0.0, |leaf| sums[leaf])
    }

    /// The tree, with the means of `moments` in each leaf.
    pub fn means<const N: usize>(self, moments: impl Fn(&Case) -> [f64; N]) -> Member<N> {
        let (tree, sums) = self.sums(moments);
        Member::new(tree, sums.iter().map(LeafSum::mean).collect())
    }

    /// The tree, with the rows in each leaf.
    pub fn roster(self) -> Roster {
        let mut lists = vec![Vec::new(); self.grown.tree.leaves()];
        self.each_case(|case, leaf| lists[leaf].push(case.row));
        let (tree, lists) = self.pruned(|leaf| !lists[leaf].is_empty(), |leaf| &lists[leaf][..]);
        let mut starts = vec![0];
        (0..lists.len()).for_each(|leaf| starts.push(starts[leaf] + lists[leaf].len()));
        Roster { tree, starts, rows: lists.concat() }
    }
}

/// A tree with the rows that fill each leaf. A row that was drawn twice is listed twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub tree: Tree,
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Roster {
    pub fn rows_in(&self, leaf: usize) -> &[u32] {
        &self.rows[self.starts[leaf]..self.starts[leaf + 1]]
    }

    /// Whether it suits these bins, and names only the first `rows` rows.
    pub fn fits(&self, binning: &Binning, rows: usize) -> bool {
        self.tree.fits(binning.lanes().len())
            && self.starts.len() == self.tree.leaves() + 1
            && self.starts.is_sorted()
            && self.starts.last() == Some(&self.rows.len())
            && self.rows.iter().all(|&row| (row as usize) < rows)
    }
}

impl Nursery<'_> {
    /// Grows the trees of these bags, and has `fill` finish each. A tree depends on its number,
    /// not on the others grown.
    pub fn grow<R: Rule + Send, T: Send>(
        &self,
        bags: Range<usize>,
        task: &Task<'_>,
        fill: impl Fn(Sapling<'_>) -> Result<T> + Sync,
    ) -> Result<Crop<T>> {
        let one_bag = |grower: &mut Grower<'_, R>, index| {
            let generator = &mut self.context.generator("bag", index);
            let (clusters, mut credit) =
                (self.clusters.count(), Credit::new(self.binned.binning()));
            let (bag, draws) = bagging::draw(
                clusters,
                self.honesty,
                self.sample_fraction,
                self.bag_size,
                generator,
            );
            let one_tree = |Draw { splitting, filling }| {
                let mut cases = self.cases_of(&splitting);
                let grown = grower.grow(&mut cases, generator);
                credit.record(self.binned.binning(), &grown.gains);
                let filling = filling.map_or(Filling::Same(cases), Filling::Fresh);
                fill(Sapling { nursery: self, grown, filling })
            };
            let members: Vec<_> = draws.into_iter().map(one_tree).collect::<Result<_>>()?;
            task.advance(self.bag_size).map(|()| (members, bag, credit))
        };
        let new_grower = || Grower::new(self.binned, &self.growth);
        let grown: Vec<_> = bags
            .into_par_iter()
            .with_max_len(4)
            .map_init(new_grower, one_bag)
            .collect::<Result<_>>()?;
        let credit = Credit::new(self.binned.binning());
        let mut crop = Crop { members: Vec::new(), bags: Vec::new(), credit };
        for (members, bag, credit) in grown {
            crop.members.extend(members);
            crop.bags.push(bag);
            crop.credit.absorb(&credit);
        }
        Ok(crop)
    }

    fn cases_of(&self, clusters: &[u32]) -> Vec<Case> {
        let case = |&row: &u32| self.cases[row as usize];
        let mut cases: Vec<_> = if self.clusters.are_singletons() {
            clusters.iter().map(case).collect()
        } else {
            clusters.iter().flat_map(|&c| self.clusters.members(c as usize)).map(case).collect()
        };
        cases.retain(|case| case.weight > 0.0);
        cases
    }
}

/// Sums over the rows of a leaf.
#[derive(Clone, Copy)]
pub struct LeafSum<const N: usize> {
    pub moments: [f64; N],
    rows: f64,
}

impl<const N: usize> LeafSum<N> {
    #[inline]
    fn add(&mut self, moments: [f64; N]) {
        (0..N).for_each(|i| self.moments[i] += moments[i]);
        self.rows += 1.0;
    }

    fn mean(&self) -> [f32; N] {
        self.moments.map(|sum| (sum / self.rows.max(1.0)) as f32)
    }
}
