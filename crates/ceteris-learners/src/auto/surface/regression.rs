//! Bayesian linear regression on a changing set of columns.
//!
//! Each coefficient has its own normal prior. The posterior covariance is kept by rank-one updates,
//! so that a new column is judged, with every coefficient integrated out, in one pass over the data.
//! Variances are in units of the noise's.

use std::iter::Sum;
use std::ops::Mul;

use ceteris_core::{Generator, Result, linalg};
use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::StandardNormal;

/// Values at some consecutive rows, and zero elsewhere.
#[derive(Clone, Default)]
pub struct Basis {
    pub first: usize,
    pub values: Vec<f32>,
}

impl Basis {
    /// The number of rows that in effect determine this column's coefficient.
    pub fn support(&self) -> f64 {
        let squares = Self { first: 0, values: self.values.iter().map(|v| v * v).collect() };
        self.dot(self).powi(2) / squares.dot(&squares)
    }

    pub fn dot(&self, other: &Self) -> f64 {
        let first = self.first.max(other.first);
        match (self.values.get(first - self.first..), other.values.get(first - other.first..)) {
            (Some(a), Some(b)) => dispatch!(Level::new(), simd => dot(simd, a, b)),
            _ => 0.0,
        }
    }
}

/// Adds up short runs in single precision and the runs in double, in an order that is the same on
/// every processor.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut total = f64::from(inner(a_rest, b_rest));
    for (a, b) in a.chunks(256).zip(b.chunks(256)) {
        let mut sums = [f32x8::splat(simd, 0.0); 4];
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
        for (a, b) in a.iter().zip(b) {
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum += f32x8::simd_from(simd, a[i]) * f32x8::simd_from(simd, b[i]);
            }
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            sums[0] += f32x8::simd_from(simd, a) * f32x8::simd_from(simd, b);
        }
        let s = <[f32; 8]>::from((sums[0] + sums[1]) + (sums[2] + sums[3])).map(f64::from);
        total += ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
    }
    total
}

#[inline(always)]
pub fn add_scaled(target: &mut [f32], factor: f32, values: &[f32]) {
    dispatch!(Level::new(), _ => {
        target.iter_mut().zip(values).for_each(|(target, value)| *target += factor * value)
    });
}

/// What the data say of one column's coefficient, given the other columns.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    /// The squared length of the part of the column that the others do not explain.
    pub information: f64,
    /// The column's product with the others' residual.
    pub score: f64,
}

/// A column's products with the target, itself and the columns in the model.
pub struct Products {
    target: f64,
    pub own: f64,
    others: Vec<f64>,
}

pub struct Regression {
    target: Basis,
    columns: Vec<Basis>,
    gram: Vec<Vec<f64>>,
    on_target: Vec<f64>,
    prior_variances: Vec<f64>,
    covariance: Vec<Vec<f64>>,
    pub means: Vec<f64>,
}

impl Regression {
    pub fn new(target: Basis) -> Self {
        Self {
            target,
            columns: Vec::new(),
            gram: Vec::new(),
            on_target: Vec::new(),
            prior_variances: Vec::new(),
            covariance: Vec::new(),
            means: Vec::new(),
        }
    }

    pub fn products(&self, column: &Basis) -> Products {
        let others = self.columns.iter().map(|other| column.dot(other)).collect();
        Products { target: column.dot(&self.target), own: column.dot(column), others }
    }

