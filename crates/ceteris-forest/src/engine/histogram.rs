//! Exhaustive split search, from histograms of per-row statistics.

use fearless_simd::{f32x4, f32x8, prelude::*};

use super::binning::Binned;
use super::rule::{Case, Rule, Stats};
use super::score::{Best, Criterion, Left, Threshold};
use super::tree::CodeSet;

/// Rows are added up in runs of this length, within which single precision counts exactly.
const RUN: usize = 1 << 20;

/// The [`Stats`] of each bin of some ordered lanes, one lane after another.
#[derive(Default)]
pub struct Histogram {
    bins: Vec<Stats>,
    /// Each lane, and the position of its first bin.
    layout: Vec<(u32, u32)>,
}

impl Histogram {
    #[inline(always)]
    pub fn fill<R: Rule>(&mut self, binned: &Binned, lanes: &[u16], rule: R, cases: &[Case]) {
        let mut size = 0;
        self.layout.clear();
        for &lane in lanes {
            self.layout.push((lane.into(), size as u32));
            size += binned.binning().lanes()[usize::from(lane)].width;
        }
        for (index, run) in cases.chunks(RUN).enumerate() {
            let earlier = (index > 0).then(|| std::mem::take(&mut self.bins));
            self.bins.clear();
            self.bins.resize(size + 256, Stats::default());
            self.add(binned, rule, run);
            self.add_scaled(earlier.as_deref().unwrap_or_default(), 1.0);
        }
    }

    /// A few lanes at a time over a block of rows, so that their bins stay in the nearest cache.
    #[inline(always)]
    fn add<R: Rule>(&mut self, binned: &Binned, rule: R, cases: &[Case]) {
        const BLOCK: usize = 2048;
        let (codes, stride) = (binned.codes(), binned.stride());
        let mut staged = Vec::with_capacity(cases.len().min(BLOCK));
        for block in cases.chunks(BLOCK) {
            staged.clear();
            staged.extend(
                block
                    .iter()
                    .map(|case| (rule.stats(case), &codes[case.row as usize * stride..][..stride])),
            );
            warm(&staged);
            let (fours, rest) = self.layout.as_chunks::<4>();
            for lanes in fours {
                add_lanes(&mut self.bins, lanes, stride, &staged);
            }
            for lane in rest {
                add_lanes(&mut self.bins, &[*lane], stride, &staged);
            }
        }
    }

    #[inline(always)]
    fn add_scaled(&mut self, other: &[Stats], factor: f32) {
        self.bins.iter_mut().zip(other).for_each(|(bin, &other)| bin.add_scaled(other, factor));
    }

    /// Lowers the outcome of every row by `step`.
    pub fn lower(&mut self, step: f32) {
        self.bins.iter_mut().for_each(|bin| bin.sum -= step * bin.mass);
    }

    /// Adds the rows of another histogram of the same lanes.
    pub fn absorb(&mut self, other: &Self) {
        self.add_scaled(&other.bins, 1.0);
    }

    /// Turns a parent's histogram into that of the sibling of `child`.
    #[inline(always)]
    pub fn subtract(&mut self, child: &Self) {
        self.add_scaled(&child.bins, -1.0);
    }

    #[inline(always)]
    pub fn best_threshold<S: Simd>(
        &self,
        simd: S,
        binned: &Binned,
        criterion: &Criterion,
        directions: &[f32],
    ) -> Threshold {
        let mut best = Threshold::default();
        for &(lane, first) in &self.layout {
            let bins =
                &self.bins[first as usize..][..binned.binning().lanes()[lane as usize].width];
            let (gain, cut) = best_prefix(simd, bins, criterion, directions[lane as usize]);
            best.offer(Threshold { gain, lane: lane as u16, cut });
        }
        best
    }
}

/// Brings rows into the cache. These loads overlap, whereas adding to a bin waits for each row in
/// turn, which doubles the time once the table has outgrown the cache.
#[inline(always)]
fn warm(rows: &[(Stats, &[u8])]) {
    let ends = |codes: &[u8]| codes.first().unwrap_or(&0) ^ codes.last().unwrap_or(&0);
    std::hint::black_box(rows.iter().fold(0, |seen, (_, codes)| seen ^ ends(codes)));
}

#[inline(always)]
fn add_lanes<const N: usize>(
    bins: &mut [Stats],
    lanes: &[(u32, u32); N],
    stride: usize,
    rows: &[(Stats, &[u8])],
) {
    let lanes = lanes.map(|(lane, first)| (lane as usize, first as usize));
    assert!(lanes.iter().all(|&(lane, first)| lane < stride && first + 256 <= bins.len()));
    for &(stats, codes) in rows {
        debug_assert_eq!(codes.len(), stride);
        for (lane, first) in lanes {
            // SAFETY: each row has `stride` codes, and the assertion leaves room for any code.
            let bin =
                unsafe { bins.get_unchecked_mut(first + usize::from(*codes.get_unchecked(lane))) };
            bin.add_scaled(stats, 1.0);
        }
    }
}

