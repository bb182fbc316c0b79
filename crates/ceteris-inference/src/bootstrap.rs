//! Intervals for conditional effects from any learner, by resampling.

use ceteris_core::{
    Context, EffectLearner, EffectModel, Effects, Error, Estimate, Interval, Result, Rows, Study,
    check, context_setters,
};
use ndarray::{Array2, ArrayView2};
use rand::RngExt;
use rayon::prelude::*;

use crate::design::strata;

/// The bootstrap of any effect learner.
///
/// It resamples clusters and small blocks whole, within each arm. The copies of a row form one
/// cluster, so no fold or honest split inside the learner can put them on both sides.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bootstrap<'a, L> {
    learner: &'a L,
    resamples: usize,
    context: Context,
}

impl<'a, L: EffectLearner> Bootstrap<'a, L> {
    /// Takes 100 resamples, with the learner's seed and progress handle.
    pub fn new(learner: &'a L) -> Self {
        Self { learner, resamples: 100, context: learner.context() }
    }

    context_setters!();

    /// Sets the number of resamples, from 2 to 100,000.
    pub fn resamples(self, resamples: usize) -> Self {
        Self { resamples, ..self }
    }

    /// The effects at `rows` from a fit on the whole study, with their spread over the resamples.
    pub fn intervals(&self, study: &Study, rows: impl Rows) -> Result<EffectIntervals> {
        /// How many resamples' predictions are held at once.
        const BATCH: usize = 16;
        check::within("resamples", self.resamples, 2..=100_000)?;
        let x = rows.conform(study.covariates().schema())?;
        let effects = self.learner.fit_in(study, &self.context)?.predict(&x)?;
        let (strata, task) = (strata(study), self.context.task("resamples", self.resamples));
        let deviation = |index: usize| {
            let (mut generator, mut rows) = (self.context.generator("resample", index), Vec::new());
            for units in &strata {
                // Drawing one fewer undoes the bootstrap's downward bias (Rao and Wu 1988).
                for _ in 1..units.len() {
                    let unit = units[generator.random_range(0..units.len())];
                    rows.extend(unit.iter().map(|&row| row as usize));
                }
            }
            let context = self.context.stage("refit", index);
            let model =
                study.subset(&rows).and_then(|resample| self.learner.fit_in(&resample, &context));
            let model = model.map_err(|error| match error {
                Error::TooFew(problem) => {
                    Error::TooFew(format!("in a bootstrap resample, {problem}"))
                }
                other => other,
            })?;
            let deviation = &model.predict(&x)?.values() - &effects.values();
            task.advance(1).map(|()| deviation)
        };
        let mut sum = Array2::<f64>::zeros(effects.values().dim());
        let mut squares = sum.clone();
        for start in (0..self.resamples).step_by(BATCH) {
            let batch = (start..self.resamples.min(start + BATCH)).into_par_iter();
            for deviation in batch.map(deviation).collect::<Vec<_>>() {
                let deviation = deviation?;
                sum += &deviation;
                squares += &deviation.pow2();
            }
        }
        let count = self.resamples as f64;
        let std_errors =
            ((squares - sum.pow2() / count) / (count - 1.0)).mapv(|v| v.max(0.0).sqrt());
        // The resamples and the units each limit how well the spread is known.
        let units = strata.iter().map(|units| units.len() - 1).sum::<usize>().max(1) as f64;
        let degrees_of_freedom = (units.recip() + (count - 1.0).recip()).recip();
        Ok(EffectIntervals { effects, std_errors, degrees_of_freedom })
    }
}

/// Conditional average effects with their sampling error.
///
/// The intervals are centred on the learner's estimates and leave out its bias, so they cover too
/// rarely wherever it smooths a real difference away.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct EffectIntervals {
    effects: Effects,
    std_errors: Array2<f64>,
    degrees_of_freedom: f64,
}

impl EffectIntervals {
    /// The estimates.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// Their standard errors, with a column for each treatment.
    pub fn std_errors(&self) -> ArrayView2<'_, f64> {
        self.std_errors.view()
    }

    /// Each row's interval for the conditional average effect of one treatment.
    pub fn intervals(&self, treatment: &str, level: f64) -> Result<Vec<Interval>> {
        let errors = self.std_errors.column(self.effects.arms().treatment(treatment)?);
        let standard =
            Estimate { value: 0.0, std_error: 1.0, degrees_of_freedom: self.degrees_of_freedom };
        let reach = standard.interval_at(level)?.upper;
        let interval = |(value, error): (&f64, &f64)| Interval {
            lower: value - reach * error,
            upper: value + reach * error,
        };
        Ok(self.effects.of(treatment)?.iter().zip(errors).map(interval).collect())
    }
}
