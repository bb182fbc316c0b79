//! How differences in coordinates add up to a distance.

use serde::{Deserialize, Serialize};

/// How differences in coordinates add up to a distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Norm {
    /// The root of the sum of squared differences.
    #[default]
    Euclidean,
    /// The sum of absolute differences.
    Manhattan,
}

// Searches compare sums of terms, and take a root only to report a distance. Every sum runs over the
// axes in order and without fused operations, so all code paths and processors agree bit for bit.
impl Norm {
    /// The distance between two points of the same dimension.
    pub fn distance<'a>(
        self,
        a: impl IntoIterator<Item = &'a f64>,
        b: impl IntoIterator<Item = &'a f64>,
    ) -> f64 {
        self.root(a.into_iter().zip(b).map(|(a, b)| self.term(a - b)).sum())
    }

    #[inline(always)]
    pub(crate) fn term(self, difference: f64) -> f64 {
        match self {
            Self::Euclidean => difference * difference,
            Self::Manhattan => difference.abs(),
        }
    }

    #[inline(always)]
    pub(crate) fn root(self, sum: f64) -> f64 {
        match self {
            Self::Euclidean => sum.sqrt(),
            Self::Manhattan => sum,
        }
    }

    /// A sum strictly above that of every pair at most `distance` apart, despite rounding.
    pub(crate) fn sum_beyond(self, distance: f64) -> f64 {
        self.term(distance.next_up()).next_up()
    }
}
