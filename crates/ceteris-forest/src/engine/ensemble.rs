//! Growing many trees, and averaging their leaves.

use std::ops::Range;

use ceteris_core::{Context, Error, Groups, Result, Task, check};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bagging::{self, Bag, Draw, Honesty};
use super::binning::{Binned, Binning};
use super::grower::{Grower, Growth};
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
pub struct Crop<const N: usize> {
    pub members: Vec<Member<N>>,
    pub bags: Vec<Bag>,
    pub credit: Credit,
}

impl Nursery<'_> {
    /// Grows the trees of these bags. A tree depends on its number, not on the others grown.
    pub fn grow<R: Rule + Send, const N: usize>(
        &self,
        bags: Range<usize>,
        moments: impl Fn(&Case) -> [f64; N] + Sync,
        task: &Task<'_>,
    ) -> Result<Crop<N>> {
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
                let mut sums = vec![LeafSum::default(); grown.tree.leaves()];
                let Some(filling) = filling else {
                    for (sum, rows) in sums.iter_mut().zip(grown.leaves) {
                        cases[rows].iter().for_each(|case| sum.add(moments(case)));
                    }
                    return Member::new(grown.tree, sums.iter().map(LeafSum::mean).collect());
                };
                let mut leaves = Vec::new();
                for clusters in filling.chunks(1 << 12) {
                    let cases = self.cases_of(clusters);
                    let rows: Vec<_> = cases.iter().map(|case| case.row).collect();
                    leaves.clear();
                    grown.tree.route(self.binned, &rows, &mut leaves);
                    cases
                        .iter()
                        .zip(&leaves)
                        .for_each(|(c, &leaf)| sums[leaf as usize].add(moments(c)));
                }
                let (tree, kept) = grown.tree.pruned(|leaf| sums[leaf].rows > 0.0);
                Member::new(tree, kept.into_iter().map(|leaf| sums[leaf].mean()).collect())
            };
            let members: Vec<_> = draws.into_iter().map(one_tree).collect();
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

#[derive(Clone, Copy)]
struct LeafSum<const N: usize> {
    moments: [f64; N],
    rows: f64,
}

impl<const N: usize> Default for LeafSum<N> {
    fn default() -> Self {
        Self { moments: [0.0; N], rows: 0.0 }
    }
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

/// The trees that predict each row: all of them, or those whose bag lacks the row's cluster.
#[derive(Clone, Copy)]
pub struct Jury<'a, const N: usize> {
    pub members: &'a [Member<N>],
    pub binned: &'a Binned,
    pub out_of_bag: Option<(&'a [Bag], &'a Groups)>,
}

impl<const N: usize> Jury<'_, N> {
    /// Lists the rows of `block` that the tree with this number predicts.
    pub fn rows_for(&self, tree: usize, block: Range<usize>, rows: &mut Vec<u32>) {
        let all = block.start as u32..block.end as u32;
        let Some((bags, clusters)) = self.out_of_bag else {
            if tree == 0 {
                *rows = all.collect();
            }
            return;
        };
        let bag_size = self.members.len() / bags.len();
        if tree.is_multiple_of(bag_size) {
            let (bag, mut count) = (&bags[tree / bag_size], 0);
            rows.resize(block.len(), 0);
            for (row, &cluster) in all.zip(&clusters.ids()[block]) {
                rows[count] = row;
                count += usize::from(!bag.contains(cluster));
            }
            rows.truncate(count);
        }
    }

    /// Adds each tree's leaf to the sums of a block of rows, and shows `visit` the leaves.
    /// Trees are taken in order, so a row's sum does not depend on its block.
    pub fn add_block(
        &self,
        block: Range<usize>,
        sums: &mut [[f64; N]],
        mut visit: impl FnMut(&[u32]),
    ) {
        let (mut rows, mut leaves) = (Vec::new(), Vec::new());
        for (index, member) in self.members.iter().enumerate() {
            self.rows_for(index, block.clone(), &mut rows);
            leaves.clear();
            member.tree.route(self.binned, &rows, &mut leaves);
            let values = member.leaves();
            for (&row, &leaf) in rows.iter().zip(&leaves) {
                let (sum, value) = (&mut sums[row as usize - block.start], values[leaf as usize]);
                *sum = std::array::from_fn(|i| sum[i] + f64::from(value[i]));
            }
            visit(&leaves);
        }
    }

    /// Adds each tree's leaf to the sums of every row.
    pub fn add_to(&self, sums: &mut [[f64; N]]) {
        in_blocks(sums, 8192, |block, sums| self.add_block(block, sums, |_| ()));
    }
}

/// Calls `fill` in parallel on blocks of at most `most` rows and their part of `output`.
pub fn in_blocks<T: Send>(
    output: &mut [T],
    most: usize,
    fill: impl Fn(Range<usize>, &mut [T]) + Sync,
) {
    let even = output.len().div_ceil(2 * rayon::current_num_threads());
    let size = even.clamp(64, most.max(64));
    let block =
        |(index, part): (usize, &mut [T])| fill(index * size..index * size + part.len(), part);
    output.par_chunks_mut(size).enumerate().with_max_len(1).for_each(block);
}

/// Fails, naming them, if any rows got no prediction.
pub fn require_predictions(values: impl Iterator<Item = f64>) -> Result<()> {
    let mut lacking = values.enumerate().filter(|(_, value)| value.is_nan()).peekable();
    if lacking.peek().is_none() {
        return Ok(());
    }
    Err(Error::TooFew(format!(
        "too few trees can predict rows {} (counting from 0); grow more trees, or bring more \
         rows or clusters",
        check::list(lacking.map(|(row, _)| row))
    )))
}
