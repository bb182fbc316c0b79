//! Fits along a path of falling penalties, and the choice among them by cross-validation.

use ceteris_core::{Context, Result};
use ndarray::Array1;

use super::moments::{Equations, Moments};

/// A penalised regression that starts each fit from the one before.
pub(crate) trait Path {
    /// The ratio of each penalty to the one before.
    const RATIO: f64;
    /// The most penalties tried.
    const STEPS: usize;
    /// The least penalty worth trying, in units of the sampling variance of a coefficient.
    const FLOOR: f64 = 0.0;

    /// A penalty at which the fit is constant, or all but.
    fn ceiling(&self, equations: &Equations) -> f64;

    /// The coefficients of the scaled features at this penalty.
    fn solve(&mut self, equations: &Equations, penalty: f64) -> Array1<f64>;
}

/// Coefficients, with the intercept last, and the penalty that gave them.
pub(crate) struct Solution {
    pub coefficients: Array1<f64>,
    /// `None` if no penalty did better than a constant.
    pub penalty: Option<f64>,
}

/// Fits all folds at the penalty with the least held-out squared error. A constant is kept unless
/// that error is lower than its own by a standard error.
pub(crate) fn cross_validate<P: Path>(
    folds: &[Moments],
    rows: usize,
    start: impl Fn(&Equations) -> Result<P>,
    context: &Context,
) -> Result<Solution> {
    /// How many clearly worse fits in a row end the search.
    const PATIENCE: usize = 4;
    let without = |left_out: Option<usize>| {
        let kept = folds.iter().enumerate().filter(|(fold, _)| Some(*fold) != left_out);
        Equations::new(&Moments::sum(folds[0].width(), kept.map(|(_, moments)| moments)))
    };
    let whole = without(None);
    let constant = Solution { coefficients: whole.constant(), penalty: None };
    let mut path = start(&whole)?;
    let ceiling = path.ceiling(&whole);
    if folds.len() < 2 || ceiling <= 0.0 {
        return Ok(constant);
    }
    let penalty = |step: usize| ceiling * P::RATIO.powi(step as i32);
    let task = context.task("penalties", P::STEPS);

    let training: Vec<_> = (0..folds.len()).map(|fold| without(Some(fold))).collect();
    let mut paths = training.iter().map(&start).collect::<Result<Vec<_>>>()?;
    let baseline =
        Array1::from_shape_fn(folds.len(), |k| folds[k].squares(&training[k].constant(), 1.0));
    let (mut best, mut least, mut worse) = (0, baseline.clone(), 0);
    for step in 1..=P::STEPS {
        if penalty(step) < P::FLOOR * least.sum() / (rows as f64).powi(2) {
            break;
        }
        let errors = Array1::from_shape_fn(folds.len(), |k| {
            let scaled = paths[k].solve(&training[k], penalty(step));
            folds[k].squares(&training[k].restore(&scaled), 1.0)
        });
        // A needless coefficient costs about one row's error, so less than two is no clear loss.
        worse = if errors.sum() > least.sum() * (1.0 + 2.0 / rows as f64) { worse + 1 } else { 0 };
        if errors.sum() < least.sum() * (1.0 - 1e-9) {
            (best, least) = (step, errors);
        }
        task.advance(1)?;
        if worse == PATIENCE {
            break;
        }
    }

    let gains = baseline - least;
    if gains.sum() <= gains.std(1.0) * (folds.len() as f64).sqrt() {
        return Ok(constant);
    }
    for step in 1..best {
        path.solve(&whole, penalty(step));
    }
    let coefficients = whole.restore(&path.solve(&whole, penalty(best)));
    Ok(Solution { coefficients, penalty: Some(penalty(best)) })
}
