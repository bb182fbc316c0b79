//! Linear and additive base learners.
//!
//! Each makes one pass over the rows for the cross-products of every fold, and then fits and
//! cross-validates on those alone.

mod additive;
mod curve;
pub(crate) mod design;
pub mod logistic;
pub mod model;
mod moments;
mod path;
pub mod regression;
mod solvers;
pub mod splines;

use ceteris_core::{Context, Encoder, Folds, Result, Sample, check};

use design::Design;
use model::{LinearModel, Link};
use moments::{Moments, Working};
use path::Solution;

/// The settings that the penalised learners share.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Tuning {
    folds: usize,
    reach: f64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { folds: Folds::DEFAULT, reach: 0.5 }
    }
}

/// Writes the setters of a learner with a field `tuning: Tuning`.
macro_rules! tuning_setters {
    () => {
        /// Sets the number of folds that choose the penalty, from 2 to 20 (default 5).
        pub fn folds(mut self, folds: usize) -> Self {
            self.tuning.folds = folds;
            self
        }

        /// Sets how far a slope is followed beyond either end of a covariate's range, as a
        /// multiple of that range (default 0.5). Infinity sets no limit.
        pub fn extrapolation(mut self, reach: f64) -> Self {
            self.tuning.reach = reach;
            self
        }
    };
}
use tuning_setters;

/// The rows of positive weight, so that the others cannot move a range, a knot or a fold.
pub(crate) fn weighted_rows(sample: &Sample) -> Result<Sample> {
    match sample.weights().filter(|weights| weights.contains(&0.0)) {
        Some(weights) => {
            sample.subset(&(0..weights.len()).filter(|&row| weights[row] > 0.0).collect::<Vec<_>>())
        }
        None => Ok(sample.clone()),
    }
}

/// A least-squares problem in a response of mean 0 and of size at most 1.
struct Problem {
    sample: Sample,
    design: Design,
    folds: Option<Folds>,
    origin: f64,
    unit: f64,
}

impl Problem {
    /// A problem with an indicator for every level, and folds if its penalty is to be chosen.
    fn new(sample: &Sample, tuning: Tuning, choose: bool, context: &Context) -> Result<Self> {
        check::within("folds", tuning.folds, 2..=20)?;
        let sample = weighted_rows(sample)?;
        let design = Design::new(Encoder::fit(sample.covariates())?, tuning.reach)?;
        let folds = (choose && sample.clusters().count() > 1)
            .then(|| Folds::of_sample(&sample, tuning.folds, context.seed()))
            .transpose()?;
        let origin = sample.mean();
        let unit = sample.target().iter().fold(1e-300, |unit, y| (y - origin).abs().max(unit));
        Ok(Self { sample, design, folds, origin, unit })
    }

    fn moments(&self, context: &Context) -> Result<Vec<Moments>> {
        let working =
            |y, _| Working { response: (y - self.origin) / self.unit, weight: 1.0, loss: 0.0 };
        Moments::of_folds(&self.design, &self.sample, self.folds.as_ref(), None, working, context)
    }

    fn model(&self, solution: Solution) -> Result<LinearModel> {
        let mut coefficients = solution.coefficients * self.unit;
        coefficients[self.design.width()] += self.origin;
        LinearModel::new(self.design.clone(), coefficients, Link::Identity, solution.penalty)
    }
}

fn check_penalty(penalty: Option<f64>) -> Result<()> {
    penalty.map_or(Ok(()), |penalty| check::within("penalty", penalty, 0.0..=f64::INFINITY))
}
