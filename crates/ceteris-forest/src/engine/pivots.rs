//! Split search in small nodes, at a cost that follows the rows and not the bins.
//!
//! A few rows drawn from the node serve as thresholds, in eight lanes at once. A row's statistics
//! are packed into two short integers, so a comparison and two additions update 32 candidates.
//! Trees draw different rows, which smooths a forest.

use fearless_simd::{f32x8, i16x8, i16x32, i32x8, prelude::*};

use super::binning::Binned;
use super::rule::{Case, Rule, Stats};
use super::score::{Best, Criterion, Left, Threshold};

const PIVOTS: usize = 8;

/// The most rows whose counts fit in a packed byte.
const RUN: usize = 255;

/// A node's per-row statistics, packed, and room to gather its codes.
#[derive(Default)]
pub struct PivotSearch {
    sums: Packed,
    masses: Packed,
    total: Stats,
    /// The mean mass of a treated and of another row, which stand in for `masses` if unweighted.
    mean_masses: Option<(f32, f32)>,
    offsets: Vec<usize>,
    gathered: Vec<u8>,
}

/// Two words for each row: its value, and a byte that counts the treated above a byte that counts
/// all rows. Each run of rows is scaled so that no sum of its words overflows.
#[derive(Default)]
struct Packed {
    values: Vec<f32>,
    words: Vec<[i16; 2]>,
    units: Vec<f32>,
}

impl Packed {
    #[inline(always)]
    fn pack<S: Simd>(&mut self, simd: S, cases: &[Case]) {
        // Adding this leaves the nearest integer in the low bits of the mantissa.
        const ROUND: f32 = (3 << 22) as f32;
        self.words.clear();
        self.units.clear();
        for (values, cases) in self.values.chunks(RUN).zip(cases.chunks(RUN)) {
            let (eights, rest) = values.as_chunks::<8>();
            let zero = f32x8::splat(simd, 0.0);
            let sizes = eights.iter().fold(zero, |sum, &v| sum + f32x8::simd_from(simd, v).abs());
            let size: f32 = sizes.iter().sum::<f32>() + rest.iter().map(|v| v.abs()).sum::<f32>();
            let unit = (size / 32_000.0).max(1e-30);
            let scale = unit.recip();
            self.units.push(unit);
            self.words.extend(values.iter().zip(cases).map(|(value, case)| {
                let counts = 1 | i16::from(case.treatment > 0.0) << 8;
                [(value * scale + ROUND).to_bits() as i16, counts]
            }));
        }
    }
}

impl PivotSearch {
    /// Takes in a node under a centred rule, and returns its totals and its sum of squared sums.
    #[inline(always)]
    pub fn load<S: Simd, R: Rule>(
        &mut self,
        simd: S,
        rule: R,
        cases: &[Case],
        weighted: bool,
    ) -> (Stats, f32) {
        self.sums.values.clear();
        self.sums.values.resize(cases.len(), 0.0);
        let (total, squares, treated_mass) = tally(rule, cases, &mut self.sums.values);
        self.sums.pack(simd, cases);
        self.total = total;
        let others_mass = (total.mass - treated_mass) / (total.rows - total.treated).max(1.0);
        self.mean_masses =
            (!weighted).then_some((treated_mass / total.treated.max(1.0), others_mass));
        if weighted {
            self.masses.values.clear();
            self.masses.values.extend(cases.iter().map(|case| rule.stats(case).mass));
            self.masses.pack(simd, cases);
        }
        (total, squares)
    }

