//! Prediction intervals for one individual's outcome or effect (Lei and Candès 2021).

use std::fmt;

use ceteris_core::{
    Arms, ClassModel, Context, Covariates, Folds, Interval, Learner, Predictor, Result, Rows,
    Sample, Scale, Schema, Study, check, context_setters,
};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

/// One part in this many of each arm calibrates, and the rest is fitted on.
const PARTS: usize = 3;

/// The least that an estimated propensity counts as, which keeps weights finite.
const LEAST_PROPENSITY: f64 = 1e-6;

/// A range for one individual's outcome or effect.
///
/// It is no confidence interval for a conditional average: it includes the individual's own noise,
/// and does not shrink to a point as the study grows. Its ends are infinite where too few rows
/// resemble the individual.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct PredictionInterval(Interval);

impl std::ops::Deref for PredictionInterval {
    type Target = Interval;

    fn deref(&self) -> &Interval {
        &self.0
    }
}

impl fmt::Display for PredictionInterval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The settings of weighted split-conformal prediction over any base learner.
///
/// In a randomised study, coverage holds at any sample size and for any learner, on average over
/// individuals but not for each kind of individual. In an observational study it also needs every
/// confounder among the covariates, and good estimates of the propensities or of the outcomes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Conformal<L> {
    learner: L,
    context: Context,
}

impl<L: Learner> Conformal<L> {
    /// Uses `learner` for each arm's mean and spread and, unless they are known, the propensities.
    pub fn new(learner: L) -> Self {
        Self { learner, context: Context::default() }
    }

    context_setters!();

    /// Fits on two thirds of the study's rows or clusters, and calibrates on the rest.
    pub fn fit(&self, study: &Study) -> Result<ConformalModel<L::Model>> {
        let (study, scale) = study.standardized();
        let context = self.context.stage("conformal", 0);
        let fold = Folds::of_study(&study, PARTS, context.seed())?.fold(0);
        let training = study.subset(&fold.training)?;
        let estimate = || {
            let (sample, stage) = (training.outcome_sample()?, context.stage("propensity", 0));
            ClassModel::fit(&self.learner, &sample, training.assignment(), &stage)
        };
        let propensity = study.probabilities().is_none().then(estimate).transpose()?;

        let band = |arm: usize| {
            let [fitting, calibrating] = fold.both_in(&study, arm)?;
            let all = study.outcome_sample()?;
            let mut band = self.band(&all.subset(&fitting)?, &context.stage("arm", arm))?;

            let known =
                |row| study.weight(row) / study.probabilities().map_or(1.0, |p| p[[row, arm]]);
            let x = study.covariates().subset(&calibrating)?;
            let (center, spread) = band.predict(&x)?;
            let inverses = inverse_propensities(propensity.as_ref(), &x, study.arms().count())?;
            let entry = |(i, &row): (usize, &usize)| {
                ((study.outcome()[row] - center[i]) / spread[i], known(row) * inverses[[i, arm]])
            };
            band.calibration = calibrating.iter().enumerate().map(entry).collect();
            // A newcomer's cluster, weight and known probability are not given, so assume the worst.
            let mut masses = vec![0.0; study.units().count()];
            for row in study.rows_in(arm) {
                masses[study.units().ids()[row] as usize] += known(row);
            }
            band.newcomer = masses.into_iter().fold(0.0, f64::max);
            Ok(band)
        };
        let bands = (0..study.arms().count()).map(band).collect::<Result<_>>()?;
        let (schema, arms) = (study.covariates().schema().clone(), study.arms().clone());
        Ok(ConformalModel { schema, arms, scale, bands, propensity })
    }

    /// Fits one arm's mean and spread, and finds the shape of its standardised residuals.
    fn band(&self, sample: &Sample, context: &Context) -> Result<Band<L::Model>> {
        /// How many quantiles describe the shape.
        const QUANTILES: usize = 1_000;
        let fit = |sample: &Sample, stage: &str| -> Result<_> {
            let context = context.stage(stage, 0);
            Ok((self.learner.fit(sample, &context)?, self.learner.held_out(sample, &context)?))
        };
        let (center, fitted) = fit(sample, "center")?;
        check::length("base learner's predictions", fitted.len(), sample.rows())?;
        let residuals = &ndarray::aview1(sample.target()) - &fitted;
        let sizes = sample.with_target(residuals.abs())?;
        let (spread, fitted) = fit(&sizes, "spread")?;
        check::length("base learner's predictions", fitted.len(), sample.rows())?;
        let cushion = (0.1 * sizes.mean()).max(1e-12);
        let mut shape = (residuals / fitted.mapv(|size| size.max(0.0) + cushion)).to_vec();
        shape.sort_unstable_by(f64::total_cmp);
        let shape = (0..=QUANTILES).map(|q| shape[(shape.len() - 1) * q / QUANTILES]).collect();
        Ok(Band { center, spread, cushion, shape, calibration: Vec::new(), newcomer: 0.0 })
    }
}

