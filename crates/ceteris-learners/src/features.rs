//! Covariates as standardised single-precision columns.

use std::ops::Range;

use ceteris_core::{Covariates, Encoder, Result, Scale};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

/// The rows encoded at a time, which bounds the double-precision copy.
const BLOCK: usize = 8192;

/// One column of the design matrix that varies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feature {
    position: usize,
    mean: f64,
    unit: f64,
    /// The standardised range, to which new rows are held so that no term extrapolates.
    pub range: (f32, f32),
    pub is_binary: bool,
}

impl Feature {
    /// Describes a column, unless it is constant.
    pub fn of(position: usize, values: &[f64]) -> Option<Self> {
        let (low, high) = values
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        if low >= high {
            return None;
        }
        let is_binary = values.iter().all(|&value| value == low || value == high);
        let scale = Scale::of(values);
        let scaled: Array1<_> = values.iter().map(|&value| scale.apply(value)).collect();
        let unit = scale.unit * if is_binary { 0.5 } else { scaled.std(0.0) };
        let mean = scale.restore(scaled.mean()?);
        let range = (((low - mean) / unit) as f32, ((high - mean) / unit) as f32);
        (range.0 < range.1).then_some(Self { position, mean, unit, range, is_binary })
    }

    pub fn apply(&self, value: f64) -> f32 {
        (((value - self.mean) / self.unit) as f32).max(self.range.0).min(self.range.1)
    }
}

/// How covariates become [`Columns`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Features {
    encoder: Encoder,
    pub list: Vec<Feature>,
}

ceteris_core::validated!(Features, |features| {
    features.list.iter().all(|feature| feature.position < features.encoder.width())
});

impl Features {
    pub fn learn(x: &Covariates) -> Result<Self> {
        let encoder = Encoder::fit(x)?;
        let (mut list, mut position) = (Vec::new(), 0);
        for field in x.schema().fields() {
            let one = x.select([&field.name])?;
            for column in Encoder::fit(&one)?.encode(&one)?.columns() {
                list.extend(Feature::of(position, &column.to_vec()));
                position += 1;
            }
        }
        Ok(Self { encoder, list })
    }

    pub fn columns(&self, x: &Covariates, rows: Range<usize>) -> Result<Columns> {
        let mut columns = vec![Vec::with_capacity(rows.len()); self.list.len()];
        for first in rows.clone().step_by(BLOCK) {
            let block: Vec<_> = (first..rows.end.min(first + BLOCK)).collect();
            let matrix = self.encoder.encode(&x.subset(&block)?)?;
            for (column, feature) in columns.iter_mut().zip(&self.list) {
                column.extend(matrix.column(feature.position).iter().map(|&v| feature.apply(v)));
            }
        }
        Ok(Columns(columns))
    }
}

/// The values of each feature.
pub struct Columns(pub Vec<Vec<f32>>);

impl Columns {
    /// The values with a row for each of the `rows` rows.
    pub fn matrix(&self, rows: usize) -> Array2<f32> {
        Array2::from_shape_fn((rows, self.0.len()), |(row, feature)| self.0[feature][row])
    }

    pub fn rows(&self, rows: &[usize]) -> Self {
        Self(self.0.iter().map(|column| rows.iter().map(|&row| column[row]).collect()).collect())
    }
}
