//! Search under the user's own metric, with nothing to go on but the triangle inequality.

use std::sync::OnceLock;

use ceteris_core::{Error, Progress, Result};
use rayon::prelude::*;

use crate::points::check_rows;
use crate::space::{drain_nearest_first, replace_farthest};
use crate::{Graph, Neighbor, Space};

/// Ranges this short are searched exhaustively.
const LEAF: usize = 8;
/// The relative amount by which rounding may break the triangle inequality.
const ROUNDING: f64 = 1e-12;

/// A vantage-point tree (Yianilos 1993) over rows `0..n` with any metric.
///
/// The function must be symmetric and obey the triangle inequality, or neighbours can be missed.
pub struct VantageTree<F> {
    metric: F,
    /// A range of positions holds its vantage point, then the nearer half, then the farther half.
    rows: Vec<u32>,
    /// At a vantage point's position: the least and greatest distance from it to each half.
    shells: Vec<[[f64; 2]; 2]>,
    fault: OnceLock<(u32, u32, f64)>,
}

impl<F> std::fmt::Debug for VantageTree<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VantageTree").field("units", &self.rows.len()).finish_non_exhaustive()
    }
}

impl<F: Fn(usize, usize) -> f64 + Sync> VantageTree<F> {
    /// Arranges `units` rows, where `metric` gives the distance between two of them.
    ///
    /// # Errors
    /// If there are no units or too many, or as [`check`](Self::check).
    pub fn new(units: usize, metric: F) -> Result<Self> {
        check_rows(units)?;
        let mut tree =
            Self { metric, rows: Vec::new(), shells: Vec::new(), fault: OnceLock::new() };
        let mut keyed: Vec<(f64, u32)> = (0..units as u32).map(|row| (0.0, row)).collect();
        let mut shells = vec![[[0.0; 2]; 2]; units];
        tree.arrange(&mut keyed, &mut shells);
        (tree.rows, tree.shells) = (keyed.iter().map(|unit| unit.1).collect(), shells);
        tree.check().map(|()| tree)
    }

    /// Call this after searching, since searches count an invalid distance as 0.
    ///
    /// # Errors
    /// If the metric has ever returned a negative, infinite or NaN distance.
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |(a, b, distance)| {
            Err(Error::setting("metric", format!(
                "the distance between rows {a} and {b} is {distance}; it must be finite and not negative"
            )))
        })
    }

    fn between_rows(&self, a: u32, b: u32) -> f64 {
        if a == b {
            return 0.0;
        }
        // One order of arguments, so that rounding cannot make the metric asymmetric.
        let (a, b) = (a.min(b), a.max(b));
        let distance = (self.metric)(a as usize, b as usize);
        if (0.0..f64::INFINITY).contains(&distance) {
            return distance.abs();
        }
        self.fault.get_or_init(|| (a, b, distance));
        0.0
    }

    fn arrange(&self, units: &mut [(f64, u32)], shells: &mut [[[f64; 2]; 2]]) {
        if units.len() <= LEAF {
            return;
        }
        // A unit on the rim, far from the last vantage point, divides the rest best.
        let rim = (0..units.len()).max_by(|&a, &b| units[a].0.total_cmp(&units[b].0));
        units.swap(0, rim.unwrap_or(0));
        let (vantage, rest) = (units[0].1, &mut units[1..]);
        rest.iter_mut().for_each(|unit| unit.0 = self.between_rows(vantage, unit.1));
        let half = rest.len() / 2;
        rest.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (near, far) = rest.split_at_mut(half);
        let widen = |[low, high]: [f64; 2], unit: &(f64, u32)| [low.min(unit.0), high.max(unit.0)];
        shells[0] = [&*near, &*far].map(|half| half.iter().fold([f64::INFINITY, 0.0], widen));
        let (near_shells, far_shells) = shells[1..].split_at_mut(half);
        rayon::join(|| self.arrange(near, near_shells), || self.arrange(far, far_shells));
    }

    /// Shows `visit` each unit in `start..end` nearer than `limit`, which it may lower.
    fn search(
        &self,
        query: u32,
        [start, end]: [u32; 2],
        limit: &mut f64,
        visit: &mut impl FnMut(f64, u32) -> f64,
    ) {
        let leaf = (end - start) as usize <= LEAF;
        let mut distance = 0.0;
        for other in if leaf { start..end } else { start..start + 1 } {
            distance = self.distance(query, other);
            if distance < *limit && other != query {
                *limit = visit(distance, other);
            }
        }
        if leaf {
            return;
        }
        let middle = start + 1 + (end - start - 1) / 2;
        let halves = [[start + 1, middle], [middle, end]];
        let gaps = self.shells[start as usize].map(|[low, high]| {
            ((low - distance).max(distance - high) - ROUNDING * distance.max(high)).max(0.0)
        });
        // Among ties, starting in the query's own half spreads the arcs out.
        let first =
            usize::from(if gaps[0] == gaps[1] { query >= middle } else { gaps[1] < gaps[0] });
        for half in [first, 1 - first] {
            if gaps[half] < *limit {
                self.search(query, halves[half], limit, visit);
            }
        }
    }
}

impl<F: Fn(usize, usize) -> f64 + Sync> Space for VantageTree<F> {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn distance(&self, a: u32, b: u32) -> f64 {
        self.between_rows(self.rows[a as usize], self.rows[b as usize])
    }

    fn graph(&self, count: usize, progress: &Progress) -> Result<Graph> {
        let units = self.rows.len();
        let degree = count.min(units - 1);
        let mut targets = vec![0; units * degree];
        let task = progress.task("neighbours", units);
        targets.par_chunks_mut(degree.max(1)).enumerate().try_for_each(|(query, targets)| {
            let (mut heap, mut limit) = (vec![(f64::INFINITY, 0); degree], f64::INFINITY);
            let mut keep = |distance, other| replace_farthest(&mut heap, (distance, other));
            self.search(query as u32, [0, units as u32], &mut limit, &mut keep);
            drain_nearest_first(&mut heap, targets);
            task.advance(1)
        })?;
        Ok(Graph { degree, targets })
    }

    fn within(&self, position: u32, radius: f64) -> Vec<Neighbor> {
        let mut found = Vec::new();
        let mut keep = |distance, other| {
            found.push(Neighbor { index: other as usize, distance });
            radius.next_up()
        };
        self.search(position, [0, self.rows.len() as u32], &mut radius.next_up(), &mut keep);
        found
    }
}
