//! What a picture draws, in the units of its axes.

use ceteris_core::Interval;

/// A value at one position, and a range around it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub at: f64,
    pub value: f64,
    pub range: Interval,
}

impl Point {
    pub fn bare(at: f64, value: f64) -> Self {
        Self { at, value, range: Interval { lower: value, upper: value } }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Series {
    /// Its name in the legend, if not empty.
    pub label: String,
    pub points: Vec<Point>,
}

impl Series {
    pub fn new(label: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self { label: label.into(), points: points.into_iter().collect() }
    }

    /// The outline of each group's histogram of `(value, weight)`, in shares, on common bins.
    pub fn histograms<'a>(groups: &[(&'a String, Vec<(f64, f64)>)]) -> Vec<Self> {
        let values = groups.iter().flat_map(|(_, values)| values).map(|&(value, _)| value);
        let (least, greatest) = extent(values);
        let longest = groups.iter().map(|(_, values)| values.len()).max().unwrap_or(0);
        let bins = (2.0 * (longest as f64).cbrt()).clamp(5.0, 60.0) as usize;
        // Values that differ only by rounding make one narrow bar in the middle.
        let size = least.abs().max(greatest.abs());
        let margin = if greatest - least > 1e-6 * size { 0.0 } else { 0.1 * size.max(1e-3) };
        let bins = if margin > 0.0 { 21 } else { bins };
        let (start, width) = (least - margin, (greatest - least + 2.0 * margin) / bins as f64);
        let outline = |(label, values): &(&'a String, Vec<(f64, f64)>)| {
            let mut masses = vec![0.0; bins];
            for (value, weight) in values {
                masses[(((value - start) / width) as usize).min(bins - 1)] += weight;
            }
            let total = masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let corners = |(bin, mass): (usize, &f64)| {
                [bin, bin + 1].map(|edge| Point::bare(start + edge as f64 * width, mass / total))
            };
            Self::new(*label, masses.iter().enumerate().flat_map(corners))
        };
        groups.iter().map(outline).collect()
    }
}

/// The least and the greatest.
pub(crate) fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(least, greatest): (f64, f64), value| (least.min(value), greatest.max(value));
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}
