//! The R- and DR-learners, which regress a target made from cross-fitted nuisances.

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, EffectModel, Learner, Predictor, Result, Sample,
    Schema, Study,
};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Frame, each};
use crate::{NuisanceLearner, Nuisances};

/// Writes a learner that fits its nuisances with `$nuisances` and regresses their `$sample`.
macro_rules! orthogonal_learner {
    ($(#[$doc:meta])* $name:ident, $nuisances:ident, $sample:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name<O, E = O, P = O> {
            nuisances: NuisanceLearner<O, P>,
            effect: E,
            context: Context,
        }

        impl<L: Learner + Clone> $name<L> {
            /// Uses this base learner at every stage.
            pub fn new(learner: L) -> Self {
                let nuisances = NuisanceLearner::new(learner.clone());
                Self { nuisances, effect: learner, context: Context::default() }
            }
        }

        impl<O: Learner, E: Learner, P: Learner> $name<O, E, P> {
            ceteris_core::context_setters!();

            /// Uses another learner for the effects.
            pub fn effect<L: Learner>(self, effect: L) -> $name<O, L, P> {
                $name { nuisances: self.nuisances, effect, context: self.context }
            }

            /// Uses another learner for the propensities, where they are unknown.
            pub fn propensity<L: Learner>(self, propensity: L) -> $name<O, E, L> {
                let Self { nuisances, effect, context } = self;
                $name { nuisances: nuisances.propensity(propensity), effect, context }
            }

            /// Fits only the effects, to the study of nuisances that are already fitted.
            pub fn fit_with(&self, nuisances: &Nuisances) -> Result<DirectModel<E::Model>> {
                DirectModel::fit(&self.effect, nuisances, Nuisances::$sample, &self.context)
            }
        }

        impl<O: Learner, E: Learner, P: Learner> EffectLearner for $name<O, E, P> {
            type Model = DirectModel<E::Model>;

            fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model> {
                let nuisances = self.nuisances.$nuisances(study, context)?;
                DirectModel::fit(&self.effect, &nuisances, Nuisances::$sample, context)
            }

            fn context(&self) -> Context {
                self.context.clone()
            }
        }
    };
}

orthogonal_learner! {
    /// The R-learner of Nie and Wager (2021).
    ///
    /// It regresses what the covariates leave of the outcome on what they leave of the treatment,
    /// with a slope that varies. It suits strong confounding and simple effects, and gives little
    /// weight to rows whose arm was all but certain. Each treatment is fitted on its own rows and
    /// the control's.
    RLearner, fit_marginal_in, r_sample
}

orthogonal_learner! {
    /// The doubly robust learner of Kennedy (2023).
    ///
    /// It regresses each row's doubly robust score, which is unbiased for its effect if either the
    /// outcome means or the propensities are right. It fits the whole population evenly, and is
    /// noisy where an arm is rare.
    DrLearner, fit_in, dr_sample
}

/// A fitted [`RLearner`] or [`DrLearner`]: one regression for each treatment's effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DirectModel<M> {
    frame: Frame,
    models: Vec<M>,
}

impl<M: Predictor> DirectModel<M> {
    fn fit(
        learner: &impl Learner<Model = M>,
        nuisances: &Nuisances,
        sample: fn(&Nuisances, usize) -> Result<Sample>,
        context: &Context,
    ) -> Result<Self> {
        let frame = Frame::new(nuisances.study(), nuisances.scale());
        let models = each(frame.arms.treatments().len(), |treatment| {
            learner.fit(&sample(nuisances, treatment + 1)?, &context.stage("effect", treatment))
        })?;
        Ok(Self { frame, models })
    }
}

impl<M: Predictor> EffectModel for DirectModel<M> {
    fn schema(&self) -> &Schema {
        &self.frame.schema
    }

    fn arms(&self) -> &Arms {
        &self.frame.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        self.frame.effects(x.rows(), |treatment| self.models[treatment].predict_checked(x))
    }
}