/// The inverse of each row's estimated propensity for each arm, or ones if they are known.
fn inverse_propensities<M: Predictor>(
    model: Option<&ClassModel<M>>,
    x: &Covariates,
    arms: usize,
) -> Result<Array2<f64>> {
    match model {
        Some(model) => Ok(model.predict(x)?.mapv(|e| e.max(LEAST_PROPENSITY).recip())),
        None => Ok(Array2::ones((x.rows(), arms))),
    }
}

/// One arm's outcomes: a centre, plus a spread times noise of one shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Band<M> {
    center: M,
    spread: M,
    /// Added to the spread, so that a low guess cannot blow a residual up.
    cushion: f64,
    /// Evenly spaced quantiles of the noise in the rows that were fitted on.
    shape: Vec<f64>,
    /// The noise and the weight of each calibrating row.
    calibration: Vec<(f64, f64)>,
    /// The weight of a new row, before any estimated propensity.
    newcomer: f64,
}

impl<M: Predictor> Band<M> {
    fn predict(&self, x: &Covariates) -> Result<(Array1<f64>, Array1<f64>)> {
        let spread = self.spread.predict_checked(x)?.mapv(|size| size.max(0.0) + self.cushion);
        Ok((self.center.predict_checked(x)?, spread))
    }
}

/// Fitted and calibrated models of each arm's outcomes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConformalModel<M> {
    schema: Schema,
    arms: Arms,
    scale: Scale,
    bands: Vec<Band<M>>,
    propensity: Option<ClassModel<M>>,
}

impl<M: Predictor> ConformalModel<M> {
    /// For each new individual, a range for the outcome under `treatment` less that under the
    /// control. It holds however the two are related, which no study can reveal, so it usually
    /// covers more often than `level`. At 95%, finite ends need about 120 rows or clusters an arm.
    pub fn effects(
        &self,
        rows: impl Rows,
        treatment: &str,
        level: f64,
    ) -> Result<Vec<PredictionInterval>> {
        check::fraction("level", level)?;
        let (x, each) = (rows.conform(&self.schema)?, level.midpoint(1.0));
        let treated = self.standard(&x, self.arms.treatment(treatment)? + 1, each)?;
        let difference = |(treated, control): (Interval, Interval)| {
            PredictionInterval(Interval {
                lower: (treated.lower - control.upper) * self.scale.unit,
                upper: (treated.upper - control.lower) * self.scale.unit,
            })
        };
        Ok(treated.into_iter().zip(self.standard(&x, 0, each)?).map(difference).collect())
    }

    /// For each new individual, a range for the outcome under one arm.
    pub fn outcomes(
        &self,
        rows: impl Rows,
        arm: &str,
        level: f64,
    ) -> Result<Vec<PredictionInterval>> {
        check::fraction("level", level)?;
        let found = self.standard(&rows.conform(&self.schema)?, self.arms.position(arm)?, level)?;
        let restore = |Interval { lower, upper }| {
            let [lower, upper] = [lower, upper].map(|end| self.scale.restore(end));
            PredictionInterval(Interval { lower, upper })
        };
        Ok(found.into_iter().map(restore).collect())
    }

    /// Ranges for one arm's outcome, on the standard scale.
    fn standard(&self, x: &Covariates, arm: usize, level: f64) -> Result<Vec<Interval>> {
        let band = &self.bands[arm];
        let tail = ((1.0 - level) / 2.0 * (band.shape.len() - 1) as f64) as usize;
        let (low, high) = (band.shape[tail], band.shape[band.shape.len() - 1 - tail]);
        // How far each calibrating row lies outside the band, with the weight up to and including it.
        let miss = |&(noise, weight): &(f64, f64)| ((low - noise).max(noise - high), weight);
        let mut misses: Vec<_> = band.calibration.iter().map(miss).collect();
        misses.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = 0.0;
        for (_, weight) in &mut misses {
            total += *weight;
            *weight = total;
        }

        let (center, spread) = band.predict(x)?;
        let inverses = inverse_propensities(self.propensity.as_ref(), x, self.arms.count())?;
        let interval = |row: usize| {
            // The newcomer's own weight sits at infinity. Rounding must not cost a rank.
            let needed = level * (total + band.newcomer * inverses[[row, arm]]) * (1.0 - 1e-12);
            let rank = misses.partition_point(|&(_, weight)| weight < needed);
            let margin = misses.get(rank).map_or(f64::INFINITY, |&(miss, _)| miss);
            // Tied outcomes sit on an end, and rounding must not push them outside it.
            let margin = margin + 1e-9 * (1.0 + high.abs() + low.abs());
            let end = |noise: f64| center[row] + spread[row] * noise;
            Interval { lower: end(low - margin), upper: end(high + margin) }
        };
        Ok((0..x.rows()).map(interval).collect())
    }
}
