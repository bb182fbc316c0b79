//! Taking rows to their leaves.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{Node, Tree};
use crate::engine::binning::Binned;

/// The rows that descend together.
const BATCH: usize = 256;

/// The rows that a sweep holds in vector registers.
const STRIP: usize = 256;

/// A sweep moves rows among the first nodes of a tree, whose numbers fit in a byte.
const CROWN: usize = 256;

impl Tree {
    /// The node that a row with these codes goes to next. From a leaf that is the leaf itself.
    #[inline]
    pub fn step(&self, node: u32, codes: &[u8]) -> u32 {
        let Node { left, lane, cut, is_set } = self.nodes[node as usize];
        let code = codes.get(usize::from(lane)).copied().unwrap_or(0);
        let set = || self.sets[self.slots[node as usize] as usize].contains(code);
        left + u32::from(if is_set { set() } else { code > cut })
    }

    /// Appends to `leaves` the leaf of each of `rows`.
    pub fn route(&self, binned: &Binned, rows: &[u32], leaves: &mut Vec<u32>) {
        let start = leaves.len();
        leaves.resize(start + rows.len(), 0);
        self.finish(binned, rows, &mut leaves[start..], 1);
    }

    /// Lists the leaves of `rows`, which ascend within the block. This is faster than
    /// [`route`](Self::route) if they are much of the block, and many trees use it.
    pub fn route_in(&self, block: &mut Block<'_>, rows: &[u32], leaves: &mut Vec<u32>) {
        leaves.clear();
        if rows.len() < 32 {
            return self.route(block.binned, rows, leaves);
        }
        let swept = block.sweep(self);
        // A sweep of the whole tree ends at leaves, which are numbered on the way out.
        let mut numbers: [u32; CROWN] = std::array::from_fn(|node| node as u32);
        if swept == self.nodes.len() {
            numbers[..swept].copy_from_slice(&self.slots);
        }
        let number = |&node: &u8| numbers[usize::from(node)];
        if rows.len() == block.rows.len() {
            leaves.extend(block.at[..rows.len()].iter().map(number));
        } else {
            let at = |&row: &u32| &block.at[row as usize - block.rows.start];
            leaves.extend(rows.iter().map(at).map(number));
        }
        if swept < self.nodes.len() {
            self.finish(block.binned, rows, leaves, swept);
        }
    }

    /// Replaces the node that each row is `at` by its leaf, after a sweep over `swept` nodes.
    fn finish(&self, binned: &Binned, rows: &[u32], at: &mut [u32], swept: usize) {
        if self.nodes.len() == 1 {
            return;
        }
        let last = |items: &[u32]| items.iter().fold(0, |last, &item| last.max(item)) as usize;
        assert!(self.lanes <= binned.stride() && last(at) < self.nodes.len());
        assert!(rows.is_empty() || last(rows) < binned.rows());
        // Few rows arrive sooner than they would in a balanced tree.
        let steps = (self.nodes.len() / swept).ilog2().max(1);
        for (rows, at) in rows.chunks(BATCH).zip(at.chunks_mut(BATCH)) {
            // SAFETY: the lanes, the nodes and the rows were just checked.
            unsafe {
                if self.sets.is_empty() {
                    self.descend::<false>(binned, rows, at, steps);
                } else {
                    self.descend::<true>(binned, rows, at, steps);
                }
            }
            at.iter_mut().for_each(|node| *node = self.slots[*node as usize]);
        }
    }

