//! Sorting points into tiles by repeated halving, in place and column by column.

use ceteris_core::Result;
use fearless_simd::{Level, dispatch, f64x8, mask32x8, prelude::*, u32x8};
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{Node, TILE, Tiles};
use crate::{Norm, check_points};

/// Smaller subtrees are built by one thread.
const PARALLEL: usize = 1 << 15;
/// Deeper nodes are halved as they lie, which bounds the recursion whatever the data.
const DEEPEST: usize = 200;
/// Misplaced points are gathered and exchanged this many at a time.
const RUN: usize = 256;

impl Tiles {
    /// Sorts a copy of `points`, one per row, and fails as [`check_points`] does.
    pub fn new(points: ArrayView2<f64>, norm: Norm) -> Result<Self> {
        check_points(points).map(|()| Self::from_checked(points, norm))
    }

    pub(crate) fn from_checked(points: ArrayView2<f64>, norm: Norm) -> Self {
        let (n, dimension) = points.dim();
        let copy = |axis| {
            let mut column = vec![0.0; n + TILE];
            points.column(axis).assign_to(&mut column[..n]);
            column
        };
        let mut columns: Vec<Vec<f64>> = (0..dimension).into_par_iter().map(copy).collect();
        let mut rows: Vec<u32> = (0..n as u32).into_par_iter().collect();
        let all = Part {
            offset: 0,
            columns: columns.iter_mut().map(|x| &mut x[..n]).collect(),
            rows: &mut rows,
        };
        let (mut nodes, mut boxes) = (Vec::new(), Vec::new());
        let pieces = all.build(0);
        let count = node_count(&pieces);
        nodes.reserve_exact(count);
        boxes.reserve_exact(count * dimension);
        for piece in pieces {
            nodes.extend(piece.nodes);
            boxes.extend(piece.boxes);
        }
        Self { norm, columns, rows, nodes, boxes }
    }
}

/// Consecutive nodes of the finished tree, with their boxes.
#[derive(Default)]
struct Piece {
    nodes: Vec<Node>,
    boxes: Vec<[f64; 2]>,
}

fn node_count(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.nodes.len()).sum()
}

fn union(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    // Plain comparisons: there is no NaN for `f64::min` to handle.
    let low = if a[0] < b[0] { a[0] } else { b[0] };
    [low, if a[1] > b[1] { a[1] } else { b[1] }]
}

/// The points from position `offset` on that one thread may reorder.
struct Part<'a> {
    offset: usize,
    columns: Vec<&'a mut [f64]>,
    rows: &'a mut [u32],
}

