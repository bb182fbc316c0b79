//! The lasso and ridge regression on normal equations.

use ceteris_core::{Context, Error, Result, linalg};
use ndarray::{Array1, Array2, Zip};

use super::moments::Equations;
use super::path::Path;

/// Coordinate descent for `½ βᵀGβ − cᵀβ + Σ penalty_j |β_j|`.
pub(crate) struct Descent {
    coefficients: Array1<f64>,
    /// `c − Gβ`.
    gradient: Array1<f64>,
}

impl Descent {
    pub fn new(equations: &Equations) -> Self {
        Self::from(equations, Array1::zeros(equations.cross.len()))
    }

    pub fn from(equations: &Equations, coefficients: Array1<f64>) -> Self {
        Self { gradient: &equations.cross - equations.gram.dot(&coefficients), coefficients }
    }

    /// Updates each coefficient once, and returns the largest change.
    fn sweep(&mut self, equations: &Equations, penalty: impl Fn(usize) -> f64) -> f64 {
        let mut largest = 0.0_f64;
        for (feature, coefficient) in self.coefficients.iter_mut().enumerate() {
            let free = *coefficient + self.gradient[feature];
            let shrunk = (free.abs() - penalty(feature)).max(0.0).copysign(free);
            let change = shrunk - *coefficient;
            if change != 0.0 {
                *coefficient = shrunk;
                self.gradient.scaled_add(-change, &equations.gram.row(feature));
                largest = largest.max(change.abs());
            }
        }
        largest
    }

    /// Solves to full precision.
    pub fn converge(
        mut self,
        equations: &Equations,
        penalties: &Array1<f64>,
        context: &Context,
    ) -> Result<Array1<f64>> {
        const ROUNDS: usize = 500;
        let tolerance = 1e-12 * self.ceiling(equations);
        let task = context.task("rounds of descent", ROUNDS);
        for _ in 0..ROUNDS {
            if (0..50).any(|_| self.sweep(equations, |j| penalties[j]) <= tolerance) {
                return Ok(self.coefficients + 0.0);
            }
            self.leap(equations, penalties);
            task.advance(1)?;
        }
        Err(Error::Numerical("the lasso did not converge; raise its penalty".into()))
    }

    /// Moves to the exact solution for the present signs, stopping to drop each coefficient that
    /// reaches zero on the way. Descent alone crawls when features are nearly collinear.
    fn leap(&mut self, equations: &Equations, penalties: &Array1<f64>) {
        for _ in 0..20 {
            let beta = &mut self.coefficients;
            let active: Vec<_> = (0..beta.len()).filter(|&j| beta[j] != 0.0).collect();
            // The small ridge turns a flat direction into a long step, which a zero then ends.
            let gram = Array2::from_shape_fn((active.len(), active.len()), |(a, b)| {
                equations.gram[[active[a], active[b]]] + if a == b { 1e-10 } else { 0.0 }
            });
            let Ok(factor) = linalg::cholesky(gram.view()) else { return };
            let pull = |&j: &usize| self.gradient[j] - penalties[j].copysign(beta[j]);
            let pulls: Array1<f64> = active.iter().map(pull).collect();
            let direction = linalg::cholesky_solve(factor.view(), pulls.view());
            let moves = || active.iter().copied().zip(&direction);
            let stop = moves()
                .map(|(j, change)| (j, -beta[j] / change))
                .filter(|(_, length)| (0.0..1.0).contains(length))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            moves().for_each(|(j, change)| beta[j] += stop.map_or(1.0, |stop| stop.1) * change);
            stop.inspect(|&(j, _)| beta[j] = 0.0);
            self.gradient = &equations.cross - equations.gram.dot(beta);
            if stop.is_none() {
                return;
            }
        }
    }
}

impl Path for Descent {
    const RATIO: f64 = 0.75;
    const STEPS: usize = 44;

    fn ceiling(&self, equations: &Equations) -> f64 {
        equations.cross.fold(0.0, |largest, cross| cross.abs().max(largest))
    }

    fn solve(&mut self, equations: &Equations, penalty: f64) -> Array1<f64> {
        if !(0..100).any(|_| self.sweep(equations, |_| penalty) <= 2e-3 * penalty) {
            self.leap(equations, &Array1::from_elem(self.gradient.len(), penalty));
        }
        // Adding zero turns a negative zero into a plain one.
        &self.coefficients + 0.0
    }
}

/// Ridge regression at any penalty from one eigendecomposition.
pub(crate) struct Spectrum {
    values: Array1<f64>,
    vectors: Array2<f64>,
}

impl Spectrum {
    pub fn new(equations: &Equations) -> Result<Self> {
        let (values, vectors) = linalg::symmetric_eigen(equations.gram.view())?;
        Ok(Self { values, vectors })
    }
}

impl Path for Spectrum {
    const RATIO: f64 = 0.5;
    const STEPS: usize = 40;

    fn ceiling(&self, _: &Equations) -> f64 {
        200.0 * self.values.first().unwrap_or(&0.0)
    }

    fn solve(&mut self, equations: &Equations, penalty: f64) -> Array1<f64> {
        let rotated = Zip::from(&equations.cross.dot(&self.vectors)).and(&self.values).map_collect(
            |cross, &value| {
                let is_rounding = value <= linalg::RANK_CUTOFF * self.values[0];
                if is_rounding { 0.0 } else { cross / (value + penalty) }
            },
        );
        self.vectors.dot(&rotated)
    }
}
