//! Adding up the leaves that rows reach.

use std::ops::Range;

use ceteris_core::{Error, Groups, Result, check};
use rayon::prelude::*;

use super::bagging::Bag;
use super::binning::Binned;
use super::ensemble::Member;
use super::tree::Block;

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
        if let ([sum], None) = (&mut *sums, self.out_of_bag) {
            return visit(&self.add_row(block.start, sum));
        }
        let (mut rows, mut leaves) = (Vec::new(), Vec::new());
        let mut columns = Block::new(self.binned, block.clone());
        for (index, member) in self.members.iter().enumerate() {
            self.rows_for(index, block.clone(), &mut rows);
            member.tree.route_in(&mut columns, &rows, &mut leaves);
            let values = member.leaves();
            if rows.len() == block.len() {
                sums.iter_mut()
                    .zip(&leaves)
                    .for_each(|(sum, &leaf)| add(sum, values[leaf as usize]));
            } else {
                for (&row, &leaf) in rows.iter().zip(&leaves) {
                    add(&mut sums[row as usize - block.start], values[leaf as usize]);
                }
            }
            visit(&leaves);
        }
    }

    /// Adds up one row's leaves, and lists them. The trees take their steps in turn, so that the
    /// processor waits for many trees' nodes at once.
    fn add_row(&self, row: usize, sum: &mut [f64; N]) -> Vec<u32> {
        let (codes, mut at) = (self.binned.row(row), vec![0; self.members.len()]);
        let mut moving: Vec<_> = (0..self.members.len()).collect();
        while !moving.is_empty() {
            let mut kept = 0;
            for turn in 0..moving.len() {
                let tree = moving[turn];
                let next = self.members[tree].tree.step(at[tree], codes);
                moving[kept] = tree;
                kept += usize::from(next != std::mem::replace(&mut at[tree], next));
            }
            moving.truncate(kept);
        }
        for (at, member) in at.iter_mut().zip(self.members) {
            *at = member.tree.leaf(*at as usize) as u32;
        }
        for (&leaf, member) in at.iter().zip(self.members) {
            add(sum, member.leaves()[leaf as usize]);
        }
        at
    }

    /// Adds each tree's leaf to the sums of every row.
    pub fn add_to(&self, sums: &mut [[f64; N]]) {
        in_blocks(sums, 8192, |block, sums| self.add_block(block, sums, |_| ()));
    }
}

#[inline(always)]
fn add<const N: usize>(sum: &mut [f64; N], value: [f32; N]) {
    *sum = std::array::from_fn(|i| sum[i] + f64::from(value[i]));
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
    let mut lacking = values.enumerate().filter(|(_, value)| !value.is_finite()).peekable();
    if lacking.peek().is_none() {
        return Ok(());
    }
    Err(Error::TooFew(format!(
        "too few trees can predict rows {} (counting from 0); grow more trees, or bring more \
         rows or clusters",
        check::list(lacking.map(|(row, _)| row))
    )))
}