impl Part<'_> {
    fn build(mut self, depth: usize) -> Vec<Piece> {
        let len = self.rows.len();
        if len <= PARALLEL {
            let mut piece = Piece::default();
            self.grow(0, len, depth, &mut piece);
            return vec![piece];
        }
        let (mut node, middle) = self.divide(0, len, depth);
        let halves = self.columns.into_iter().map(|x| x.split_at_mut(middle));
        let columns: (Vec<_>, Vec<_>) = halves.unzip();
        let rows = self.rows.split_at_mut(middle);
        let dimension = columns.0.len();
        let half = |offset, columns, rows| Part { offset, columns, rows }.build(depth + 1);
        let (left, right) = rayon::join(
            || half(self.offset, columns.0, rows.0),
            || half(self.offset + middle, columns.1, rows.1),
        );
        node.to_right = 1 + node_count(&left) as u32;
        let boxes = (0..dimension).map(|axis| union(left[0].boxes[axis], right[0].boxes[axis]));
        let root = Piece { nodes: vec![node], boxes: boxes.collect() };
        [root].into_iter().chain(left).chain(right).collect()
    }

    fn grow(&mut self, start: usize, end: usize, depth: usize, piece: &mut Piece) {
        let (at, dimension) = (piece.nodes.len(), self.columns.len());
        if end - start <= TILE {
            piece.nodes.push(self.node(start, end));
            let empty = [f64::INFINITY, f64::NEG_INFINITY];
            let extent = |x: &[f64]| x.iter().fold(empty, |range, &x| union(range, [x, x]));
            piece.boxes.extend(self.columns.iter().map(|x| extent(&x[start..end])));
            return;
        }
        let (node, middle) = self.divide(start, end, depth);
        piece.nodes.push(node);
        piece.boxes.resize((at + 1) * dimension, [0.0; 2]);
        self.grow(start, middle, depth + 1, piece);
        let right = piece.nodes.len();
        self.grow(middle, end, depth + 1, piece);
        piece.nodes[at].to_right = (right - at) as u32;
        for axis in 0..dimension {
            let [a, b] = [at + 1, right].map(|child| piece.boxes[child * dimension + axis]);
            piece.boxes[at * dimension + axis] = union(a, b);
        }
    }

    fn node(&self, start: usize, end: usize) -> Node {
        let [start, end] = [start, end].map(|at| (self.offset + at) as u32);
        Node { start, end, to_right: 0, axis: 0, split: 0.0 }
    }

    /// Reorders the points into two children, and returns where the second begins.
    fn divide(&mut self, start: usize, end: usize, depth: usize) -> (Node, usize) {
        dispatch!(Level::new(), simd => self.divide_with(simd, start, end, depth))
    }

    #[inline(always)]
    fn divide_with<S: Simd>(
        &mut self,
        simd: S,
        start: usize,
        end: usize,
        depth: usize,
    ) -> (Node, usize) {
        let (node, len) = (self.node(start, end), end - start);
        let Some(axis) = self.widest_axis(start, end).filter(|_| depth < DEEPEST) else {
            return (node, start + len / 2);
        };
        let keys = &self.columns[axis][start..end];
        // Equal keys stay together, on whichever side leaves the halves more even.
        let pivot = pivot(keys);
        let count = |split: f64| keys.iter().filter(|&&key| key < split).count();
        let (mut split, mut below) = (pivot, count(pivot));
        if below < len / 3 {
            let through = count(pivot.next_up());
            if len - through > below || below == 0 {
                (split, below) = (pivot.next_up(), through);
            }
        }
        self.partition(simd, axis, split, [start, start + below, end]);
        (Node { axis: axis as u32, split, ..node }, start + below)
    }

    /// The axis with the greatest variance in a sample, or `None` if the points are all equal.
    fn widest_axis(&self, start: usize, end: usize) -> Option<usize> {
        let step = ((end - start) / 48).max(1);
        let (mut widest, mut greatest) = (None, 0.0);
        for (axis, x) in self.columns.iter().enumerate() {
            let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
            for value in x[start..end].iter().step_by(step) {
                let gap = value - x[start];
                (count, sum, squares) = (count + 1.0, sum + gap, squares + gap * gap);
            }
            let spread = squares - sum * sum / count;
            if spread > greatest {
                (widest, greatest) = (Some(axis), spread);
            }
        }
        let varies = |x: &&mut [f64]| x[start..end].iter().any(|&value| value != x[start]);
        widest.or_else(|| self.columns.iter().position(varies))
    }

    /// Moves the keys below `split` in front of `middle`, finding them without a branch.
    #[inline(always)]
    fn partition<S: Simd>(
        &mut self,
        simd: S,
        axis: usize,
        split: f64,
        [start, middle, end]: [usize; 3],
    ) {
        let mut sides = [start..middle, middle..end];
        let mut misplaced = [[0_u32; RUN]; 2];
        let mut waiting = [0..0, 0..0];
        loop {
            for side in 0..2 {
                while waiting[side].is_empty() {
                    let from = sides[side].start;
                    let to = sides[side].end.min(from + RUN);
                    if from == to {
                        return;
                    }
                    let mut count = 0;
                    let (eights, rest) = self.columns[axis][from..to].as_chunks::<8>();
                    let mut ats = u32x8::simd_from(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + from as u32;
                    for &keys in eights {
                        let below = f64x8::simd_from(simd, keys).simd_lt(split).to_bitmask() as u8;
                        let wrong = if side == 1 { below } else { !below };
                        let found = ats.compress(mask32x8::from_bitmask(simd, wrong.into()));
                        found.store_slice(&mut misplaced[side][count..][..8]);
                        (count, ats) = (count + wrong.count_ones() as usize, ats + 8);
                    }
                    for (at, &key) in (ats[0]..).zip(rest) {
                        misplaced[side][count % RUN] = at;
                        count += usize::from((key < split) == (side == 1));
                    }
                    (sides[side].start, waiting[side]) = (to, 0..count);
                }
            }
            let count = waiting[0].len().min(waiting[1].len());
            let [left, right] = [0, 1].map(|side| &misplaced[side][waiting[side].start..][..count]);
            for column in &mut self.columns {
                exchange(column, left, right);
            }
            exchange(self.rows, left, right);
            waiting.iter_mut().for_each(|range| range.start += count);
        }
    }
}

fn exchange<T>(values: &mut [T], left: &[u32], right: &[u32]) {
    for (&a, &b) in left.iter().zip(right) {
        values.swap(a as usize, b as usize);
    }
}

/// The median of an evenly spaced sample.
fn pivot(keys: &[f64]) -> f64 {
    let mut sample = [0.0; 127];
    let sample = &mut sample[..(keys.len().isqrt() | 1).clamp(15, 127)];
    let count = sample.len();
    let step = keys.len() / count;
    for (at, slot) in sample.iter_mut().enumerate() {
        *slot = keys[at * step + step / 2];
    }
    *sample.select_nth_unstable_by(count / 2, f64::total_cmp).1
}
