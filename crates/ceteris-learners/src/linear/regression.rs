//! Least squares, ridge regression and the lasso.

use ceteris_core::{Context, Learner, Result, Sample};
use ndarray::Array1;

use super::model::LinearModel;
use super::moments::Equations;
use super::path::{Path, Solution, cross_validate};
use super::solvers::{Descent, Spectrum};
use super::{Problem, Tuning, check_penalty, tuning_setters};

/// Weighted least squares with an intercept.
///
/// Where columns are collinear or outnumber the rows, it gives the best fit whose standardised
/// coefficients are shortest. It follows its slopes without limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LeastSquares;

impl Learner for LeastSquares {
    type Model = LinearModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<LinearModel> {
        Ridge::default().penalty(0.0).extrapolation(f64::INFINITY).fit(sample, context)
    }
}

/// Ridge regression, which suits many small coefficients.
///
/// It minimises half the weighted mean squared error plus `penalty / 2` times the sum of squares
/// of the standardised columns' coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Ridge {
    penalty: Option<f64>,
    tuning: Tuning,
}

impl Ridge {
    tuning_setters!();

    /// Fixes the penalty, which is otherwise cross-validated by cluster.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }
}

impl Learner for Ridge {
    type Model = LinearModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<LinearModel> {
        check_penalty(self.penalty)?;
        let problem = Problem::new(sample, self.tuning, self.penalty.is_none(), context)?;
        let moments = problem.moments(context)?;
        problem.model(match self.penalty {
            None => cross_validate(&moments, problem.sample.rows(), Spectrum::new, context)?,
            Some(penalty) => {
                let equations = Equations::new(&moments[0]);
                let scaled = Spectrum::new(&equations)?.solve(&equations, penalty);
                Solution { coefficients: equations.restore(&scaled), penalty: Some(penalty) }
            }
        })
    }
}

/// The lasso, which suits a few large coefficients and sets the rest to zero.
///
/// It minimises half the weighted mean squared error plus `penalty` times the sum of the absolute
/// values of the standardised columns' coefficients.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_learners::Lasso;
/// use ndarray::Array2;
///
/// let x = Array2::from_shape_fn((200, 3), |(row, column)| ((row * (column + 2)) as f64).sin());
/// let sample = Sample::new(&x, x.column(1).mapv(|x| 3.0 * x))?;
/// let model = Lasso::default().fit(&sample, &Context::default())?;
/// assert_eq!(model.coefficients().round().to_vec(), [0.0, 3.0, 0.0]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Lasso {
    penalty: Option<f64>,
    tuning: Tuning,
}

impl Lasso {
    tuning_setters!();

    /// Fixes the penalty, in the target's unit. It is otherwise cross-validated by cluster.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }
}

impl Learner for Lasso {
    type Model = LinearModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<LinearModel> {
        check_penalty(self.penalty)?;
        let problem = Problem::new(sample, self.tuning, self.penalty.is_none(), context)?;
        let moments = problem.moments(context)?;
        problem.model(match self.penalty {
            None => {
                let start = |equations: &Equations| Ok(Descent::new(equations));
                let chosen = cross_validate(&moments, problem.sample.rows(), start, context)?;
                Solution { penalty: chosen.penalty.map(|penalty| penalty * problem.unit), ..chosen }
            }
            Some(penalty) => {
                let equations = Equations::new(&moments[0]);
                let penalties = Array1::from_elem(equations.cross.len(), penalty / problem.unit);
                let scaled = Descent::new(&equations).converge(&equations, &penalties, context)?;
                Solution { coefficients: equations.restore(&scaled), penalty: Some(penalty) }
            }
        })
    }
}
