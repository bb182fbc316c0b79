//! Penalised logistic regression.

use ceteris_core::{Context, Error, Learner, Result, Sample};
use ndarray::{Array1, s};

use super::model::{LinearModel, Link, sigmoid};
use super::moments::{Equations, Moments, Working};
use super::path::{Path, cross_validate};
use super::solvers::{Descent, Spectrum};
use super::{Problem, Tuning, check_penalty, tuning_setters};

/// Logistic regression with a lasso or ridge penalty, for targets from 0 to 1.
///
/// It minimises the weighted mean negative log likelihood plus the penalty of a
/// [`Lasso`](crate::Lasso) or [`Ridge`](crate::Ridge). Unless it is fixed, the penalty is
/// cross-validated by cluster on the likelihood's quadratic approximation about a constant, which
/// takes one pass over the rows and stays cautious when the classes can be separated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Logistic {
    penalty: Option<f64>,
    ridge: bool,
    tuning: Tuning,
}

impl Logistic {
    tuning_setters!();

    /// Fixes the penalty. Zero gives the maximum-likelihood fit.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Penalises the squares of the coefficients instead of their absolute values.
    pub fn ridge(self) -> Self {
        Self { ridge: true, ..self }
    }

    /// The cross-validated penalty, or `None` for a constant. It is floored at a small share of
    /// the sampling error, so that separable classes get finite coefficients.
    fn choose(
        &self,
        problem: &Problem,
        moments: &[Moments],
        context: &Context,
    ) -> Result<Option<f64>> {
        let (rows, variance) = (problem.sample.rows(), problem.origin * (1.0 - problem.origin));
        Ok(if self.ridge {
            let chosen = cross_validate(moments, rows, Spectrum::new, context)?.penalty;
            chosen.map(|penalty| variance * penalty.max(0.1 / rows as f64))
        } else {
            let start = |equations: &Equations| Ok(Descent::new(equations));
            let chosen = cross_validate(moments, rows, start, context)?.penalty;
            let floor = 0.05 * (variance / rows as f64).sqrt();
            chosen.map(|penalty| (penalty * problem.unit).max(floor))
        })
    }

    /// The minimum of the penalised quadratic approximation whose moments are `local`.
    fn newton_step(
        &self,
        local: &Moments,
        current: &Array1<f64>,
        penalty: &Penalty,
        context: &Context,
    ) -> Result<Array1<f64>> {
        let mut equations = Equations::new(local);
        // The penalty applies to columns standardised by the sample's weights, not the working ones.
        let ratios = ndarray::Zip::from(&penalty.spreads)
            .and(&equations.spreads)
            .map_collect(|own, &working| if working > 0.0 { own / working } else { 0.0 });
        let strength = penalty.total / local.weight();
        let scaled = if self.ridge || strength == 0.0 {
            // Rescaled to the penalty's own columns, where it is a multiple of the identity.
            let inverse = ratios.mapv(|ratio| if ratio > 0.0 { ratio.recip() } else { 0.0 });
            equations.gram *= &(&inverse * &inverse.view().insert_axis(ndarray::Axis(1)));
            equations.cross *= &inverse;
            Spectrum::new(&equations)?.solve(&equations, strength) * inverse
        } else {
            let start = &current.slice(s![..-1]) * &equations.spreads;
            Descent::from(&equations, start).converge(&equations, &(ratios * strength), context)?
        };
        Ok(equations.restore(&scaled))
    }

    /// Newton's method from `current`, halving any step that raises the objective.
    fn maximize(
        &self,
        problem: &Problem,
        mut current: Array1<f64>,
        penalty: &Penalty,
        context: &Context,
    ) -> Result<Array1<f64>> {
        let Problem { design, sample, .. } = problem;
        // A step is the last if it is far within the sampling error or, on request, the rounding.
        let tolerance = if self.penalty.is_some() { 1e-14 * sample.rows() as f64 } else { 0.5 };
        let (mut accepted, mut least) = (current.clone(), f64::INFINITY);
        for _ in 0..200 {
            let at = Some(current.view());
            let local = Moments::of_folds(design, sample, None, at, working, context)?.remove(0);
            let standardized = &current.slice(s![..-1]) * &penalty.spreads;
            let size = standardized.mapv(|c| if self.ridge { c * c / 2.0 } else { c.abs() }).sum();
            let objective = local.loss + penalty.total * size;
            if objective > least * (1.0 + 1e-12) {
                current = (current + &accepted) / 2.0;
                continue;
            }
            let next = self.newton_step(&local, &current, penalty, context)?;
            if local.squares(&(&next - &current), 0.0) <= tolerance {
                return Ok(next);
            }
            (accepted, least, current) = (current, objective, next);
        }
        Err(Error::Numerical(
            "logistic regression did not converge, as when a covariate separates the classes; \
             raise its penalty"
                .into(),
        ))
    }
}

/// The penalty on the sum of the rows' losses, and the spreads that standardise the features.
struct Penalty {
    total: f64,
    spreads: Array1<f64>,
}

fn working(target: f64, log_odds: f64) -> Working {
    let probability = sigmoid(log_odds);
    // The floor changes the length of a step, but not where the steps end.
    let weight = (probability * (1.0 - probability)).max(1e-10);
    let loss = log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p() - target * log_odds;
    Working { response: log_odds + (target - probability) / weight, weight, loss }
}

impl Learner for Logistic {
    type Model = LinearModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<LinearModel> {
        check_penalty(self.penalty)?;
        if let Some(row) = sample.target().iter().position(|y| !(0.0..=1.0).contains(y)) {
            let problem = "logistic regression needs values from 0 to 1; use it for binary \
                           outcomes and propensities, and another learner for effects";
            return Err(Error::value("target", row, problem));
        }
        let problem = Problem::new(sample, self.tuning, self.penalty.is_none(), context)?;
        let (moments, width) = (problem.moments(context)?, problem.design.width());
        let penalty = match self.penalty {
            None => self.choose(&problem, &moments, context)?,
            fixed => fixed,
        };
        let mean = problem.origin.clamp(1e-15, 1.0 - 1e-15);
        let mut coefficients = Array1::zeros(width + 1);
        coefficients[width] = (mean / (1.0 - mean)).ln();
        if let Some(penalty) = penalty.filter(|&penalty| mean == problem.origin && penalty < 1e100)
        {
            let whole = Moments::sum(width, &moments);
            let penalty = Penalty {
                total: penalty * whole.weight(),
                spreads: Equations::new(&whole).spreads,
            };
            coefficients = self.maximize(&problem, coefficients, &penalty, context)?;
        }
        LinearModel::new(problem.design, coefficients, Link::Logit, penalty)
    }
}