    /// The best threshold at `rounds` times eight of the loaded rows, which `draw` picks.
    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    pub fn best_threshold<S: Simd>(
        &mut self,
        simd: S,
        binned: &Binned,
        lanes: &[u16],
        cases: &[Case],
        criterion: &Criterion,
        directions: &[f32],
        rounds: usize,
        draw: u32,
    ) -> Threshold {
        let (mut codes, stride) = (binned.codes(), binned.stride());
        self.offsets.clear();
        self.offsets.extend(cases.iter().map(|case| case.row as usize * stride));
        if lanes.len() < binned.binning().ordered_lanes() {
            self.gathered.resize(cases.len() * lanes.len() + 8, 0);
            let rows = self.gathered.chunks_exact_mut(lanes.len().max(1)).zip(&mut self.offsets);
            for (position, (cells, offset)) in rows.enumerate() {
                let row = &codes[*offset..][..stride];
                cells
                    .iter_mut()
                    .zip(lanes)
                    .for_each(|(cell, &lane)| *cell = row[usize::from(lane)]);
                *offset = position * lanes.len();
            }
            codes = &self.gathered;
        }

        // Evenly spaced rows from a random start, in fixed point.
        let spacing = ((cases.len() as u64) << 32) / (rounds * PIVOTS) as u64;
        let start = ((u128::from(spacing) * u128::from(draw)) >> 32) as u64;
        let mut best = Threshold::default();
        for (chunk, lanes) in lanes.chunks(8).enumerate() {
            let codes = &codes[8 * chunk..];
            let direction =
                |i: usize| lanes.get(i).map_or(0.0, |&lane| directions[usize::from(lane)]);
            let direction = f32x8::simd_from(simd, std::array::from_fn::<_, 8, _>(direction));
            let mut leaders = Best::new(simd);
            for round in 0..rounds {
                // Half of the pivots go left and half right, so a rare value at either end of a
                // tied lane can be split off.
                let mut bounds = [i16x8::splat(simd, 0); PIVOTS];
                for (k, bound) in bounds.iter_mut().enumerate() {
                    let position = (start + (k * rounds + round) as u64 * spacing) >> 32;
                    *bound = widen(simd, codes, self.offsets[position as usize]) + (k % 2) as i16;
                }
                let [a, b, c, d, e, f, g, h] = bounds;
                let bounds =
                    [a.combine(b).combine(c.combine(d)), e.combine(f).combine(g.combine(h))];
                let mut lefts = sum_below(simd, codes, &self.offsets, &self.sums, bounds);
                if let Some((treated, other)) = self.mean_masses {
                    for left in &mut lefts {
                        left.mass = left.treated * treated + (left.rows - left.treated) * other;
                    }
                } else {
                    let masses = sum_below(simd, codes, &self.offsets, &self.masses, bounds);
                    lefts.iter_mut().zip(masses).for_each(|(left, masses)| left.mass = masses.sum);
                }
                for (left, bound) in lefts.into_iter().zip(by_pivot(bounds)) {
                    leaders.offer(
                        criterion.gains(left, self.total, direction),
                        (bound - 1).to_float(),
                    );
                }
            }
            let (gain, position, cut) = leaders.winner(lanes.len());
            best.offer(Threshold { gain, lane: lanes[position], cut });
        }
        best
    }
}

/// Writes each row's sum, and returns the totals, the sum of squared sums and the treated mass.
// Inlined into the search, an accumulator lands on the stack, and every row waits for it.
#[inline(never)]
fn tally<R: Rule>(rule: R, cases: &[Case], sums: &mut [f32]) -> (Stats, f32, f32) {
    let (mut total, mut squares, mut treated_mass) = (Stats::default(), 0.0, 0.0);
    for (sum, case) in sums.iter_mut().zip(cases) {
        let stats = rule.stats(case);
        total.add_scaled(stats, 1.0);
        squares += stats.sum * stats.sum;
        treated_mass += stats.mass * stats.treated;
        *sum = stats.sum;
    }
    (total, squares, treated_mass)
}

#[inline(always)]
fn widen<S: Simd>(simd: S, codes: &[u8], offset: usize) -> i16x8<S> {
    let bytes = &codes[offset..offset + 8];
    i16x8::simd_from(simd, std::array::from_fn::<_, 8, _>(|i| i16::from(bytes[i])))
}

/// A number for each of eight lanes under each pivot, with four pivots to a vector.
type Candidates<S> = [i16x32<S>; 2];

#[inline(always)]
fn by_pivot<S: Simd>([first, second]: Candidates<S>) -> [i32x8<S>; PIVOTS] {
    let ((ab, cd), (ef, gh)) = (first.split(), second.split());
    let ((a, b), (c, d), (e, f), (g, h)) = (ab.widen(), cd.widen(), ef.widen(), gh.widen());
    [a, b, c, d, e, f, g, h]
}

/// For each bound, the sum and the counts of the rows whose codes are below it.
#[inline(always)]
fn sum_below<S: Simd>(
    simd: S,
    codes: &[u8],
    offsets: &[usize],
    packed: &Packed,
    bounds: Candidates<S>,
) -> [Left<S>; PIVOTS] {
    let zero = f32x8::splat(simd, 0.0);
    let mut lefts = [Left { sum: zero, mass: zero, rows: zero, treated: zero }; PIVOTS];
    let runs = offsets.chunks(RUN).zip(packed.words.chunks(RUN)).zip(&packed.units);
    for ((offsets, words), &unit) in runs {
        let [mut sums, mut counts] = [[i16x32::splat(simd, 0); 2]; 2];
        for (&offset, &[value, count]) in offsets.iter().zip(words) {
            let row = i16x32::block_splat(widen(simd, codes, offset));
            for half in 0..2 {
                let is_below = row.simd_lt(bounds[half]);
                sums[half] = is_below.select(sums[half] + value, sums[half]);
                counts[half] = is_below.select(counts[half] + count, counts[half]);
            }
        }
        for ((left, sum), counts) in lefts.iter_mut().zip(by_pivot(sums)).zip(by_pivot(counts)) {
            left.sum += sum.to_float::<f32x8<S>>() * unit;
            left.treated += ((counts >> 8) & 255).to_float::<f32x8<S>>();
            left.rows += (counts & 255).to_float::<f32x8<S>>();
        }
    }
    lefts
}
