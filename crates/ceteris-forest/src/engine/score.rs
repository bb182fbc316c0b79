//! The score of a split, for eight candidates at a time.

use fearless_simd::{f32x8, prelude::*};

use super::rule::Stats;

/// A split that leaves less than this share of the mass on one side is lopsided.
const LOPSIDED: f32 = 0.05;

/// The [`Stats`] to the left of eight candidate splits.
#[derive(Clone, Copy)]
pub struct Left<S: Simd> {
    pub sum: f32x8<S>,
    pub mass: f32x8<S>,
    pub rows: f32x8<S>,
    pub treated: f32x8<S>,
}

/// What a node asks of its split.
#[derive(Clone, Copy, Debug)]
pub struct Criterion {
    /// The fewest treated rows in a child.
    pub min_treated: f32,
    /// The fewest other rows in a child.
    pub min_others: f32,
    /// The gain that one fixed split of pure noise would show on average.
    pub noise: f32,
    /// What a lopsided split forfeits. Noise favours them and they make trees deep, but a ban
    /// would hide a rare group that really differs.
    pub lopsided_penalty: f32,
}

impl Criterion {
    /// The fall in weighted squared error from each split, or zero where it is not allowed.
    /// `direction` is 1 where the right must not be lower, -1 where it must not be higher, or 0.
    #[inline(always)]
    pub fn gains<S: Simd>(&self, left: Left<S>, total: Stats, direction: f32x8<S>) -> f32x8<S> {
        let all = |value: f32| f32x8::splat(left.sum.simd, value);
        let right_mass = all(total.mass) - left.mass;
        let excess = left.sum - left.mass * (total.sum / total.mass);
        let gain = (excess / left.mass) * (excess / right_mass) * total.mass;

        let (lighter, others) = (left.mass.min(right_mass), left.rows - left.treated);
        let fewest_treated = left.treated.min(all(total.treated) - left.treated);
        let fewest_others = others.min(all(total.rows - total.treated) - others);
        let allowed = fewest_treated.simd_ge(all(self.min_treated))
            & fewest_others.simd_ge(all(self.min_others))
            & lighter.simd_gt(all(1e-6 * total.mass))
            & (excess * direction).simd_le(all(0.0));
        let lopsided = lighter.simd_lt(all(LOPSIDED * total.mass));
        allowed.select(gain - lopsided.select(all(self.lopsided_penalty), all(0.0)), all(0.0))
    }
}

/// The best of a stream of candidates in each of eight positions.
#[derive(Clone, Copy)]
pub struct Best<S: Simd> {
    gain: f32x8<S>,
    cut: f32x8<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { gain: f32x8::splat(simd, 0.0), cut: f32x8::splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn offer(&mut self, gain: f32x8<S>, cut: f32x8<S>) {
        let better = gain.simd_gt(self.gain);
        *self = Self { gain: better.select(gain, self.gain), cut: better.select(cut, self.cut) };
    }

    /// The gain, position and cut of the best among the first `positions`.
    #[inline(always)]
    pub fn winner(&self, positions: usize) -> (f32, usize, u8) {
        // Gains are not negative, so they order as their bits do; the low bits carry the position.
        let key = |i: usize| if i < positions { self.gain[i].to_bits() | 7 } else { 7 } - i as u32;
        let position =
            7 - (std::array::from_fn::<_, 8, _>(key).into_iter().fold(0, u32::max) & 7) as usize;
        (self.gain[position], position, self.cut[position] as u8)
    }
}

/// The best threshold found so far in a node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threshold {
    pub gain: f32,
    pub lane: u16,
    pub cut: u8,
}

impl Threshold {
    #[inline(always)]
    pub fn offer(&mut self, other: Self) {
        *self = std::hint::select_unpredictable(other.gain > self.gain, other, *self);
    }
}
