//! A fixed set of units, searched against itself.

use ceteris_core::{Progress, Result};

/// A unit found by a search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    /// Which unit: a row for an [`Index`](crate::Index), a position for a [`Space`].
    pub index: usize,
    /// Its distance from the query.
    pub distance: f64,
}

impl Neighbor {
    /// Nearest first, and the lower index first among ties.
    pub fn by_distance(&self, other: &Self) -> std::cmp::Ordering {
        let nearer = self.distance.total_cmp(&other.distance);
        nearer.then(self.index.cmp(&other.index))
    }
}

/// Units with a metric, renumbered so that near units tend to have near *positions*.
///
/// Work that follows the positions stays in cache, and divides into regions that seldom touch.
/// Methods panic on a position that is out of range, as slices do.
pub trait Space: Sync {
    /// The input row at each position.
    fn rows(&self) -> &[u32];

    /// The distance between the units at two positions.
    fn distance(&self, a: u32, b: u32) -> f64;

    /// The `count` nearest other units of every unit, or all the others if there are fewer.
    /// Fails only if it is cancelled.
    fn graph(&self, count: usize, progress: &Progress) -> Result<Graph>;

    /// The other units at most `radius` from the one at `position`, in a fixed order.
    fn within(&self, position: u32, radius: f64) -> Vec<Neighbor>;

    /// Increasing positions, from 0 to the number of units, that cut the space into compact regions.
    fn regions(&self) -> Vec<usize> {
        vec![0, self.rows().len()]
    }
}

/// The exact nearest neighbours of every unit of a [`Space`].
///
/// Which of several equally distant units is listed depends on the input alone.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(crate) degree: usize,
    /// `degree` positions per unit.
    pub(crate) targets: Vec<u32>,
}

impl Graph {
    /// The number of neighbours of each unit.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The positions of the neighbours of the unit at `position`, nearest first.
    #[inline]
    pub fn neighbors(&self, position: u32) -> &[u32] {
        &self.targets[position as usize * self.degree..][..self.degree]
    }
}

/// Replaces the greatest entry of a max-heap of `(distance, position)`, and returns the new greatest.
#[inline(always)]
pub(crate) fn replace_farthest(heap: &mut [(f64, u32)], entry: (f64, u32)) -> f64 {
    let mut hole = 0;
    loop {
        let mut child = 2 * hole + 1;
        if child + 1 < heap.len() {
            child += usize::from(heap[child + 1].0 > heap[child].0);
        }
        if child >= heap.len() || heap[child].0 <= entry.0 {
            heap[hole] = entry;
            return heap[0].0;
        }
        heap[hole] = heap[child];
        hole = child;
    }
}

/// Writes the positions in a heap to `targets`, nearest first.
#[inline(always)]
pub(crate) fn drain_nearest_first(heap: &mut [(f64, u32)], targets: &mut [u32]) {
    heap.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    for (target, entry) in targets.iter_mut().zip(heap.iter().rev()) {
        *target = entry.1;
    }
}
