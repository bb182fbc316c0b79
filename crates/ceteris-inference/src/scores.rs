//! Cross-fitted doubly robust scores.

use ceteris_core::{
    Context, Encoder, Error, Folds, Learner, Predictor, Result, Scale, Study, check,
    context_setters,
};
use ceteris_learners::{ArmMeans, NuisanceLearner, Nuisances, Ridge};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::Estimand;
use crate::linear::require_room;
use crate::regression::Pool;

/// The settings of [`Scores`]: the learners, the folds and the seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct CrossFit<L, P = L> {
    nuisances: NuisanceLearner<L, P>,
    context: Context,
}

impl<L: Learner> CrossFit<L> {
    /// Uses `learner` for each arm's outcomes and, unless they are known, for the propensities.
    pub fn new(learner: L) -> Self {
        Self { nuisances: NuisanceLearner::new(learner), context: Context::default() }
    }
}

impl<L: Learner, P: Learner> CrossFit<L, P> {
    context_setters!();

    /// Estimates the propensities with a learner of their own. A randomised study ignores it.
    pub fn propensity<Q: Learner>(self, learner: Q) -> CrossFit<L, Q> {
        CrossFit { nuisances: self.nuisances.propensity(learner), context: self.context }
    }

    /// Sets the number of folds (default 5).
    pub fn folds(self, folds: usize) -> Self {
        Self { nuisances: self.nuisances.folds(folds), ..self }
    }

    /// Fits each arm's outcomes outside each fold, and the propensities unless they are known.
    pub fn fit(&self, study: &Study) -> Result<Scores> {
        require_room(study, study.arms().count())?;
        Scores::from_nuisances(&self.nuisances.fit_in(study, &self.context.stage("scores", 0))?)
    }
}

/// Cross-fitted doubly robust scores: for each row, a noisy but unbiased view of its effects.
///
/// Fit them once. Average effects, subgroups, tests and targeting are then cheap. They are valid in
/// a randomised study whatever the learner. In an observational study they need every confounder
/// among the covariates, and both the outcomes and the propensities to be learned well.
#[derive(Clone, Debug)]
pub struct Scores {
    pub(crate) study: Study,
    /// The outcome on `scale`, as `predictions` are.
    pub(crate) outcome: Vec<f64>,
    pub(crate) scale: Scale,
    pub(crate) folds: Folds,
    pub(crate) predictions: Array2<f64>,
    propensities: Array2<f64>,
    /// The least that each arm's propensity counts as in a denominator; 0 where it is known.
    floors: Array1<f64>,
    pub(crate) arms: Vec<Pool>,
    pub(crate) everyone: Pool,
}

impl Scores {
    /// Cross-fits over five folds with seed 0. [`CrossFit`] has the settings.
    pub fn cross_fit(study: &Study, learner: &impl Learner) -> Result<Self> {
        CrossFit::new(learner).fit(study)
    }

    /// The scores of nuisances that are already fitted, as for a learner or a comparison.
    pub fn from_nuisances(nuisances: &Nuisances) -> Result<Self> {
        let (study, scale) = (nuisances.study(), nuisances.scale());
        require_room(study, study.arms().count())?;
        let ArmMeans { folds, values, fold_levels, .. } = nuisances.arm_means()?;
        // A fold's level is low just when its own outcomes are high. That cancels in an average
        // but would inflate the standard error, so the folds share one level.
        let predictions = Array2::from_shape_fn(values.dim(), |(row, arm)| {
            values[[row, arm]] - fold_levels[[usize::from(folds.ids()[row]), arm]]
        });
        let scores = Self {
            floors: nuisances.floors().to_owned(),
            arms: Pool::arms(study),
            everyone: Pool::everyone(study),
            study: study.clone(),
            outcome: study.outcome().iter().map(|&y| scale.apply(y)).collect(),
            scale,
            folds: folds.clone(),
            predictions,
            propensities: nuisances.propensities().to_owned(),
        };
        scores.detrended()?.centered()
    }

