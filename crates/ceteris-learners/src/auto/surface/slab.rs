//! The prior of a term's coefficient: a mixture of normals whose weights follow the other terms.

use ceteris_core::Generator;
use rand::RngExt;

use super::regression::Signal;

const SCALES: usize = 10;

/// Standard deviations in units of the noise's, each three times the last, and their weights.
#[derive(Clone, Copy)]
pub struct Slab {
    variances: [f64; SCALES],
    weights: [f64; SCALES],
}

impl Slab {
    /// The smallest scale is what `rows` rows can just detect. `in_use` lists the variances that
    /// terms of the same kind have now.
    pub fn new(rows: f64, in_use: impl Iterator<Item = f64>) -> Self {
        let smallest = (16.0 / rows).min(0.1);
        let variances: [_; SCALES] = std::array::from_fn(|i| smallest * 9_f64.powi(i as i32));
        let mut weights = variances.map(|v| 1.0 / (1.0 + ((v / 0.25).ln() / 3.0).powi(2)));
        for variance in in_use {
            let scale = variances.partition_point(|&v| 3.0 * v < variance).min(SCALES - 1);
            weights[scale] += 0.6;
            weights[scale.saturating_sub(1)] += 0.2;
            weights[(scale + 1).min(SCALES - 1)] += 0.2;
        }
        let total: f64 = weights.iter().sum();
        Self { variances, weights: weights.map(|weight| weight / total) }
    }

    /// Each scale's part of the Bayes factor, and the logarithm of a multiplier that they share.
    fn parts(&self, Signal { information, score }: Signal, noise: f64) -> ([f64; SCALES], f64) {
        let kept = self.variances.map(|variance| (1.0 + variance * information).recip());
        let fit = |i: usize| score * score / (2.0 * noise) * self.variances[i] * kept[i];
        let best = fit(SCALES - 1);
        (std::array::from_fn(|i| self.weights[i] * kept[i].sqrt() * (fit(i) - best).exp()), best)
    }

    /// The log Bayes factor in favour of having the term.
    pub fn evidence(&self, signal: Signal, noise: f64) -> f64 {
        let (parts, shared) = self.parts(signal, noise);
        parts.iter().sum::<f64>().ln() + shared
    }

    /// Draws the term's prior variance from its posterior.
    pub fn draw(&self, signal: Signal, noise: f64, generator: &mut Generator) -> f64 {
        let (parts, _) = self.parts(signal, noise);
        let mut lot = generator.random::<f64>() * parts.iter().sum::<f64>();
        let scale = parts.iter().position(|part| {
            lot -= part;
            lot < 0.0
        });
        self.variances[scale.unwrap_or(SCALES - 1)]
    }
}
