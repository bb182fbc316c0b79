//! A causal forest's effect at a row, and its variance by the bootstrap of little bags (Athey,
//! Tibshirani and Wager 2019, section 4).
//!
//! Two trees share each half-sample. The spread between pairs, less the spread within them, is
//! the spread that a forest of endless trees would show across half-samples.

use std::ops::Range;

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::engine::jury::{Jury, in_blocks};

pub(crate) const BAG_SIZE: usize = 2;

/// The whole sample's slope, on which a row falls back if its leaves hold only one arm.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Anchor {
    slope: f64,
    /// A sliver of the whole sample's variance of the treatment.
    information: f64,
}

impl Anchor {
    pub fn new([mass, y, w, yw, ww]: [f64; 5]) -> Option<Self> {
        let spread = ww * mass - w * w;
        let anchor = Self {
            slope: (yw * mass - y * w) / spread,
            information: 1e-6 * spread / (mass * mass),
        };
        (spread > 1e-10 * mass * mass).then_some(anchor)
    }

    /// The slope from moments summed over trees, and the weights that turn one leaf's moments
    /// into its part of the slope's error. NaN if no tree contributed.
    pub fn solve(&self, [mass, y, w, yw, ww]: [f64; 5]) -> (f64, [f64; 5]) {
        let (y, w) = (y / mass, w / mass);
        let information = (ww / mass - w * w).max(0.0) + self.information;
        let slope = (yw / mass - y * w + self.information * self.slope) / information;
        let intercept = y - slope * w;
        // The leaf's mean of (w - w̄)(y - intercept - slope w), expanded in its moments.
        let influence = [w * intercept, -w, slope * w - intercept, 1.0, -slope];
        (slope, influence.map(|weight| weight / (information * mass)))
    }
}

/// The effect and its variance at each row, both NaN where fewer than two bags contribute.
pub(crate) fn effects_and_variances(jury: &Jury<'_, 5>, anchor: Anchor) -> Vec<[f64; 2]> {
    let mut output = vec![[0.0; 2]; jury.binned.rows()];
    // The leaves of a block are kept for the second pass, so many trees mean short blocks.
    let most = ((1 << 21) / jury.members.len()).min(4096);
    in_blocks(&mut output, most, |block, output| fill_block(jury, anchor, block, output));
    output
}

fn fill_block(jury: &Jury<'_, 5>, anchor: Anchor, block: Range<usize>, output: &mut [[f64; 2]]) {
    let mut sums = vec![[0.0; 5]; block.len()];
    let mut leaves = Vec::with_capacity(block.len() * jury.members.len());
    jury.add_block(block.clone(), &mut sums, |found| leaves.extend_from_slice(found));
    let (slopes, influences): (Vec<_>, Vec<_>) = sums.into_iter().map(|s| anchor.solve(s)).unzip();

    // For each row: the squared sums of the pairs, their squared differences, and their number.
    let mut spreads = vec![[0.0; 3]; block.len()];
    let (mut rows, mut unread) = (Vec::new(), &leaves[..]);
    for (bag, [first, second]) in jury.members.as_chunks::<BAG_SIZE>().0.iter().enumerate() {
        jury.rows_for(bag * BAG_SIZE, block.clone(), &mut rows);
        let (pair, rest) = unread.split_at(BAG_SIZE * rows.len());
        unread = rest;
        let (first, second) = (first.leaves(), second.leaves());
        for ((&row, &a), &b) in rows.iter().zip(pair).zip(&pair[rows.len()..]) {
            let position = row as usize - block.start;
            let weights = &influences[position];
            let error = |leaf: [f32; 5]| {
                let term = |i: usize| weights[i] * f64::from(leaf[i]);
                (term(0) + term(2)) + (term(1) + term(3)) + term(4)
            };
            let (a, b) = (error(first[a as usize]), error(second[b as usize]));
            let [between, within, bags] = &mut spreads[position];
            *between += (a + b) * (a + b);
            *within += (a - b) * (a - b);
            *bags += 1.0;
        }
    }
    for ((output, slope), [between, within, bags]) in output.iter_mut().zip(slopes).zip(spreads) {
        let variance = || variance(between * bags, within * bags, bags);
        *output = if bags >= 2.0 { [slope, variance()] } else { [f64::NAN; 2] };
    }
}

/// The difference of the two spreads can be negative by chance, so this takes its posterior mean
/// under a flat prior on positive values, and adds the noise of having only so many trees.
fn variance(between: f64, within: f64, bags: f64) -> f64 {
    let (estimate, error) = (between - within, between.max(within) * (2.0 / bags).sqrt());
    if error == 0.0 {
        return 0.0;
    }
    let (z, normal) = (estimate / error, Normal::standard());
    // Far to the left the density and the tail both underflow, and their ratio tends to -z - 1/z.
    let positive = if z > -30.0 { z + normal.pdf(z) / normal.cdf(z) } else { -1.0 / z };
    error * positive + between / bags
}
