//! Moving outcomes to a standard origin and unit.

use serde::{Deserialize, Serialize};

/// An origin and a unit for an outcome, so that a fit does not depend on how it was measured.
///
/// The origin is one of the values, so adding a constant to them all leaves the standardised
/// values exactly as they were. Two-valued outcomes become exactly 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// The value that becomes 0.
    pub origin: f64,
    /// The distance that becomes 1.
    pub unit: f64,
}

impl Scale {
    /// The median of finite `values`, and the median distance to it among those that differ.
    pub fn of(values: &[f64]) -> Self {
        let (low, high) = values
            .iter()
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &y| (low.min(y), high.max(y)));
        if low >= high {
            return Self { origin: values.first().copied().unwrap_or(0.0), unit: 1.0 };
        }
        if values.iter().all(|&y| y == low || y == high) {
            return Self { origin: low, unit: high - low };
        }
        let median = |mut values: Vec<f64>| {
            let middle = values.len() / 2;
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let origin = median(values.to_vec());
        let distances = values.iter().map(|y| (y - origin).abs()).filter(|&d| d != 0.0).collect();
        // The floor keeps the square of the wildest outlier within single precision.
        Self { origin, unit: median(distances).max((high - low) * 1e-9) }
    }

    /// Standardises a value.
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        (value - self.origin) / self.unit
    }

    /// Returns a standardised value to its own scale.
    #[inline]
    pub fn restore(&self, standardized: f64) -> f64 {
        self.origin + self.unit * standardized
    }
}
