//! The Bayesian causal forest.

use std::sync::Arc;

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, EffectModel, Effects, Error, Learner, Result, Rows,
    Schema, Study, check, validated,
};
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::bart::regression_prior;
use super::chain::{self, Response, Schedule, Term};
use super::posterior::Posterior;
use super::sum::Prior;
use super::tree::Strip;
use crate::causal::{centered_treatment, require_overlap};
use crate::engine::ensemble::MAX_TREES;
use crate::{Binned, Binning, Forest};

/// The settings of a Bayesian causal forest (Hahn, Murray and Carvalho 2020).
///
/// The outcome is one sum of trees, which also sees the propensities, plus another for each
/// treatment's effect, plus normal noise. Effects are shrunk towards a constant, by as much as the
/// data allow. An outcome of zeros and ones is modelled on that scale, so its effects are
/// differences of probabilities.
///
/// ```
/// use ceteris_core::{EffectLearner, Study};
/// use ceteris_forest::BayesianCausalForest;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((400, 1), |(row, _)| row as f64);
/// let treated = (0..400).map(|row| row % 2 == 1);
/// let outcome = (0..400).map(|row| f64::from(row % 2 == 1 && row >= 200));
/// let study = Study::builder(&x, treated, outcome).randomized().build()?;
///
/// let model = BayesianCausalForest::default().seed(7).fit(&study)?;
/// let posterior = model.credible(array![[300.0]], 0.95)?;
/// assert!(posterior.lower()[[0, 0]] < 1.0 && 1.0 < posterior.upper()[[0, 0]]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BayesianCausalForest<L = Forest> {
    propensity: L,
    outcome_trees: usize,
    effect_trees: usize,
    schedule: Schedule,
    context: Context,
}

impl Default for BayesianCausalForest {
    fn default() -> Self {
        Self {
            propensity: Forest::default().trees(100).min_leaf(20),
            outcome_trees: 150,
            effect_trees: 50,
            schedule: Schedule { chains: 2, burn_in: 200, draws: 400, thinning: 1 },
            context: Context::default(),
        }
    }
}

impl<L: Learner> BayesianCausalForest<L> {
    ceteris_core::context_setters!();

    /// Sets the number of trees in the outcome's sum (default 150).
    pub fn outcome_trees(self, trees: usize) -> Self {
        Self { outcome_trees: trees, ..self }
    }

    /// Sets the number of trees in each effect's sum (default 50).
    pub fn effect_trees(self, trees: usize) -> Self {
        Self { effect_trees: trees, ..self }
    }

    /// Sets how long the sampler runs. By default two chains each discard 200 sweeps, and between
    /// them keep the next 400.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Sets the learner of unknown propensities. The default is an honest forest of 100 trees.
    pub fn propensity<M: Learner>(self, propensity: M) -> BayesianCausalForest<M> {
        let Self { outcome_trees, effect_trees, schedule, context, .. } = self;
        BayesianCausalForest { propensity, outcome_trees, effect_trees, schedule, context }
    }
}

