//! The X-learner.

use std::fmt;
use std::sync::Arc;

use ceteris_core::{
    Arms, ClassModel, Context, Covariates, EffectLearner, EffectModel, Error, Learner, Predictor,
    Result, Schema, Study, check,
};
use ceteris_forest::{Forest, Honesty};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::{Frame, arm_samples, each, fit_arms};

type BlendFunction = dyn Fn(&Covariates) -> Result<Array1<f64>> + Send + Sync;

/// The weight, from 0 to 1, that an [`XLearner`] gives to the effect model fitted on the controls.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Blend {
    /// The probability of the treatment against the control, so that the model fitted on a rare
    /// arm, whose imputed effects are the more accurate, dominates. A randomised study's known
    /// probabilities are averaged over its rows.
    #[default]
    Propensity,
    /// The same weight everywhere.
    Constant(f64),
    /// A weight for each row, from [`Blend::function`]. A model that holds one cannot be saved.
    #[serde(skip)]
    Function(Arc<BlendFunction>),
}

impl Blend {
    /// Blends by your own function of the covariates.
    pub fn function(
        weights: impl Fn(&Covariates) -> Result<Array1<f64>> + Send + Sync + 'static,
    ) -> Self {
        Self::Function(Arc::new(weights))
    }
}

impl fmt::Debug for Blend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Propensity => f.write_str("Propensity"),
            Self::Constant(weight) => write!(f, "Constant({weight})"),
            Self::Function(_) => f.write_str("Function"),
        }
    }
}

/// The X-learner of Künzel, Sekhon, Bickel and Yu (2019).
///
/// It regresses the outcome in each arm, imputes each row's effect from the other arm's
/// regression, regresses those effects within each arm, and blends the two. It suits arms of very
/// different sizes, and effects that are simpler than the outcomes.
#[derive(Clone, Debug)]
#[must_use]
pub struct XLearner<O, E = O, P = O> {
    outcome: O,
    effect: E,
    propensity: P,
    blend: Blend,
    context: Context,
}

impl XLearner<Forest> {
    /// The X-learner over honest forests, with these settings.
    ///
    /// The outcomes' forests get [out-of-bag honesty](Honesty::OutOfBag). Their bias passes into
    /// every imputed effect while their noise averages out, so deeper trees pay there.
    pub fn forests(forest: Forest) -> Self {
        Self { outcome: forest.clone().honesty(Honesty::OutOfBag), ..Self::new(forest) }
    }
}

impl Default for XLearner<Forest> {
    fn default() -> Self {
        Self::forests(Forest::default())
    }
}

impl<L: Learner + Clone> XLearner<L> {
    /// An X-learner with this base learner at every stage.
    pub fn new(learner: L) -> Self {
        let (outcome, effect) = (learner.clone(), learner.clone());
        Self {
            outcome,
            effect,
            propensity: learner,
            blend: Blend::default(),
            context: Context::default(),
        }
    }
}

impl<O: Learner, E: Learner, P: Learner> XLearner<O, E, P> {
    ceteris_core::context_setters!();

    /// Uses another learner for the imputed effects.
    pub fn effect<L: Learner>(self, effect: L) -> XLearner<O, L, P> {
        let Self { outcome, propensity, blend, context, .. } = self;
        XLearner { outcome, effect, propensity, blend, context }
    }

    /// Uses another learner for the propensities, where they are unknown and needed.
    pub fn propensity<L: Learner>(self, propensity: L) -> XLearner<O, E, L> {
        let Self { outcome, effect, blend, context, .. } = self;
        XLearner { outcome, effect, propensity, blend, context }
    }

    /// Sets how the two arms' effect models are blended.
    pub fn blend(self, blend: Blend) -> Self {
        Self { blend, ..self }
    }