/// The gain and the last bin of the best split of at most 256 `bins` into a head and a tail.
#[inline(always)]
fn best_prefix<S: Simd>(
    simd: S,
    bins: &[Stats],
    criterion: &Criterion,
    direction: f32,
) -> (f32, u8) {
    let vector = |s: &Stats| f32x4::simd_from(simd, [s.sum, s.mass, s.rows, s.treated]);
    let zero = f32x4::splat(simd, 0.0);
    let (eights, rest) = bins.as_chunks::<8>();
    let mut last = [Stats::default(); 8];
    last[..rest.len()].copy_from_slice(rest);
    let eights = || eights.iter().chain([&last]);

    let mut partial = [zero; 4];
    for eight in eights() {
        (0..8).for_each(|i| partial[i % 4] += vector(&eight[i]));
    }
    let [sum, mass, rows, treated] = ((partial[0] + partial[1]) + (partial[2] + partial[3])).into();
    let total = Stats { sum, mass, rows, treated };

    let (mut best, mut before) = (Best::new(simd), zero);
    let mut cuts = f32x8::simd_from(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    for eight in eights() {
        // Summed within the eight first, so that successive eights overlap in the processor.
        let (mut heads, mut within) = ([zero; 8], zero);
        for (head, bin) in heads.iter_mut().zip(eight) {
            within += vector(bin);
            *head = before + within;
        }
        before = heads[7];
        let pair = |i: usize| heads[i].combine(heads[i + 1]);
        let (low, high) = (pair(0).deinterleave(pair(2)), pair(4).deinterleave(pair(6)));
        let ((sum, rows), (mass, treated)) =
            (low.0.deinterleave(high.0), low.1.deinterleave(high.1));
        let left = Left { sum, mass, rows, treated };
        best.offer(criterion.gains(left, total, f32x8::splat(simd, direction)), cuts);
        cuts += 8.0;
    }
    let (gain, _, cut) = best.winner(8);
    (gain, cut)
}

/// Finds splits of categories, at a cost that follows the rows and the levels present.
pub struct LevelSearch {
    bins: Box<[Stats; 256]>,
    present: Vec<(f32, u8)>,
    ordered: Vec<Stats>,
}

impl Default for LevelSearch {
    fn default() -> Self {
        Self { bins: Box::new([Stats::default(); 256]), present: Vec::new(), ordered: Vec::new() }
    }
}

impl LevelSearch {
    /// The gain of the best split of a lane's levels, and the levels that go right. Levels that
    /// the node lacks go with the heavier side.
    #[inline(always)]
    pub fn best_set<S: Simd, R: Rule>(
        &mut self,
        simd: S,
        binned: &Binned,
        lane: u16,
        rule: R,
        cases: &[Case],
        criterion: &Criterion,
    ) -> (f32, CodeSet) {
        let (codes, stride) = (&binned.codes()[usize::from(lane)..], binned.stride());
        let (mut seen, mut count) = ([0; 257], 0);
        for case in cases {
            let code = codes[case.row as usize * stride];
            let bin = &mut self.bins[usize::from(code)];
            seen[count] = code;
            count += usize::from(bin.rows == 0.0);
            bin.add_scaled(rule.stats(case), 1.0);
        }

        // The best split is a head of the levels in order of their means. One row's worth of
        // shrinkage keeps a level with no mass in the middle.
        let bin = |code: u8| self.bins[usize::from(code)];
        let mass: f32 = seen[..count].iter().map(|&code| bin(code).mass).sum();
        let mean = |code| bin(code).sum / (bin(code).mass + mass / cases.len() as f32);
        self.present.clear();
        self.present.extend(seen[..count].iter().map(|&code| (mean(code), code)));
        self.present.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        self.ordered.clear();
        let take = |&(_, code): &(f32, u8)| std::mem::take(&mut self.bins[usize::from(code)]);
        self.ordered.extend(self.present.iter().map(take));
        let (gain, cut) = best_prefix(simd, &self.ordered, criterion, 0.0);

        let head = (usize::from(cut) + 1).min(count);
        let head_is_light =
            2.0 * self.ordered[..head].iter().map(|bin| bin.mass).sum::<f32>() < mass;
        let light = if head_is_light { &self.present[..head] } else { &self.present[head..] };
        let set: CodeSet = light.iter().map(|&(_, code)| code).collect();

        // Sorting noise finds a gain of about 2/π for each level, which would crowd out real
        // splits on other columns.
        let chance = std::f32::consts::FRAC_2_PI * count.saturating_sub(3) as f32 * criterion.noise;
        ((gain - chance).max(1e-3 * gain), if head_is_light { set.complement() } else { set })
    }
}
