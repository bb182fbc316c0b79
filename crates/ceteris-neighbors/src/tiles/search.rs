//! The one traversal: a batch of queries against the tree, in vector registers.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::{Node, TILE, Tiles};
use crate::Norm;

pub(super) const LANES: usize = 8;

/// Up to [`TILE`] queries, each with the sum of terms below which it wants to hear of a point.
pub(crate) struct Batch {
    /// One array per axis.
    pub(super) coordinates: Vec<[f64; TILE]>,
    pub(super) limits: [f64; TILE],
    pub(super) len: usize,
    /// Nodes still to visit, each with a bit for every query that may need it.
    stack: Vec<(usize, u64)>,
}

impl Batch {
    pub(crate) fn new(dimension: usize) -> Self {
        Self {
            coordinates: vec![[0.0; TILE]; dimension],
            limits: [0.0; TILE],
            len: 0,
            stack: Vec::with_capacity(32),
        }
    }

    pub(crate) fn push(&mut self, point: impl IntoIterator<Item = f64>, limit: f64) {
        for (axis, value) in self.coordinates.iter_mut().zip(point) {
            axis[self.len] = value;
        }
        self.limits[self.len] = limit;
        self.len += 1;
    }
}

/// Is told `(query, position, sum)` of a point below the query's limit, and returns the new limit.
pub(crate) trait Visit: FnMut(usize, u32, f64) -> f64 {}
impl<F: FnMut(usize, u32, f64) -> f64> Visit for F {}

impl Tiles {
    /// Shows `visit` every point below a query's limit, nearer tiles first.
    pub(crate) fn search(&self, batch: &mut Batch, visit: &mut dyn Visit) {
        dispatch!(Level::new(), simd => match self.norm {
            Norm::Euclidean => Kernel::<_, true>(simd).search(self, batch, None, visit),
            Norm::Manhattan => Kernel::<_, false>(simd).search(self, batch, None, visit),
        });
    }

    /// The first position of the tile that a point falls in. Queries sorted by it batch well.
    pub(crate) fn locate(&self, coordinate: impl Fn(usize) -> f64) -> u32 {
        let mut at = 0;
        loop {
            let node = self.nodes[at];
            if node.to_right == 0 {
                return node.start;
            }
            let left = coordinate(node.axis as usize) < node.split;
            at += if left { 1 } else { node.to_right as usize };
        }
    }
}

/// The search for one instruction set and norm. Its methods are inlined into a `dispatch!`.
#[derive(Clone, Copy)]
pub(super) struct Kernel<S, const SQUARED: bool>(pub(super) S);

impl<S: Simd, const SQUARED: bool> Kernel<S, SQUARED> {
    #[inline(always)]
    pub(super) fn term(self, difference: f64x8<S>) -> f64x8<S> {
        if SQUARED { difference * difference } else { difference.abs() }
    }

    #[inline(always)]
    pub(super) fn load(self, values: &[f64], group: usize) -> f64x8<S> {
        f64x8::from_slice(self.0, &values[group * LANES..][..LANES])
    }

    /// Searches every tile but `home`, which holds the queries and which the caller has dealt with.
    #[inline(always)]
    pub(super) fn search(
        self,
        tiles: &Tiles,
        batch: &mut Batch,
        home: Option<usize>,
        visit: &mut (impl Visit + ?Sized),
    ) {
        let dimension = tiles.columns.len();
        let guide = batch.len / 2;
        match home {
            Some(home) => self.surroundings(tiles, batch, home),
            None => batch.stack.push((0, (1 << batch.len) - 1)),
        }
        while let Some((mut at, mut queries)) = batch.stack.pop() {
            loop {
                let node = &tiles.nodes[at];
                // With many axes, the box around two tiles seldom saves testing theirs.
                let telling = dimension < 5 || node.to_right == 0 || node.len() > 2 * TILE;
                if telling {
                    queries =
                        self.near(batch, &tiles.boxes[at * dimension..][..dimension], queries);
                    if queries == 0 {
                        break;
                    }
                }
                if node.to_right == 0 {
                    self.scan(tiles, node, batch, queries, visit);
                    break;
                }
                let (left, right) = (at + 1, at + node.to_right as usize);
                let left_first = batch.coordinates[node.axis as usize][guide] < node.split;
                batch.stack.push((if left_first { right } else { left }, queries));
                at = if left_first { left } else { right };
            }
        }
    }

