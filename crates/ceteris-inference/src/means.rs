//! Comparisons of the arms that need no learner.

use ceteris_core::{Encoder, Error, Estimates, Result, Scale, Study, check};

use crate::linear::{Linear, require_room, tabulate};
use crate::regression::Pool;

/// Each treatment's mean outcome less the control's, with cluster-robust standard errors.
///
/// Where known assignment probabilities differ between rows, each row is weighted by the inverse
/// of its own. In an observational study this is a description, and no causal effect.
///
/// Fails if an arm has a single row or cluster.
pub fn difference_in_means(study: &Study) -> Result<Estimates> {
    let (study, scale) = study.standardized();
    let means = means(&study, study.outcome())?;
    against_control(&study, "difference in means", means, scale.unit)
}

/// Each arm's mean outcome, the control's first, weighted as in [`difference_in_means`].
pub fn arm_means(study: &Study) -> Result<Estimates> {
    tabulate(study, "mean", study.arms().labels().iter().zip(means(study, study.outcome())?))
}

/// Each treatment's mean outcome divided by the control's, less 1, by the delta method.
///
/// Fails if the control's mean is within four standard errors of zero, where the ratio has no
/// useful interval. [`Scores::relative_lift`](crate::Scores::relative_lift) adjusts for covariates.
pub fn relative_lift(study: &Study) -> Result<Estimates> {
    lifts(study, "relative lift", means(study, study.outcome())?)
}

/// Each treatment's ratio metric less the control's. The metric is the mean outcome divided by the
/// mean of `denominator`, which has a value for each row: clicks per view, or revenue per order.
///
/// Fails if an arm's mean denominator is within four standard errors of zero.
pub fn ratio_difference(study: &Study, denominator: &[f64]) -> Result<Estimates> {
    check::length("denominator", denominator.len(), study.rows())?;
    check::finite("denominator", denominator)?;
    let below = means(study, denominator)?;
    for (label, mean) in study.arms().labels().iter().zip(&below) {
        require_nonzero(study, "denominator", label, mean)?;
    }
    let ratios = means(study, study.outcome())?.into_iter().zip(&below).map(|(y, d)| y.over(d));
    against_control(study, "difference in ratios", ratios.collect(), 1.0)
}

/// Each treatment's average effect, adjusted by a linear regression on the covariates in each arm
/// (Lin 2013). With one covariate, the outcome before the experiment, this is CUPED.
///
/// In a randomised study the regression need not be right. In an observational one it must be;
/// prefer [`Scores`](crate::Scores) there.
pub fn regression_adjusted(study: &Study) -> Result<Estimates> {
    let (study, Scale { unit, .. }) = study.standardized();
    require_room(&study, study.arms().count())?;
    let x = Encoder::fit_with_reference(study.covariates())?.encode(&study)?;
    let weights = ndarray::Array1::from_shape_fn(study.rows(), |row| study.weight(row));
    let center = weights.dot(&x) / weights.sum();
    let everyone = Pool::everyone(&study);
    let mean = |(arm, pool): (usize, &Pool)| {
        let too_few = || {
            let (label, rows, width) = (&study.arms().labels()[arm], pool.rows.len(), x.ncols());
            Error::TooFew(format!(
                "arm `{label}` has {rows} rows, too few to adjust for {width} columns; \
                 list fewer covariates, or use `Scores` with a regularised learner"
            ))
        };
        if pool.rows.len() <= x.ncols() + 1 {
            return Err(too_few());
        }
        let fit =
            pool.regress(&study, x.view(), |i| study.outcome()[i], inverse_probability(&study))?;
        // The covariates' mean is estimated too, which matters when the arms' slopes differ.
        let fitted = fit.predict(x.view());
        let sampling = Linear { value: 0.0, ..everyone.mean(&study, |i| fitted[i], |_| 1.0)? };
        Ok((fit.at(center.view()), sampling))
    };
    let parts = Pool::arms(&study).iter().enumerate().map(mean).collect::<Result<Vec<_>>>()?;
    let (control, treatments) = (&parts[0], &parts[1..]);
    let effects = treatments.iter().cloned().map(|(mean, sampling)| {
        mean.minus(&control.0).plus(1.0, &sampling.minus(&control.1)).times(unit)
    });
    tabulate(&study, "regression-adjusted effect", study.arms().treatments().iter().zip(effects))
}

/// The inverse of each row's known probability of its own arm, or 1 in an observational study.
pub(crate) fn inverse_probability(study: &Study) -> impl Fn(usize) -> f64 {
    let known = study.probabilities();
    move |row| known.map_or(1.0, |p| p[[row, usize::from(study.assignment()[row])]].recip())
}

pub(crate) fn means(study: &Study, values: &[f64]) -> Result<Vec<Linear>> {
    require_room(study, study.arms().count())?;
    let mean = |pool: &Pool| pool.mean(study, |row| values[row], inverse_probability(study));
    Pool::arms(study).iter().map(mean).collect()
}

fn against_control(
    study: &Study,
    title: &str,
    mut arms: Vec<Linear>,
    unit: f64,
) -> Result<Estimates> {
    let control = arms.remove(0);
    let effects = arms.into_iter().map(|arm| arm.minus(&control).times(unit));
    tabulate(study, title, study.arms().treatments().iter().zip(effects))
}

pub(crate) fn lifts(study: &Study, title: &str, mut means: Vec<Linear>) -> Result<Estimates> {
    let control = means.remove(0);
    require_nonzero(study, "outcome", study.arms().control(), &control)?;
    let lifts = means.into_iter().map(|mean| {
        let ratio = mean.over(&control);
        Linear { value: ratio.value - 1.0, ..ratio }
    });
    tabulate(study, title, study.arms().treatments().iter().zip(lifts))
}

fn require_nonzero(study: &Study, column: &str, arm: &str, mean: &Linear) -> Result<()> {
    let (estimate, _) = mean.diagnosed(study)?;
    if estimate.value.abs() > 4.0 * estimate.std_error {
        return Ok(());
    }
    let problem = format!(
        "its mean in arm `{arm}` is {estimate}, too near zero to divide by; report a difference"
    );
    Err(Error::column(column, problem))
}