    /// The coefficients of a new column's regression on those in the model.
    fn projection(&self, products: &Products) -> Vec<f64> {
        let mut sums = vec![0.0; self.columns.len()];
        for (row, factor) in self.covariance.iter().zip(&products.others) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
        }
        sums
    }

    /// The signal of a new column, as an addition or in place of another.
    pub fn signal(&self, products: &Products, replacing: Option<usize>) -> Signal {
        let projection = self.projection(products);
        let mut information = products.own - inner(&products.others, &projection);
        let mut score = products.target - inner(&products.others, &self.means);
        if let Some(old) = replacing {
            let ratio = projection[old] / self.covariance[old][old];
            information += ratio * projection[old];
            score += ratio * self.means[old];
        }
        Signal { information, score }
    }

    /// The signal of a column in the model.
    pub fn signal_of(&self, index: usize) -> Signal {
        let precision = self.covariance[index][index].recip();
        let information = (precision - self.prior_variances[index].recip()).max(0.0);
        Signal { information, score: precision * self.means[index] }
    }

    /// Appends a column.
    pub fn add(&mut self, column: Basis, products: Products, prior_variance: f64) {
        let (signal, mut projection) = (self.signal(&products, None), self.projection(&products));
        let variance = (signal.information.max(0.0) + prior_variance.recip()).recip();
        projection.push(-1.0);
        self.means.push(0.0);
        self.covariance.iter_mut().for_each(|row| row.push(0.0));
        self.covariance.push(vec![0.0; projection.len()]);
        self.update(&projection, variance, -variance * signal.score);
        self.gram.iter_mut().zip(&products.others).for_each(|(row, &value)| row.push(value));
        self.gram.push(products.others.into_iter().chain([products.own]).collect());
        self.on_target.push(products.target);
        self.prior_variances.push(prior_variance);
        self.columns.push(column);
    }

    /// Removes a column, and puts the last in its place.
    pub fn remove(&mut self, index: usize) {
        let (along, precision) =
            (self.covariance[index].clone(), self.covariance[index][index].recip());
        self.update(&along, -precision, -precision * self.means[index]);
        for matrix in [&mut self.gram, &mut self.covariance] {
            matrix.swap_remove(index);
            matrix.iter_mut().for_each(|row| _ = row.swap_remove(index));
        }
        for vector in [&mut self.on_target, &mut self.prior_variances, &mut self.means] {
            vector.swap_remove(index);
        }
        self.columns.swap_remove(index);
    }

    /// Removes a column and appends another, whose products were taken before the removal.
    pub fn replace(&mut self, index: usize, column: Basis, mut products: Products, variance: f64) {
        self.remove(index);
        products.others.swap_remove(index);
        self.add(column, products, variance);
    }

    fn update(&mut self, along: &[f64], to_covariance: f64, to_means: f64) {
        for ((row, mean), own) in self.covariance.iter_mut().zip(&mut self.means).zip(along) {
            row.iter_mut()
                .zip(along)
                .for_each(|(cell, other)| *cell += to_covariance * own * other);
            *mean += to_means * own;
        }
    }

    /// The Cholesky factor of the posterior precision.
    fn factor(&self) -> Result<Array2<f64>> {
        let size = self.columns.len();
        let mut precision = Array2::from_shape_fn((size, size), |(i, j)| self.gram[i][j]);
        for (cell, variance) in precision.diag_mut().iter_mut().zip(&self.prior_variances) {
            *cell += variance.recip();
        }
        linalg::cholesky(precision.view())
    }

    /// Solves afresh for another target, which also sheds the rounding errors of the updates.
    pub fn refit(&mut self, target: Basis) -> Result<()> {
        self.on_target = self.columns.iter().map(|column| column.dot(&target)).collect();
        self.target = target;
        let factor = self.factor()?;
        let solve = |b: Array1<f64>| linalg::cholesky_solve(factor.view(), b.view()).to_vec();
        let unit = |i| Array1::from_shape_fn(self.means.len(), |j| f64::from(i == j));
        self.covariance = (0..self.means.len()).map(|i| solve(unit(i))).collect();
        self.means = solve(self.on_target.clone().into());
        Ok(())
    }

    /// The coefficients' posterior means for another target, and one draw of them.
    pub fn draw(
        &self,
        target: &Basis,
        noise: f64,
        generator: &mut Generator,
    ) -> Result<[Array1<f64>; 2]> {
        let factor = self.factor()?;
        let on_target: Array1<_> = self.columns.iter().map(|column| column.dot(target)).collect();
        let means = linalg::cholesky_solve(factor.view(), on_target.view());
        let normal: Array1<f64> =
            self.means.iter().map(|_| generator.sample::<f64, _>(StandardNormal)).collect();
        let error = linalg::cholesky_solve(factor.view(), factor.dot(&normal).view());
        let drawn = error * noise.sqrt() + &means;
        Ok([means, drawn])
    }

    /// What the priors add to the residuals' sum of squares.
    pub fn penalty(&self) -> f64 {
        self.means
            .iter()
            .zip(&self.prior_variances)
            .map(|(mean, variance)| mean * mean / variance)
            .sum()
    }

    pub fn target(&self) -> &Basis {
        &self.target
    }

    pub fn residuals(&self) -> Basis {
        let mut residuals = self.target.clone();
        for (column, &mean) in self.columns.iter().zip(&self.means) {
            add_scaled(&mut residuals.values[column.first..], -mean as f32, &column.values);
        }
        residuals
    }
}

#[inline(always)]
fn inner<T: Copy + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updates_agree_with_solving_afresh() {
        let wave = |first: usize, step: f32| Basis {
            first,
            values: (first..3000).map(|row| (row as f32 * step).sin() + 0.3).collect(),
        };
        let mut regression = Regression::new(wave(0, 0.301));
        for (first, step) in [(0, 0.3), (1000, 0.7), (0, 0.302), (77, 0.1)] {
            let column = wave(first, step);
            let products = regression.products(&column);
            regression.add(column, products, 0.5);
        }
        regression.remove(1);
        let (column, products) = (wave(5, 0.9), regression.products(&wave(5, 0.9)));
        let promised = regression.signal(&products, Some(0));
        regression.replace(0, column, products, 2.0);

        let updated = regression.means.clone();
        regression.refit(wave(0, 0.301)).unwrap();
        assert!(updated.iter().zip(&regression.means).all(|(a, b)| (a - b).abs() < 1e-9));
        let found = regression.signal_of(2);
        assert!((found.information - promised.information).abs() < 1e-6);
        assert!((found.score - promised.score).abs() < 1e-6);
    }
}
