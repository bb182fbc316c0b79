//! The design matrix of a linear model, made a block of rows at a time.

use std::ops::Range;

use ceteris_core::{Covariates, Encoder, Error, Result, Term, check};
use ndarray::{Array1, Array2, ArrayView1, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::curve::Curve;

/// The rows encoded at once, few enough to stay in cache.
pub(crate) const BLOCK: usize = 1024;

/// The most features that a model may have, since its cross-products grow with their square.
pub(crate) const MAX_FEATURES: usize = 2_000;

/// Moves a column near zero and to a width of 1, and bounds it there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub center: f64,
    pub factor: f64,
    low: f64,
    high: f64,
}

impl Placement {
    fn of(term: Term, reach: f64) -> Self {
        let Term::Value { fill, low, high } = term else {
            return Self { center: 0.0, factor: 1.0, low: 0.0, high: 1.0 };
        };
        let width = high - low;
        let factor = if width >= f64::MIN_POSITIVE { width.recip() } else { 0.0 };
        let margin = (reach * width).min(2.0 * check::LARGEST);
        Self { center: fill, factor, low: low - margin, high: high + margin }
    }

    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        (value.max(self.low).min(self.high) - self.center) * self.factor
    }
}

/// The features of a model: the encoded covariates, then the basis of each curve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Design {
    pub encoder: Encoder,
    pub placements: Vec<Placement>,
    pub curves: Vec<Curve>,
}

impl Design {
    /// Numbers are followed up to `reach` times their range beyond either end of it.
    pub fn new(encoder: Encoder, reach: f64) -> Result<Self> {
        check::within("extrapolation", reach, 0.0..=f64::INFINITY)?;
        if encoder.width() > MAX_FEATURES {
            let problem = format!(
                "make {} columns of numbers and indicators, and this learner takes \
                 {MAX_FEATURES}; pool rare levels, or use trees",
                encoder.width()
            );
            return Err(Error::column("covariates", problem));
        }
        let placements = encoder.terms().iter().map(|&(_, term)| Placement::of(term, reach));
        Ok(Self { placements: placements.collect(), encoder, curves: Vec::new() })
    }

    /// The number of features, the intercept aside.
    pub fn width(&self) -> usize {
        self.encoder.width() + self.curves.iter().map(Curve::width).sum::<usize>()
    }

    /// Each curve with the features that hold its basis.
    pub fn curve_features(&self) -> impl Iterator<Item = (&Curve, Range<usize>)> {
        self.curves.iter().scan(self.encoder.width(), |next, curve| {
            *next += curve.width();
            Some((curve, *next - curve.width()..*next))
        })
    }

    /// A row for each feature, a row of ones and a spare row, with a column for each of `rows`.
    pub fn block(&self, x: &Covariates, rows: &[usize]) -> Result<Array2<f64>> {
        let (count, width) = (rows.len(), self.width());
        let (mut cells, _) = self.encoder.encode(x.subset(rows)?)?.into_raw_vec_and_offset();
        for (values, placement) in cells.chunks_mut(count).zip(&self.placements) {
            values.iter_mut().for_each(|value| *value = placement.apply(*value));
        }
        cells.resize((width + 2) * count, 0.0);
        cells[width * count..][..count].fill(1.0);
        for (curve, features) in self.curve_features() {
            let (before, basis) = cells.split_at_mut(features.start * count);
            for (row, &value) in before[curve.feature * count..][..count].iter().enumerate() {
                let (first, heights) = curve.basis(value);
                for (spline, height) in (first..).zip(heights) {
                    basis[spline * count + row] = height;
                }
            }
        }
        Array2::from_shape_vec((width + 2, count), cells).map_err(Error::other)
    }

    /// Applies `predict` to each [`block`](Self::block) of `x`, and joins the results.
    pub fn map_blocks(
        &self,
        x: &Covariates,
        predict: impl Fn(&Array2<f64>) -> Array1<f64> + Sync,
    ) -> Result<Array1<f64>> {
        let x = ceteris_core::Rows::conform(x, self.encoder.schema())?;
        let mut all = vec![0.0; x.rows()];
        all.par_chunks_mut(BLOCK).enumerate().try_for_each(|(index, part)| {
            let rows: Vec<_> = (index * BLOCK..).take(part.len()).collect();
            ndarray::aview_mut1(part).assign(&predict(&self.block(&x, &rows)?));
            Ok::<_, Error>(())
        })?;
        Ok(all.into())
    }
}

/// The linear predictor at each column of a block. The intercept is the last coefficient.
pub(crate) fn combine(block: &Array2<f64>, coefficients: ArrayView1<'_, f64>) -> Array1<f64> {
    let mut sum = Array1::zeros(block.ncols());
    for (feature, &coefficient) in coefficients.iter().enumerate().filter(|(_, c)| **c != 0.0) {
        sum.scaled_add(coefficient, &block.slice(s![feature, ..]));
    }
    sum
}
