//! Points sorted into tiles, which are searched a whole tile of queries at a time.

mod build;
mod graph;
mod search;

use ceteris_core::{Progress, Result};

use crate::{Graph, Neighbor, Norm, Space};

pub(crate) use search::Batch;

/// The most points in a tile, and the most queries in a batch.
pub(crate) const TILE: usize = 48;
/// The most units in one of [`Space::regions`]; a region's working set fits a core's cache.
const REGION: usize = 1 << 14;

/// Points sorted into small tiles under a tree of bounding boxes, for searching many queries at once.
///
/// A batch of nearby queries descends the tree together and is compared with each tile in vector
/// registers. In low dimension the boxes rule out nearly every tile; in high dimension they rule out
/// none, and what remains is a blocked exhaustive search. Only a box that is strictly nearer than a
/// query's current neighbours is opened, so ties cost nothing.
#[derive(Clone, Debug)]
pub struct Tiles {
    norm: Norm,
    /// One vector per axis, by position, and padded so that a whole tile can be read from any position.
    columns: Vec<Vec<f64>>,
    rows: Vec<u32>,
    /// In preorder: a node's left child follows it.
    nodes: Vec<Node>,
    /// The lowest and highest coordinate of each node on each axis.
    boxes: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    start: u32,
    end: u32,
    /// How many nodes further on the right child is; 0 for a tile.
    to_right: u32,
    axis: u32,
    /// Where the children meet on `axis`. It only decides which is searched first.
    split: f64,
}

impl Node {
    fn len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

impl Tiles {
    /// The nodes of at most `size` points whose parents are larger, from left to right.
    fn subtrees(&self, root: usize, size: usize) -> impl Iterator<Item = usize> {
        let mut stack = vec![root];
        std::iter::from_fn(move || {
            let mut at = stack.pop()?;
            while self.nodes[at].len() > size {
                stack.push(at + self.nodes[at].to_right as usize);
                at += 1;
            }
            Some(at)
        })
    }
}

impl Space for Tiles {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    #[inline(always)]
    fn distance(&self, a: u32, b: u32) -> f64 {
        if let [x, y] = &self.columns[..] {
            let term = |x: &[f64]| self.norm.term(x[a as usize] - x[b as usize]);
            return self.norm.root(term(x) + term(y));
        }
        let mut sum = 0.0;
        for x in &self.columns {
            sum += self.norm.term(x[a as usize] - x[b as usize]);
        }
        self.norm.root(sum)
    }

    fn graph(&self, count: usize, progress: &Progress) -> Result<Graph> {
        self.nearest_others(count.min(self.rows.len().saturating_sub(1)), progress)
    }

    fn within(&self, position: u32, radius: f64) -> Vec<Neighbor> {
        let limit = self.norm.sum_beyond(radius);
        let mut batch = Batch::new(self.columns.len());
        batch.push(self.columns.iter().map(|x| x[position as usize]), limit);
        let mut found = Vec::new();
        self.search(&mut batch, &mut |_, other, sum| {
            let distance = self.norm.root(sum);
            if other != position && distance <= radius {
                let index = other as usize;
                found.push(Neighbor { index, distance });
            }
            limit
        });
        found
    }

    fn regions(&self) -> Vec<usize> {
        let ends = self.subtrees(0, REGION).map(|at| self.nodes[at].end as usize);
        std::iter::once(0).chain(ends).collect()
    }
}
