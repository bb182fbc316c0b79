//! The recommended learner.

mod loss;
mod pair;
mod simplex;
mod stack;
mod surface;

use std::fmt;

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, EffectModel, Effects, Result, Rows, Schema, Study,
    TextTable,
};
use ceteris_forest::EffectEstimates;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::meta::{Frame, each};
use crate::nuisances::require_some_overlap;
use pair::Pair;
use stack::Stack;

/// The recommended learner of conditional effects. It has nothing to tune.
///
/// For each treatment it cross-fits several [`Candidate`]s, and mixes them by their held-out
/// R-loss. One candidate is a constant, so the effects shrink to one value when the data show
/// nothing more. The model prints what it chose, and its intervals allow for bias.
///
/// ```
/// use ceteris_core::{EffectLearner, Study};
/// use ceteris_learners::Auto;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((400, 1), |(row, _)| row as f64);
/// let treated = (0..400).map(|row| row % 2 == 1);
/// let outcome = (0..400).map(|row| f64::from(row % 2 == 1 && row >= 200));
/// let study = Study::builder(&x, treated, outcome).randomized().build()?;
///
/// let model = Auto::default().seed(7).fit(&study)?;
/// println!("{model}");
/// let effect = model.estimate(array![[300.0]])?.at(0, "true")?;
/// assert!((effect.value - 1.0).abs() < 0.1);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Auto {
    context: Context,
}

impl Auto {
    ceteris_core::context_setters!();
}

impl EffectLearner for Auto {
    type Model = AutoModel;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<AutoModel> {
        let (study, frame) = Frame::standardize(study);
        let stacks = each(study.arms().treatments().len(), |treatment| {
            let context = context.stage("treatment", treatment);
            let pair = Pair::new(&study, treatment + 1, &context)?;
            let propensities = pair.propensities(&context.stage("propensity", 0))?;
            let both = propensities.iter().map(|&treated| [1.0 - treated, treated]);
            require_some_overlap(&study, treatment + 1, pair.rows.iter().copied().zip(both))?;
            Stack::fit(&pair, &propensities, &context)
        })?;
        Ok(AutoModel { frame, stacks })
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

/// A model of the effect that [`Auto`] tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Candidate {
    /// The same effect for everyone.
    Constant,
    /// A Bayesian sum of lines, hinges, steps, bumps and their products, fitted to both arms.
    AdaptiveSplines,
    /// An R-learner over the lasso.
    Lasso,
    /// An R-learner over additive splines.
    AdditiveSplines,
    /// An R-learner over boosted trees.
    Boosting,
    /// An R-learner over an honest forest.
    Forest,
}

impl Candidate {
    const ALL: [Self; 6] = [
        Self::Constant,
        Self::AdaptiveSplines,
        Self::Lasso,
        Self::AdditiveSplines,
        Self::Boosting,
        Self::Forest,
    ];
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Constant => "constant",
            Self::AdaptiveSplines => "adaptive splines",
            Self::Lasso => "lasso",
            Self::AdditiveSplines => "additive splines",
            Self::Boosting => "boosting",
            Self::Forest => "forest",
        })
    }
}

/// How one candidate fared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// The candidate.
    pub candidate: Candidate,
    /// Its share of the mixture. The shares add up to one.
    pub weight: f64,
    /// How much lower its held-out squared error on the effect is than a constant's, in squared
    /// units of the outcome. Negative if it is worse.
    pub gain: f64,
}

/// A fitted [`Auto`]. It holds no training rows, and prints each candidate's weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct AutoModel {
    frame: Frame,
    stacks: Vec<Stack>,
}

ceteris_core::validated!(AutoModel, |model| {
    model.stacks.len() == model.frame.arms.treatments().len()
        && model.stacks.iter().all(|stack| stack.choices.len() == Candidate::ALL.len())
});

impl AutoModel {
    /// The effects at each row, with errors that allow for bias as well as variance.
    ///
    /// They widen where one arm has few rows like this one, and where the candidates disagree.
    pub fn estimate(&self, rows: impl Rows) -> Result<EffectEstimates> {
        let x = rows.conform(self.schema())?;
        let parts = each(self.stacks.len(), |treatment| self.stacks[treatment].predict(&x))?;
        let effects = self.frame.effects(x.rows(), |treatment| Ok(parts[treatment][0].clone()))?;
        let errors = self.frame.effects(x.rows(), |treatment| Ok(parts[treatment][1].sqrt()))?;
        EffectEstimates::new(Effects::new(self.arms().clone(), effects)?, errors)
    }

    /// How each candidate fared for the treatment with this label.
    pub fn choices(&self, treatment: &str) -> Result<Vec<Choice>> {
        let choices = &self.stacks[self.arms().treatment(treatment)?].choices;
        Ok(choices
            .iter()
            .map(|&c| Choice { gain: c.gain * self.frame.unit.powi(2), ..c })
            .collect())
    }
}

impl EffectModel for AutoModel {
    fn schema(&self) -> &Schema {
        &self.frame.schema
    }

    fn arms(&self) -> &Arms {
        &self.frame.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        Ok(self.estimate(x)?.effects().values().to_owned())
    }
}

impl fmt::Display for AutoModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let treatments = self.arms().treatments().iter().map(String::as_str);
        let mut table = TextTable::new(["candidate's weight"].into_iter().chain(treatments));
        for (position, candidate) in Candidate::ALL.into_iter().enumerate() {
            let weight = |stack: &Stack| format!("{:.2}", stack.choices[position].weight);
            table.row([candidate.to_string()].into_iter().chain(self.stacks.iter().map(weight)));
        }
        write!(f, "{table}")
    }
}