    /// Stacks the subtrees beside the path to `home`, but for those that one axis puts out of reach.
    #[inline(always)]
    fn surroundings(self, tiles: &Tiles, batch: &mut Batch, home: usize) {
        let limit = batch.limits[..batch.len].iter().fold(0.0, |a, &b| if b > a { b } else { a });
        let (mut at, dimension) = (0, tiles.columns.len());
        while at != home {
            let node = &tiles.nodes[at];
            let (left, right) = (at + 1, at + node.to_right as usize);
            let (towards, beside) = if home < right { (left, right) } else { (right, left) };
            let [own, other] =
                [home, beside].map(|at| tiles.boxes[at * dimension + node.axis as usize]);
            let gap = (other[0] - own[1]).max(own[0] - other[1]).max(0.0);
            let stacked = batch.stack.len() + usize::from(tiles.norm.term(gap) < limit);
            batch.stack.push((beside, (1 << batch.len) - 1));
            batch.stack.truncate(stacked);
            at = towards;
        }
    }

    /// Those of `queries` for which the box lies below the limit.
    #[inline(always)]
    fn near(self, batch: &Batch, bounds: &[[f64; 2]], queries: u64) -> u64 {
        let mut sums = [f64x8::splat(self.0, 0.0); TILE / LANES];
        for (axis, &[low, high]) in batch.coordinates.iter().zip(bounds) {
            for (group, sum) in sums.iter_mut().enumerate() {
                let x = self.load(axis, group);
                *sum += self.term(x - x.max(low).min(high));
            }
        }
        let mut near = [0; 8];
        for (group, sum) in sums.into_iter().enumerate() {
            near[group] = sum.simd_lt(self.load(&batch.limits, group)).to_bitmask() as u8;
        }
        u64::from_le_bytes(near) & queries
    }

    /// Compares each of `queries` with every point of a tile.
    #[inline(always)]
    pub(super) fn scan(
        self,
        tiles: &Tiles,
        tile: &Node,
        batch: &mut Batch,
        queries: u64,
        visit: &mut (impl Visit + ?Sized),
    ) {
        match tile.len().div_ceil(LANES) {
            ..=3 => self.scan_groups::<3>(tiles, tile, batch, queries, visit),
            4 => self.scan_groups::<4>(tiles, tile, batch, queries, visit),
            5 => self.scan_groups::<5>(tiles, tile, batch, queries, visit),
            _ => self.scan_groups::<{ TILE / LANES }>(tiles, tile, batch, queries, visit),
        }
    }

    #[inline(always)]
    fn scan_groups<const GROUPS: usize>(
        self,
        tiles: &Tiles,
        tile: &Node,
        batch: &mut Batch,
        mut queries: u64,
        visit: &mut (impl Visit + ?Sized),
    ) {
        let start = tile.start as usize;
        while queries != 0 {
            let query = queries.trailing_zeros() as usize % TILE;
            queries &= queries - 1;
            let mut sums = [f64x8::splat(self.0, 0.0); GROUPS];
            for (column, axis) in tiles.columns.iter().zip(&batch.coordinates) {
                let values = &column[start..start + TILE];
                for (group, sum) in sums.iter_mut().enumerate() {
                    *sum += self.term(self.load(values, group) - axis[query]);
                }
            }
            let (mut least, mut limit) = (sums[0], batch.limits[query]);
            for &sum in &sums[1..] {
                least = least.min(sum);
            }
            if least.simd_lt(limit).to_bitmask() == 0 {
                continue;
            }
            let mut hits = [0; 8];
            for (hit, sum) in hits.iter_mut().zip(&sums) {
                *hit = sum.simd_lt(limit).to_bitmask() as u8;
            }
            let mut hits = u64::from_le_bytes(hits) & ((1 << tile.len()) - 1);
            let mut stored = [0.0; TILE];
            for (sum, slots) in sums.iter().zip(stored.as_chunks_mut::<LANES>().0) {
                sum.store_slice(slots);
            }
            while hits != 0 {
                let lane = hits.trailing_zeros() as usize % TILE;
                hits &= hits - 1;
                if stored[lane] < limit {
                    limit = visit(query, (start + lane) as u32, stored[lane]);
                }
            }
            batch.limits[query] = limit;
        }
    }
}
