//! The meta-learners, and the steps that they share.

pub mod orthogonal;
pub mod s;
pub mod t;
pub mod x;

use ceteris_core::{Arms, Context, Learner, Result, Sample, Scale, Schema, Study};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// What every effect model remembers of its study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub schema: Schema,
    pub arms: Arms,
    /// The outcome's unit: models are fitted to a standardised outcome.
    pub unit: f64,
}

impl Frame {
    /// The study with a standardised outcome, and the frame that restores its effects.
    pub fn standardize(study: &Study) -> (Study, Self) {
        let (study, scale) = study.standardized();
        let frame = Self::new(&study, scale);
        (study, frame)
    }

    /// The frame of a study whose outcome is fitted on `scale`.
    pub fn new(study: &Study, scale: Scale) -> Self {
        let (schema, arms) = (study.covariates().schema().clone(), study.arms().clone());
        Self { schema, arms, unit: scale.unit }
    }

    /// Gathers each treatment's standardised effects at `rows` rows, in the outcome's unit.
    pub fn effects(
        &self,
        rows: usize,
        mut of_treatment: impl FnMut(usize) -> Result<Array1<f64>>,
    ) -> Result<Array2<f64>> {
        let mut effects = Array2::zeros((rows, self.arms.treatments().len()));
        for (treatment, mut column) in effects.columns_mut().into_iter().enumerate() {
            column.scaled_add(self.unit, &of_treatment(treatment)?);
        }
        Ok(effects)
    }
}

/// The outcome's regression, weighted so that every arm stands for the whole study.
///
/// Where known probabilities vary, as between blocks, the arms differ in ways that the covariates
/// need not record, and unweighted regressions would take that for an effect.
pub(crate) fn balanced_sample(study: &Study) -> Result<Sample> {
    let sample = study.outcome_sample()?;
    let Some(known) = study.probabilities().filter(|_| study.constant_probabilities().is_none())
    else {
        return Ok(sample);
    };
    let overall = known.sum_axis(Axis(0));
    sample.with_weights(study.assignment().iter().enumerate().map(|(row, &arm)| {
        study.weight(row) * overall[usize::from(arm)] / known[[row, usize::from(arm)]]
    }))
}

/// The [`balanced_sample`] of each arm.
pub(crate) fn arm_samples(study: &Study) -> Result<Vec<Sample>> {
    let sample = balanced_sample(study)?;
    (0..study.arms().count()).map(|arm| sample.subset(&study.rows_in(arm))).collect()
}

/// Runs `count` fits side by side. The error reported is the first in order, not in time.
pub(crate) fn each<T: Send>(
    count: usize,
    fit: impl Fn(usize) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    let results: Vec<_> = (0..count).into_par_iter().with_max_len(1).map(fit).collect();
    results.into_iter().collect()
}

/// The outcome's regression in the control arm, and in each other arm.
pub(crate) fn fit_arms<C: Learner, T: Learner>(
    control: &C,
    treated: &T,
    samples: &[Sample],
    context: &Context,
) -> Result<(C::Model, Vec<T::Model>)> {
    let (control, treated) = rayon::join(
        || control.fit(&samples[0], &context.stage("outcome", 0)),
        || {
            each(samples.len() - 1, |t| {
                treated.fit(&samples[t + 1], &context.stage("outcome", t + 1))
            })
        },
    );
    Ok((control?, treated?))
}