    fn fit_contrasts(&self, study: &Study, context: &Context) -> Result<Vec<[E::Model; 2]>> {
        let samples = arm_samples(study)?;
        let (control, treated) = fit_arms(&self.outcome, &self.outcome, &samples, context)?;
        let mut models = each(2 * treated.len(), |index| {
            let treatment = index / 2;
            let (sample, other_arm, sign) = match index % 2 {
                0 => (&samples[0], &treated[treatment], -1.0),
                _ => (&samples[treatment + 1], &control, 1.0),
            };
            let counterfactuals = other_arm.predict_checked(sample.covariates())?;
            let imputed =
                sample.target().iter().zip(counterfactuals).map(|(y, other)| sign * (y - other));
            self.effect.fit(&sample.with_target(imputed)?, &context.stage("effect", index))
        })?
        .into_iter();
        Ok(std::iter::from_fn(|| Some([models.next()?, models.next()?])).collect())
    }

    fn fit_weights(&self, study: &Study, context: &Context) -> Result<Weights<P::Model>> {
        Ok(match (&self.blend, study.probabilities()) {
            (Blend::Propensity, Some(known)) => Weights::Known(known.sum_axis(Axis(0))),
            (Blend::Propensity, None) => {
                let (sample, context) = (study.outcome_sample()?, context.stage("propensity", 0));
                Weights::Fitted(ClassModel::fit(
                    &self.propensity,
                    &sample,
                    study.assignment(),
                    &context,
                )?)
            }
            (blend, _) => Weights::Given(blend.clone()),
        })
    }
}

impl<O: Learner, E: Learner, P: Learner> EffectLearner for XLearner<O, E, P> {
    type Model = XModel<E::Model, P::Model>;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model> {
        if let Blend::Constant(weight) = self.blend {
            check::within("blend", weight, 0.0..=1.0)?;
        }
        let (study, frame) = Frame::standardize(study);
        let (contrasts, weights) = rayon::join(
            || self.fit_contrasts(&study, context),
            || self.fit_weights(&study, context),
        );
        Ok(XModel { frame, contrasts: contrasts?, weights: weights? })
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Weights<P> {
    /// Proportional to each arm's probability.
    Known(Array1<f64>),
    Fitted(ClassModel<P>),
    Given(Blend),
}

/// A fitted [`XLearner`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct XModel<E, P = E> {
    frame: Frame,
    /// For each treatment, the effect model fitted on the controls and that fitted on the treated.
    contrasts: Vec<[E; 2]>,
    weights: Weights<P>,
}

impl<E: Predictor, P: Predictor> XModel<E, P> {
    /// The weight of the controls' model, a column for each treatment.
    fn weights(&self, x: &Covariates) -> Result<Array2<f64>> {
        let shape = (x.rows(), self.contrasts.len());
        // Where neither arm is ever seen, neither model has the better claim.
        let share = |control: f64, treated: f64| (treated + 1e-12) / (control + treated + 2e-12);
        Ok(match &self.weights {
            Weights::Known(p) => Array2::from_shape_fn(shape, |(_, t)| share(p[0], p[t + 1])),
            Weights::Fitted(model) => {
                let p = model.predict(x)?;
                Array2::from_shape_fn(shape, |(row, t)| share(p[[row, 0]], p[[row, t + 1]]))
            }
            Weights::Given(Blend::Function(function)) => {
                let weights = function(x)?;
                check::length("blend", weights.len(), x.rows())?;
                if let Some(row) = weights.iter().position(|weight| !(0.0..=1.0).contains(weight)) {
                    return Err(Error::value("blend", row, "must be from 0 to 1"));
                }
                Array2::from_shape_fn(shape, |(row, _)| weights[row])
            }
            Weights::Given(Blend::Constant(weight)) => Array2::from_elem(shape, *weight),
            Weights::Given(Blend::Propensity) => {
                return Err(Error::setting("blend", "was not fitted"));
            }
        })
    }
}

impl<E: Predictor, P: Predictor> EffectModel for XModel<E, P> {
    fn schema(&self) -> &Schema {
        &self.frame.schema
    }

    fn arms(&self) -> &Arms {
        &self.frame.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let weights = self.weights(x)?;
        self.frame.effects(x.rows(), |treatment| {
            let [on_controls, on_treated] = &self.contrasts[treatment];
            let on_treated = on_treated.predict_checked(x)?;
            Ok((on_controls.predict_checked(x)? - &on_treated) * weights.column(treatment)
                + on_treated)
        })
    }
}
