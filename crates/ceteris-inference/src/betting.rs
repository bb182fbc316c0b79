//! Finite-sample intervals for a bounded mean (Waudby-Smith and Ramdas 2024).

use ceteris_core::Interval;

/// The largest share of the capital that one observation can lose. After a run of zeros the
/// interval's width is inversely proportional to it.
const STAKE: f64 = 0.9;

/// An interval for the weighted mean of independent `(value, weight)` pairs in random order, both
/// between 0 and 1. It misses on each side with probability at most `error`.
pub(crate) fn interval(units: &[(f64, f64)], error: f64) -> Interval {
    // Each bet is sized by the variance of the units before it, starting from the largest possible.
    let (mut total, mut mass, mut squares) = (0.5, 1.0, 0.25);
    let bet = |(seen, &(value, weight)): (usize, &(f64, f64))| {
        let variance = squares / (seen + 1) as f64;
        total += weight * value;
        mass += weight;
        squares += (weight * (value - total / mass)).powi(2);
        (-2.0 * error.ln() / (units.len() as f64 * variance)).sqrt() * weight
    };
    let bets: Vec<_> = units.iter().enumerate().map(bet).collect();

    // Whether betting that the mean exceeds `mean` ever multiplies the capital by `1 / error`.
    let lower_end = |value: fn(f64) -> f64| {
        let rejected = |mean: f64| {
            let mut capital = 1.0;
            units.iter().zip(&bets).any(|(&(own, weight), bet)| {
                capital *= 1.0 + bet.min(weight * STAKE / mean) * (value(own) - mean);
                capital * error >= 1.0
            })
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..48 {
            let middle = (low + high) / 2.0;
            *(if rejected(middle) { &mut low } else { &mut high }) = middle;
        }
        low
    };
    let (lower, upper) = (lower_end(|value| value), 1.0 - lower_end(|value| 1.0 - value));
    // The two games can cross, in which case one of them has already missed.
    Interval { lower: lower.min(upper), upper: upper.max(lower) }
}