    /// In an observational study, adds to each arm's predictions the linear trend left in its
    /// residuals. Learners flatten both outcomes and propensities, and the product of the two
    /// errors would pass for an effect, or for its variation.
    fn detrended(mut self) -> Result<Self> {
        /// With more columns than this, the trend costs more than it can mend.
        const WIDEST: usize = 300;
        let (study, x) = (&self.study, self.study.covariates());
        if study.probabilities().is_some() {
            return Ok(self);
        }
        let width = Encoder::fit(x).map_or(usize::MAX, |encoder| encoder.width());
        if !(1..=WIDEST).contains(&width) {
            return Ok(self);
        }
        let residuals = study.sample((0..study.rows()).map(|row| self.residual(row)))?;
        self.predictions += &self.folds.cross_fit(&Context::default(), |fold, context| {
            let mut trends = Array2::zeros((fold.held_out.len(), study.arms().count()));
            for (arm, mut column) in trends.columns_mut().into_iter().enumerate() {
                let sample = residuals.subset(&fold.training_in(study, arm)?)?;
                // Slight with many clusters for each column, and heavy with few.
                let penalty = 5.0 * width as f64 / sample.clusters().count() as f64;
                let trend = Ridge::default().penalty(penalty).fit(&sample, context)?.predict(x)?;
                column.assign(
                    &(trend.select(Axis(0), &fold.held_out) - trend.sum() / x.rows() as f64),
                );
            }
            Ok(trends)
        })?;
        Ok(self)
    }

    /// Moves each arm's predictions so that its weighted residuals add up to zero. Inverse
    /// probability weights then act as if normalised, and the outcome's origin cannot matter.
    fn centered(mut self) -> Result<Self> {
        for arm in 0..self.arms.len() {
            let weight = |row| self.propensity(row, arm).recip();
            let level = self.arms[arm].mean(&self.study, |row| self.residual(row), weight)?.value;
            self.predictions.column_mut(arm).mapv_inplace(|prediction| prediction + level);
        }
        Ok(self)
    }

    /// The scores of a weighted sum of outcomes, such as revenue less returns, from those of each
    /// outcome. Nothing is refitted. The studies may differ only in their outcomes.
    pub fn combine<'a>(terms: impl IntoIterator<Item = (f64, &'a Self)>) -> Result<Self> {
        let terms: Vec<_> = terms.into_iter().collect();
        let Some(&(_, first)) = terms.first() else {
            return Err(Error::setting("outcomes", "give at least one to combine"));
        };
        let design = |s: &'a Self| {
            let study = &s.study;
            (
                study.arms(),
                study.assignment(),
                study.units(),
                study.weights(),
                study.probabilities(),
            )
        };
        let mut outcome = Array1::zeros(first.study.rows());
        let mut predictions = Array2::zeros(first.predictions.dim());
        for &(weight, scores) in &terms {
            check::finite("outcomes' weights", &[weight])?;
            if design(scores) != design(first) || scores.folds != first.folds {
                let problem = "scores to combine must share their rows, design, folds and seed";
                return Err(Error::Design(problem.into()));
            }
            outcome.scaled_add(weight, &ndarray::aview1(scores.study.outcome()));
            predictions.scaled_add(weight * scores.scale.unit, &scores.predictions);
        }
        let study = first.study.with_outcome(outcome)?;
        let (standard, scale) = study.standardized();
        let (outcome, predictions) = (standard.outcome().to_vec(), predictions / scale.unit);
        Self { study, outcome, scale, predictions, ..first.clone() }.centered()
    }

    /// The study that was scored.
    pub fn study(&self) -> &Study {
        &self.study
    }

    /// The folds that were held out.
    pub fn folds(&self) -> &Folds {
        &self.folds
    }

    /// Each row's probability of each arm, known or estimated.
    pub fn propensities(&self) -> ArrayView2<'_, f64> {
        self.propensities.view()
    }

    /// Each row's predicted outcome under each arm.
    pub fn predicted_outcomes(&self) -> Array2<f64> {
        self.predictions.mapv(|prediction| self.scale.restore(prediction))
    }

    /// The scores in the outcome's units, with a column for each treatment against the control.
    /// Their weighted mean is the [average effect](Self::average_effect), and they fail as it does.
    pub fn values(&self) -> Result<Array2<f64>> {
        self.require_overlap(Estimand::Everyone)?;
        let mut arms = self.predictions.clone();
        for row in 0..arms.nrows() {
            let arm = self.arm(row);
            arms[[row, arm]] += self.residual(row) / self.propensity(row, arm);
        }
        Ok((&arms.slice(s![.., 1..]) - &arms.slice(s![.., ..1])) * self.scale.unit)
    }

    pub(crate) fn arm(&self, row: usize) -> usize {
        self.study.assignment()[row].into()
    }

    pub(crate) fn propensity(&self, row: usize, arm: usize) -> f64 {
        self.propensities[[row, arm]].max(self.floors[arm])
    }

    /// A row's outcome less its own arm's prediction, on the standard scale.
    pub(crate) fn residual(&self, row: usize) -> f64 {
        self.outcome[row] - self.predictions[[row, self.arm(row)]]
    }

    /// A row's predicted outcome under `arm` less that under the control, on the standard scale.
    pub(crate) fn predicted_effect(&self, row: usize, arm: usize) -> f64 {
        self.predictions[[row, arm]] - self.predictions[[row, 0]]
    }
}