impl<L: Learner> EffectLearner for BayesianCausalForest<L> {
    type Model = BayesianCausalForestModel;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model> {
        check::within("outcome_trees", self.outcome_trees, 1..=MAX_TREES)?;
        check::within("effect_trees", self.effect_trees, 1..=MAX_TREES)?;
        let (sample, binned) = (study.outcome_sample()?, Binned::of(study.covariates())?);
        for (arm, label) in study.arms().labels().iter().enumerate() {
            if study.rows_in(arm).into_iter().all(|row| chain::weight(&sample, row) == 0.0) {
                return Err(Error::TooFew(format!("arm `{label}` has next to no weight")));
            }
        }
        let propensities = study.propensities(&self.propensity, &context.stage("propensity", 0))?;
        for arm in 1..study.arms().count() {
            let treatments = (0..study.rows()).filter_map(|row| {
                Some((centered_treatment(study, &propensities, row, arm)?, study.weight(row)))
            });
            require_overlap(treatments, study.arms(), arm)?;
        }
        let mut strips = Strip::all(&binned);
        let scores = Covariates::from_array(propensities.slice(s![.., 1..]))?;
        strips.extend(Strip::all(&*Binned::of(&scores)?));

        let outcome = Term {
            prior: regression_prior(self.outcome_trees),
            strips: &strips,
            factors: vec![1.0; study.rows()],
            is_kept: false,
        };
        // An indicator less its mean is orthogonal to the outcome's term, which speeds mixing and
        // spares a rare arm's effect from shaping the outcome of everyone else.
        let effect = |arm: usize| {
            let indicator = |row: usize| f64::from(usize::from(study.assignment()[row]) == arm);
            let rows = 0..study.rows();
            let share =
                rows.clone().map(|row| chain::weight(&sample, row) * indicator(row)).sum::<f64>()
                    / study.rows() as f64;
            let prior = Prior {
                trees: self.effect_trees,
                root: 0.5,
                decay: 2,
                scale: 0.5,
                concentration: 4.0,
            };
            let factors = rows.map(|row| indicator(row) - share).collect();
            Term { prior, strips: &strips[..binned.stride()], factors, is_kept: true }
        };
        let terms: Vec<_> =
            [outcome].into_iter().chain((1..study.arms().count()).map(effect)).collect();
        let (response, scale) = Response::standardized(&sample);
        Ok(BayesianCausalForestModel {
            binning: Arc::clone(binned.binning()),
            arms: study.arms().clone(),
            unit: scale.unit,
            effects: chain::run(&sample, &response, &terms, self.schedule, context)?,
        })
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

/// Posterior draws of each treatment's effect. They hold no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct BayesianCausalForestModel {
    binning: Arc<Binning>,
    arms: Arms,
    unit: f64,
    effects: Vec<Posterior>,
}

validated!(BayesianCausalForestModel, |model| model.unit.is_finite()
    && model.effects.len() == model.arms.treatments().len()
    && model.effects.iter().all(|effect| effect.is_valid(&model.binning)));

impl BayesianCausalForestModel {
    /// The posterior mean effects at each row, with credible intervals at a `level` such as 0.95.
    pub fn credible(&self, rows: impl Rows, level: f64) -> Result<CredibleEffects> {
        let binned = self.binning.apply(rows)?;
        let mut tables = [(); 3].map(|()| Array2::zeros((binned.rows(), self.effects.len())));
        for (treatment, effect) in self.effects.iter().enumerate() {
            let own = effect.credible(&binned, |sum| self.unit * sum, level)?;
            for (table, column) in tables.iter_mut().zip([own.mean, own.lower, own.upper]) {
                table.column_mut(treatment).assign(&column);
            }
        }
        let [means, lower, upper] = tables;
        Ok(CredibleEffects { effects: Effects::new(self.arms.clone(), means)?, lower, upper })
    }

    /// The draws of one treatment's effect: a row for each row, and a column for each draw. The
    /// columns' means are draws of these rows' average effect, and columns match across treatments.
    pub fn draws(&self, rows: impl Rows, treatment: &str) -> Result<Array2<f64>> {
        let effect = &self.effects[self.arms.treatment(treatment)?];
        Ok(effect.draws(&*self.binning.apply(rows)?, |sum| self.unit * sum))
    }
}

impl EffectModel for BayesianCausalForestModel {
    fn schema(&self) -> &Schema {
        self.binning.schema()
    }

    fn arms(&self) -> &Arms {
        &self.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let binned = self.binning.apply(x)?;
        let mut effects = Array2::zeros((binned.rows(), self.effects.len()));
        for (effect, mut column) in self.effects.iter().zip(effects.columns_mut()) {
            column.assign(&effect.means(&binned, |sum| self.unit * sum));
        }
        Ok(effects)
    }
}

/// Posterior mean [`Effects`] with an equal-tailed credible interval for each.
///
/// The intervals state what the model believes. They carry no frequentist guarantee, and cover
/// too seldom where the effect is more intricate than the prior expects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CredibleEffects {
    effects: Effects,
    lower: Array2<f64>,
    upper: Array2<f64>,
}

impl CredibleEffects {
    /// The posterior means.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// The intervals' lower ends, in the shape of the effects.
    pub fn lower(&self) -> ArrayView2<'_, f64> {
        self.lower.view()
    }

    /// The intervals' upper ends, in the shape of the effects.
    pub fn upper(&self) -> ArrayView2<'_, f64> {
        self.upper.view()
    }
}
