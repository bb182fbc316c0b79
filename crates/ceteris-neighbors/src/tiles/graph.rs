//! The nearest neighbours of every point, with each tile as one batch of queries.

use ceteris_core::{Progress, Result};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rayon::prelude::*;

use super::search::{Kernel, LANES};
use super::{Batch, Node, TILE, Tiles};
use crate::space::{drain_nearest_first, replace_farthest};
use crate::{Graph, Norm};

/// The most points that one task takes as queries.
const TASK: usize = 1 << 10;
/// Lists up to this length are kept sorted, and started without a branch. Longer ones are heaps.
const SHORT: usize = 8;

impl Tiles {
    pub(super) fn nearest_others(&self, degree: usize, progress: &Progress) -> Result<Graph> {
        let mut targets = vec![0; self.rows.len() * degree];
        let mut rest = targets.as_mut_slice();
        let share = |at: usize| Some((at, rest.split_off_mut(..self.nodes[at].len() * degree)?));
        let tasks: Vec<_> = self.subtrees(0, TASK).filter_map(share).collect();
        let (level, task) = (Level::new(), progress.task("neighbours", self.rows.len()));
        if degree > 0 {
            tasks.into_par_iter().with_max_len(1).try_for_each(|(root, out)| {
                dispatch!(level, simd => match self.norm {
                    Norm::Euclidean => Kernel::<_, true>(simd).join(self, root, degree, out),
                    Norm::Manhattan => Kernel::<_, false>(simd).join(self, root, degree, out),
                });
                task.advance(self.nodes[root].len())
            })?;
        }
        Ok(Graph { degree, targets })
    }
}

impl<S: Simd, const SQUARED: bool> Kernel<S, SQUARED> {
    /// Finds the neighbours of the points under `root`.
    #[inline(always)]
    fn join(self, tiles: &Tiles, root: usize, degree: usize, targets: &mut [u32]) {
        let mut batch = Batch::new(tiles.columns.len());
        // For each query its neighbours so far, with the farthest first.
        let mut lists = vec![(0.0, 0); TILE * degree];
        let mut targets = targets.chunks_exact_mut(degree);
        for at in tiles.subtrees(root, TILE) {
            let tile = &tiles.nodes[at];
            batch.len = tile.len();
            for (axis, column) in batch.coordinates.iter_mut().zip(&tiles.columns) {
                axis.copy_from_slice(&column[tile.start as usize..][..TILE]);
            }
            match degree {
                1 => self.within_tile::<1>(tile, &mut batch, degree, &mut lists),
                2..=3 => self.within_tile::<3>(tile, &mut batch, degree, &mut lists),
                4..=SHORT => self.within_tile::<SHORT>(tile, &mut batch, degree, &mut lists),
                _ => {
                    lists.fill((f64::INFINITY, 0));
                    batch.limits.fill(f64::INFINITY);
                }
            }
            let mut visit = |query: usize, position: u32, sum: f64| {
                let list = &mut lists[query * degree..][..degree];
                if degree <= SHORT {
                    insert(list, (sum, position))
                } else if position == tile.start + query as u32 {
                    list[0].0
                } else {
                    replace_farthest(list, (sum, position))
                }
            };
            if degree > SHORT {
                self.scan(tiles, tile, &mut batch, (1 << tile.len()) - 1, &mut visit);
            }
            self.search(tiles, &mut batch, Some(at), &mut visit);
            for (list, targets) in lists.chunks_exact_mut(degree).take(tile.len()).zip(&mut targets)
            {
                if degree <= SHORT {
                    targets.iter_mut().zip(list.iter().rev()).for_each(|(to, from)| *to = from.1);
                } else {
                    drain_nearest_first(list, targets);
                }
            }
        }
    }

    /// Starts each query's list from its own tile, where most candidates would otherwise cost a
    /// mispredicted branch: every point passes through an insertion sort held in vector lanes.
    /// `KEPT` is at least the degree, and constant so that the lists stay in registers.
    #[inline(always)]
    fn within_tile<const KEPT: usize>(
        self,
        tile: &Node,
        batch: &mut Batch,
        degree: usize,
        lists: &mut [(f64, u32)],
    ) {
        let far = f64x8::splat(self.0, f64::INFINITY);
        let lanes = self.load(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], 0);
        for group in 0..tile.len().div_ceil(LANES) {
            let own = lanes + (group * LANES) as f64;
            let mut best = [(far, lanes); KEPT];
            for other in 0..tile.len().min(TILE) {
                let mut sum = f64x8::splat(self.0, 0.0);
                for axis in &batch.coordinates {
                    sum += self.term(self.load(axis, group) - axis[other]);
                }
                let mut who = f64x8::splat(self.0, other as f64);
                sum = own.simd_eq(who).select(far, sum);
                for (best_sum, best_who) in &mut best {
                    let nearer = sum.simd_lt(*best_sum);
                    (*best_who, who) =
                        (nearer.select(who, *best_who), nearer.select(*best_who, who));
                    (*best_sum, sum) = (best_sum.min(sum), best_sum.max(sum));
                }
            }
            let lists = lists[group * LANES * degree..].chunks_exact_mut(degree);
            for (lane, list) in lists.take(LANES).enumerate() {
                for (entry, (sum, who)) in list.iter_mut().rev().zip(&best) {
                    *entry = (sum[lane], tile.start + who[lane] as u32);
                }
            }
            best[degree - 1].0.store_slice(&mut batch.limits[group * LANES..][..LANES]);
        }
    }
}

/// Replaces the first entry of a list sorted farthest first, and returns the new farthest.
#[inline(always)]
fn insert(list: &mut [(f64, u32)], mut entry: (f64, u32)) -> f64 {
    for slot in list.iter_mut().rev() {
        let nearer = entry.0 < slot.0;
        (*slot, entry) = std::hint::select_unpredictable(nearer, (entry, *slot), (*slot, entry));
    }
    list[0].0
}
