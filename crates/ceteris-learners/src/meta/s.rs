//! The S-learner.

use ceteris_core::{
    Arms, Column, Context, Covariates, EffectLearner, EffectModel, Learner, Predictor, Result,
    Schema, Study,
};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Frame, balanced_sample};

/// One regression of the outcome on the covariates and an indicator of each treatment.
///
/// It leans towards no effect, since the base learner may ignore the indicators. That suits
/// effects that are zero almost everywhere.
#[derive(Clone, Debug)]
#[must_use]
pub struct SLearner<L> {
    learner: L,
    context: Context,
}

impl<L: Learner> SLearner<L> {
    /// An S-learner over this base learner.
    pub fn new(learner: L) -> Self {
        Self { learner, context: Context::default() }
    }

    ceteris_core::context_setters!();
}

fn with_indicators(
    x: &Covariates,
    arms: &Arms,
    arm_of: impl Fn(usize) -> usize,
) -> Result<Covariates> {
    arms.treatments().iter().zip(1..).try_fold(x.clone(), |x, (label, arm)| {
        let indicator = (0..x.rows()).map(|row| f64::from(arm_of(row) == arm));
        x.with_column(Column::numeric(format!("(assigned to {label})"), indicator))
    })
}

impl<L: Learner> EffectLearner for SLearner<L> {
    type Model = SModel<L::Model>;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model> {
        let (study, frame) = Frame::standardize(study);
        let x =
            with_indicators(study.covariates(), &frame.arms, |row| study.assignment()[row].into())?;
        let sample = balanced_sample(&study)?.with_covariates(x)?;
        Ok(SModel { frame, outcome: self.learner.fit(&sample, &context.stage("outcome", 0))? })
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

/// A fitted [`SLearner`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SModel<M> {
    frame: Frame,
    outcome: M,
}

impl<M: Predictor> EffectModel for SModel<M> {
    fn schema(&self) -> &Schema {
        &self.frame.schema
    }

    fn arms(&self) -> &Arms {
        &self.frame.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let under = |arm| self.outcome.predict_checked(&with_indicators(x, self.arms(), |_| arm)?);
        let control = under(0)?;
        self.frame.effects(x.rows(), |treatment| Ok(under(treatment + 1)? - &control))
    }
}
