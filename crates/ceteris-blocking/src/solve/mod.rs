//! From units with a metric to numbered blocks and a proven lower bound.

mod caliper;
mod greedy;
pub(crate) mod line;
mod repair;
mod rings;
pub(crate) mod seeds;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use ceteris_core::{Progress, Result};
use ceteris_neighbors::Space;
use rayon::prelude::*;

use crate::{Algorithm, Witness};
use greedy::Problem;
pub(crate) use rings::FREE;
use rings::for_each_block;

/// The blocks of one problem, by row.
pub(crate) struct Solution {
    pub(crate) labels: Vec<u32>,
    pub(crate) tally: Tally,
    pub(crate) lower_bound: f64,
    pub(crate) witness: Witness,
}

/// The within-block distances of some blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub(crate) blocks: u32,
    pub(crate) pairs: u64,
    pub(crate) total: f64,
    pub(crate) largest: f64,
}

impl Tally {
    fn add(&mut self, units: usize, total: f64, largest: f64) {
        let pairs = units as u64 * (units as u64 - 1) / 2;
        self.merge(&Self { blocks: 1, pairs, total, largest });
    }

    /// Counts a block, and returns its largest distance.
    #[inline]
    pub(crate) fn measure(&mut self, members: &[u32], distance: impl Fn(u32, u32) -> f64) -> f64 {
        let (mut total, mut largest) = (0.0, 0.0_f64);
        for (at, &a) in members.iter().enumerate() {
            for &b in &members[..at] {
                let distance = distance(a, b);
                (total, largest) = (total + distance, largest.max(distance));
            }
        }
        self.add(members.len(), total, largest);
        largest
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.blocks += other.blocks;
        self.pairs += other.pairs;
        self.total += other.total;
        self.largest = self.largest.max(other.largest);
    }
}

/// A blocking, measured.
struct Measured {
    links: Vec<u32>,
    /// One per region.
    tallies: Vec<Tally>,
    largest: f64,
    /// The largest distance and a member of each block above the cap that was given.
    wide: Vec<(f64, u32)>,
}

/// Blocks a space of at least `size` units, where `size` is at least 2.
///
/// Units that a `caliper` leaves out are labelled [`FREE`]; the bound still counts them.
pub(crate) fn solve(
    space: &impl Space,
    size: usize,
    algorithm: Algorithm,
    caliper: f64,
    progress: &Progress,
) -> Result<Solution> {
    let (graph, task) = (space.graph(size - 1, progress)?, progress.task("blocks", 2));
    let problem = Problem { space, graph, size, cuts: space.regions() };
    let units = space.rows().len();
    let radii = (0..units as u32).into_par_iter().map(|unit| (problem.radius(unit), unit));
    let (radius, loneliest) = radii.reduce(|| (0.0, 0), |a, b| if b > a { b } else { a });
    let mut proof = (radius, vec![loneliest]);
    let mut blocks = match algorithm {
        Algorithm::Certified => {
            let first = problem.measure(problem.greedy(2.0 * radius), 2.0 * radius);
            task.advance(1)?;
            problem.certify(first, &mut proof)
        }
        Algorithm::HigginsSavjeSekhon => {
            let neighbors = |unit| problem.graph.neighbors(unit);
            let seeds = seeds::assign_seeds(units, neighbors, |a, b| space.distance(a, b));
            let mut links: Vec<u32> = (0..units as u32).collect();
            // Exchanging two links joins their rings.
            seeds.iter().enumerate().for_each(|(unit, &seed)| links.swap(unit, seed as usize));
            task.advance(1)?;
            problem.measure(links, f64::INFINITY)
        }
    };
    task.advance(1)?;
    if blocks.largest > caliper {
        problem.trim(&mut blocks.links, caliper);
        blocks = problem.measure(blocks.links, f64::INFINITY);
    }
    let mut anchors: Vec<_> =
        proof.1.iter().map(|&at| space.rows()[at as usize] as usize).collect();
    anchors.sort_unstable();
    let (labels, tally) = problem.number(&blocks);
    Ok(Solution { labels, tally, lower_bound: proof.0, witness: Witness::Anchors(anchors) })
}

impl<S: Space> Problem<'_, S> {
    fn regions(&self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        self.cuts.par_windows(2).map(|cuts| cuts[0]..cuts[1])
    }

    fn measure(&self, links: Vec<u32>, cap: f64) -> Measured {
        let measure_region = |region| {
            let (mut tally, mut wide) = (Tally::default(), Vec::new());
            for_each_block(&links, region, |members| {
                let width = tally.measure(members, |a, b| self.space.distance(a, b));
                if width > cap {
                    wide.push((width, members[0]));
                }
            });
            (tally, wide)
        };
        let (tallies, wide): (Vec<_>, Vec<_>) = self.regions().map(measure_region).unzip();
        let largest = tallies.iter().fold(0.0, |largest, tally| tally.largest.max(largest));
        Measured { links, tallies, largest, wide: wide.concat() }
    }

    /// Narrows the blocks or raises the bound in `proof` until they are within a factor of 2.
    ///
    /// Trials alternate between the bound itself, which nearly always succeeds, and bisection,
    /// which limits their number.
    fn certify(&self, mut best: Measured, (bound, anchors): &mut (f64, Vec<u32>)) -> Measured {
        let mut enough = best.largest / 2.0;
        let mut bisect = false;
        while *bound < enough {
            let middle = bound.midpoint(enough);
            let threshold = if bisect && middle < enough { middle } else { *bound };
            bisect = !bisect;
            let wide = best.wide.iter().filter(|block| block.0 > 2.0 * threshold);
            let mut links = best.links.clone();
            match self.repair(&mut links, wide.map(|block| block.1), threshold) {
                Ok(()) => {
                    best = self.measure(links, 2.0 * *bound);
                    enough = threshold.min(best.largest / 2.0);
                }
                Err(crowded) => {
                    // Nothing changes for these anchors until the threshold reaches another unit.
                    let near =
                        crowded.par_iter().flat_map_iter(|&at| self.space.within(at, best.largest));
                    let beyond = near.map(|unit| unit.distance).filter(|&to| to > threshold);
                    *bound = beyond.min_by(f64::total_cmp).unwrap_or(threshold.next_up());
                    *anchors = crowded;
                }
            }
        }
        best
    }

    /// The block of each row, with blocks numbered in spatial order.
    fn number(&self, blocks: &Measured) -> (Vec<u32>, Tally) {
        let mut tally = Tally::default();
        let first_label = |region| {
            let first = tally.blocks;
            tally.merge(region);
            first
        };
        let firsts: Vec<u32> = blocks.tallies.iter().map(first_label).collect();
        let rows = self.space.rows();
        let labels: Vec<_> = rows.par_iter().map(|_| AtomicU32::new(FREE)).collect();
        self.regions().zip(firsts).for_each(|(region, mut label)| {
            for_each_block(&blocks.links, region, |members| {
                for &member in members {
                    labels[rows[member as usize] as usize].store(label, Ordering::Relaxed);
                }
                label += 1;
            });
        });
        (labels.into_iter().map(AtomicU32::into_inner).collect(), tally)
    }
}
