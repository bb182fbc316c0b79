//! Cross-products, which are all that a linear fit needs of the rows.

use std::ops::Range;

use ceteris_core::{Context, Folds, Result, Sample};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use super::design::{BLOCK, Design};
use crate::meta::each;

/// The weighted cross-products of the features, the constant and the response, in that order.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    products: Array2<f64>,
    /// The weighted sum of the rows' [`Working::loss`].
    pub loss: f64,
}

/// What one row brings to a weighted least-squares problem.
pub(crate) struct Working {
    pub response: f64,
    /// Multiplies the row's own weight.
    pub weight: f64,
    pub loss: f64,
}

impl Moments {
    fn zeros(width: usize) -> Self {
        Self { products: Array2::zeros((width + 2, width + 2)), loss: 0.0 }
    }

    /// The moments of each fold, or of all rows, in one pass. `working` is given a row's target
    /// and its linear predictor under `current`, or 0 without.
    pub fn of_folds(
        design: &Design,
        sample: &Sample,
        folds: Option<&Folds>,
        current: Option<ArrayView1<'_, f64>>,
        working: impl Fn(f64, f64) -> Working + Sync,
        context: &Context,
    ) -> Result<Vec<Self>> {
        let (width, count) = (design.width(), folds.map_or(1, Folds::count));
        let fold_of = |row: usize| folds.map_or(0, |folds| usize::from(folds.ids()[row]));
        let blocks = sample.rows().div_ceil(BLOCK);
        let task = context.task("blocks of rows", blocks);
        let add_block = |sums: &mut [Self], rows: Range<usize>| {
            let mut rows: Vec<_> = rows.collect();
            rows.sort_by_key(|&row| fold_of(row));
            let mut block = design.block(sample.covariates(), &rows)?;
            let predictors = current.map(|current| super::design::combine(&block, current));
            let mut roots = Array1::zeros(rows.len());
            for (at, &row) in rows.iter().enumerate() {
                let own = working(sample.target()[row], predictors.as_ref().map_or(0.0, |p| p[at]));
                block[[width + 1, at]] = own.response;
                roots[at] = (sample.weight(row) * own.weight).sqrt();
                sums[fold_of(row)].loss += sample.weight(row) * own.loss;
            }
            block *= &roots;
            let mut start = 0;
            for run in rows.chunk_by(|&a, &b| fold_of(a) == fold_of(b)) {
                sums[fold_of(run[0])].add_lower(&block, start..start + run.len());
                start += run.len();
            }
            task.advance(1)
        };

        // The shares follow from the sizes alone, so sums round alike on any number of threads.
        let affordable = (1 << 24) / (count * (width + 2).pow(2));
        let shares = (blocks / 4).min(affordable).clamp(1, 32);
        let parts = each(shares, |share| {
            let mut sums = vec![Self::zeros(width); count];
            for block in share * blocks / shares..(share + 1) * blocks / shares {
                add_block(&mut sums, block * BLOCK..sample.rows().min((block + 1) * BLOCK))?;
            }
            Ok(sums)
        })?;
        let whole = |fold| Self::sum(width, parts.iter().map(|part| &part[fold])).mirrored();
        Ok((0..count).map(whole).collect())
    }

    /// Adds some columns of a block to the lower triangle, in panels that skip most of the upper.
    fn add_lower(&mut self, block: &Array2<f64>, columns: Range<usize>) {
        const PANEL: usize = 48;
        let part = block.slice(s![.., columns]);
        for start in (0..part.nrows()).step_by(PANEL) {
            let end = part.nrows().min(start + PANEL);
            let (tall, panel) = (part.slice(s![start.., ..]), part.slice(s![start..end, ..]));
            let mut sums = self.products.slice_mut(s![start.., start..end]);
            general_mat_mul(1.0, &tall, &panel.t(), 1.0, &mut sums);
        }
    }

    fn mirrored(mut self) -> Self {
        for row in 0..self.products.nrows() {
            (0..row).for_each(|column| self.products[[column, row]] = self.products[[row, column]]);
        }
        self
    }

    /// The moments of several sets of rows together.
    pub fn sum<'a>(width: usize, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().fold(Self::zeros(width), |sum, part| Self {
            products: sum.products + &part.products,
            loss: sum.loss + part.loss,
        })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.products.nrows() - 2
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.products[[self.width(), self.width()]]
    }

    /// The weighted sum of squares of a linear predictor less `times` the response.
    pub fn squares(&self, coefficients: &Array1<f64>, times: f64) -> f64 {
        let contrast: Array1<f64> = coefficients.iter().copied().chain([-times]).collect();
        let used = contrast.iter().zip(self.products.rows()).filter(|(c, _)| **c != 0.0);
        used.map(|(c, products)| c * products.dot(&contrast)).sum::<f64>().max(0.0)
    }
}

/// Normal equations in features of mean 0 and variance 1. A constant feature is all zeros.
#[derive(Clone, Debug)]
pub(crate) struct Equations {
    /// The features' correlations.
    pub gram: Array2<f64>,
    /// Their covariances with the response.
    pub cross: Array1<f64>,
    /// Their standard deviations before scaling.
    pub spreads: Array1<f64>,
    inverse_spreads: Array1<f64>,
    means: Array1<f64>,
    level: f64,
}

impl Equations {
    pub fn new(moments: &Moments) -> Self {
        let width = moments.width();
        let mut products = &moments.products / moments.weight().max(f64::MIN_POSITIVE);
        let (means, raw) = (products.row(width).to_owned(), products.diag().to_owned());
        for (mut row, &mean) in products.rows_mut().into_iter().zip(&means) {
            row.scaled_add(-mean, &means);
        }
        let spreads = Array1::from_shape_fn(width, |j| {
            // What is left of a constant after centring is rounding error.
            let variance = products[[j, j]];
            if variance > 1e-12 * raw[j] + 1e-200 { variance.sqrt() } else { 0.0 }
        });
        let inverse = spreads.mapv(|spread| if spread > 0.0 { spread.recip() } else { 0.0 });
        Self {
            gram: &products.slice(s![..width, ..width])
                * &inverse
                * inverse.view().insert_axis(Axis(1)),
            cross: &products.slice(s![width + 1, ..width]) * &inverse,
            level: means[width + 1],
            means: means.slice_move(s![..width]),
            inverse_spreads: inverse,
            spreads,
        }
    }

    /// The features' coefficients and the intercept, from coefficients of the scaled features.
    pub fn restore(&self, scaled: &Array1<f64>) -> Array1<f64> {
        let slopes = scaled * &self.inverse_spreads;
        let intercept = self.level - slopes.dot(&self.means);
        slopes.into_iter().chain([intercept]).collect()
    }

    /// The best fit without any feature.
    pub fn constant(&self) -> Array1<f64> {
        self.restore(&Array1::zeros(self.cross.len()))
    }
}
