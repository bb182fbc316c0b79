//! The T-learner.

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, EffectModel, Learner, Predictor, Result, Schema,
    Study,
};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Frame, arm_samples, fit_arms};

/// One regression of the outcome in each arm, and their differences.
///
/// It suits effects as complicated as the outcomes themselves, with plenty of rows in every arm.
#[derive(Clone, Debug)]
#[must_use]
pub struct TLearner<C, T = C> {
    control: C,
    treated: T,
    context: Context,
}

impl<L: Learner + Clone> TLearner<L> {
    /// A T-learner with this base learner in every arm.
    pub fn new(learner: L) -> Self {
        Self { control: learner.clone(), treated: learner, context: Context::default() }
    }
}

impl<C: Learner, T: Learner> TLearner<C, T> {
    ceteris_core::context_setters!();

    /// Uses another learner in the arms other than the control.
    pub fn treated<L: Learner>(self, learner: L) -> TLearner<C, L> {
        TLearner { control: self.control, treated: learner, context: self.context }
    }
}

impl<C: Learner, T: Learner> EffectLearner for TLearner<C, T> {
    type Model = TModel<C::Model, T::Model>;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model> {
        let (study, frame) = Frame::standardize(study);
        let (control, treated) =
            fit_arms(&self.control, &self.treated, &arm_samples(&study)?, context)?;
        Ok(TModel { frame, control, treated })
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

/// A fitted [`TLearner`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TModel<C, T = C> {
    frame: Frame,
    control: C,
    treated: Vec<T>,
}

impl<C: Predictor, T: Predictor> EffectModel for TModel<C, T> {
    fn schema(&self) -> &Schema {
        &self.frame.schema
    }

    fn arms(&self) -> &Arms {
        &self.frame.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let control = self.control.predict_checked(x)?;
        self.frame.effects(x.rows(), |t| Ok(self.treated[t].predict_checked(x)? - &control))
    }
}