    /// Takes at most [`BATCH`] rows from the nodes that they are `at` to those where they end up.
    ///
    /// The rows step in turn, and every few steps those that have arrived drop out. No branch or
    /// address of a store waits on a step, so the processor overlaps many rows' loads.
    ///
    /// # Safety
    /// The tree must have these nodes, and `binned` these rows and the tree's lanes.
    #[inline(never)]
    unsafe fn descend<const SETS: bool>(
        &self,
        binned: &Binned,
        rows: &[u32],
        at: &mut [u32],
        mut steps: u32,
    ) {
        let (codes, stride) = (binned.codes(), binned.stride());
        let (mut offsets, mut nodes, mut positions) = ([0; BATCH], [0_u32; BATCH], [0_u8; BATCH]);
        for (position, &row) in rows.iter().enumerate().take(BATCH) {
            (offsets[position], positions[position]) = (row as usize * stride, position as u8);
        }
        let mut count = rows.len();
        nodes[..count].copy_from_slice(at);
        while count > 0 {
            for _ in 0..steps {
                for (index, &offset) in nodes[..count].iter_mut().zip(&offsets) {
                    // SAFETY: nodes and their children are in range by construction. Every
                    // offset is a row's, and the caller vouches for the rest.
                    unsafe {
                        let node = self.nodes.get_unchecked(*index as usize);
                        let code =
                            *codes.get_unchecked(offset..).get_unchecked(usize::from(node.lane));
                        let mut right = code > node.cut;
                        if SETS {
                            let slot =
                                self.slots.get_unchecked(*index as usize) * u32::from(node.is_set);
                            right |=
                                node.is_set & self.sets.get_unchecked(slot as usize).contains(code);
                        }
                        *index = node.left + u32::from(right);
                    }
                }
            }
            let mut kept = 0;
            for turn in 0..count.min(BATCH) {
                let (offset, node, position) = (offsets[turn], nodes[turn], positions[turn]);
                at[usize::from(position)] = node;
                let place = kept % BATCH;
                (offsets[place], nodes[place], positions[place]) = (offset, node, position);
                kept += usize::from(self.nodes[node as usize].left != node);
            }
            (count, steps) = (kept, 4);
        }
    }
}

/// Consecutive rows, with the codes of each lane that has been asked for laid side by side.
pub struct Block<'a> {
    binned: &'a Binned,
    rows: Range<usize>,
    codes: Vec<[u8; STRIP]>,
    /// Where each lane's strips begin in `codes`.
    starts: Vec<Option<usize>>,
    /// The node at which the last sweep left each row.
    at: Vec<u8>,
    passes: Vec<Pass>,
}

/// One split of a sweep.
struct Pass {
    start: usize,
    node: u8,
    left: u8,
    cut: u8,
}

impl<'a> Block<'a> {
    pub fn new(binned: &'a Binned, rows: Range<usize>) -> Self {
        let (at, starts) =
            (vec![0; rows.len().next_multiple_of(STRIP)], vec![None; binned.stride()]);
        Self { binned, rows, codes: Vec::new(), starts, at, passes: Vec::new() }
    }

    fn start_of(&mut self, lane: usize) -> usize {
        *self.starts[lane].get_or_insert_with(|| {
            let start = self.codes.len();
            // An odd number of strips keeps the lanes out of each other's lines of the cache.
            self.codes.resize(start + ((self.at.len() / STRIP) | 1), [0; STRIP]);
            let cells = self.codes[start..].as_flattened_mut().iter_mut();
            cells.zip(self.rows.clone()).for_each(|(cell, row)| *cell = self.binned.row(row)[lane]);
            start
        })
    }

    /// Takes every row down the tree's crown, as far as a split on a set, and counts the nodes
    /// that it covers.
    ///
    /// Each split looks at all rows and moves those that have reached it. That is more comparisons
    /// than walking the tree, but a vector instruction makes dozens.
    fn sweep(&mut self, tree: &Tree) -> usize {
        self.passes.clear();
        for (node, &Node { left, lane, cut, is_set }) in tree.nodes.iter().enumerate().take(CROWN) {
            if (node + 1..CROWN - 1).contains(&(left as usize)) && !is_set {
                let start = self.start_of(lane.into());
                self.passes.push(Pass { start, node: node as u8, left: left as u8, cut });
            }
        }
        for (strip, at) in self.at.as_chunks_mut().0.iter_mut().enumerate() {
            dispatch!(Level::new(), simd => sweep_strip(simd, &self.passes, &self.codes, strip, at));
        }
        2 * self.passes.len() + 1
    }
}

#[inline(always)]
fn sweep_strip<S: Simd>(
    simd: S,
    passes: &[Pass],
    codes: &[[u8; STRIP]],
    strip: usize,
    nodes: &mut [u8; STRIP],
) {
    let mut ats = [u8x64::splat(simd, 0); STRIP / 64];
    for &Pass { start, node, left, cut } in passes {
        let [left, right] = [u8x64::splat(simd, left), u8x64::splat(simd, left + 1)];
        for (at, &codes) in ats.iter_mut().zip(codes[start + strip].as_chunks().0) {
            let child = u8x64::load_array(simd, codes).simd_gt(cut).select(right, left);
            *at = at.simd_eq(node).select(child, *at);
        }
    }
    ats.iter().zip(nodes.as_chunks_mut::<64>().0).for_each(|(at, nodes)| at.store_slice(nodes));
}
