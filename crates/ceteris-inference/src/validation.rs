//! Predicted effects set against the scores of rows that they were not learned from.

use ceteris_core::{
    Context, EffectLearner, EffectModel, Effects, Error, HeldOutEffects, Result, check,
};
use ndarray::Array2;

use crate::Scores;
use crate::linear::Linear;

/// Predicted effects beside the scores of rows that they were not learned from. It answers whether
/// effects vary, how well the predictions rank them, and what acting on them is worth.
///
/// [`Scores::validate`] makes one. Predictions are only compared within a fold, since each fold's
/// come from a different fit.
#[derive(Clone, Debug)]
pub struct Validation<'a> {
    pub(crate) scores: &'a Scores,
    /// The scores in the outcome's units.
    pub(crate) values: Array2<f64>,
    pub(crate) predictions: Array2<f64>,
    /// The rows of positive weight that each fit predicted.
    pub(crate) folds: Vec<Vec<usize>>,
    predicted: Vec<bool>,
    /// What standard errors are multiplied by, for dependence between the folds.
    inflation: f64,
}

impl Scores {
    /// Predicts each fold's effects with `learner` fitted on the folds before it.
    ///
    /// No fold then both teaches and tests another, so standard errors hold even where effects do
    /// not vary at all. It costs about two fits on the whole study. The first fold only teaches, as
    /// do any more that the learner needs to get started.
    pub fn validate(&self, learner: &impl EffectLearner) -> Result<Validation<'_>> {
        let (study, values) = (&self.study, self.values()?);
        let parts = self.sequentially(&learner.context(), |earlier, held_out, context| {
            let model = learner.fit_in(&study.subset(earlier)?, context)?;
            let effects = model.predict(study.covariates().subset(held_out)?)?;
            check::length("effects", effects.values().nrows(), held_out.len())?;
            self.require_arms(effects.arms()).map(|()| effects)
        })?;
        let (mut predictions, mut folds) = (Array2::zeros(values.dim()), Vec::new());
        for (rows, effects) in parts {
            for (&row, effects) in rows.iter().zip(effects.values().outer_iter()) {
                predictions.row_mut(row).assign(&effects);
            }
            folds.push(rows);
        }
        Ok(Validation::new(self, values, predictions, folds, 1.0))
    }

    /// Calls `learn` with the rows before each fold and the fold's own, and returns the latter with
    /// each result. Early folds that are too few to learn from are left out.
    pub(crate) fn sequentially<T: Send>(
        &self,
        context: &Context,
        learn: impl Fn(&[usize], &[usize], &Context) -> Result<T> + Sync,
    ) -> Result<Vec<(Vec<usize>, T)>> {
        let parts = self.folds.map(&context.stage("sequential", 0), |fold, context| {
            let mut earlier = fold.training.clone();
            earlier.retain(|&row| usize::from(self.folds.ids()[row]) < fold.index);
            if earlier.is_empty() {
                return Ok(None);
            }
            match learn(&earlier, &fold.held_out, context) {
                Err(Error::TooFew(_)) if fold.index + 1 < self.folds.count() => Ok(None),
                result => Ok(Some((fold.held_out.clone(), result?))),
            }
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// Reuses cross-fitted effects of this study, and fits nothing.
    ///
    /// Every fold has taught the model of every other, which doubles the variance of a comparison
    /// when effects do not vary. Standard errors are therefore multiplied by √2, which errs on the
    /// safe side when they vary strongly. [`validate`](Self::validate) needs no such allowance.
    pub fn validate_held_out(&self, effects: &HeldOutEffects) -> Result<Validation<'_>> {
        let folds = (0..effects.folds().count()).map(|index| effects.folds().fold(index).held_out);
        self.validate_given(effects, folds.collect(), std::f64::consts::SQRT_2)
    }

    /// Takes effects at this study's rows from a model that was fitted **on other data**, or from a
    /// rule of thumb. Predictions from a model that saw these outcomes make every result invalid.
    pub fn validate_external(&self, effects: &Effects) -> Result<Validation<'_>> {
        self.validate_given(effects, vec![self.everyone.rows.clone()], 1.0)
    }

    fn validate_given(
        &self,
        effects: &Effects,
        folds: Vec<Vec<usize>>,
        inflation: f64,
    ) -> Result<Validation<'_>> {
        check::length("effects", effects.values().nrows(), self.study.rows())?;
        self.require_arms(effects.arms())?;
        Ok(Validation::new(self, self.values()?, effects.values().to_owned(), folds, inflation))
    }

    pub(crate) fn require_arms(&self, arms: &ceteris_core::Arms) -> Result<()> {
        if arms == self.study.arms() {
            return Ok(());
        }
        let [given, own] = [arms, self.study.arms()].map(|arms| check::list(arms.labels()));
        Err(Error::Design(format!("the arms given are {given}, and the study's are {own}")))
    }
}

/// The part of a fold that a row and those tied with it take up, from 0 at the largest prediction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rank {
    pub from: f64,
    pub to: f64,
}

impl Rank {
    /// How much of the row lies in the top `fraction`.
    pub fn within(self, fraction: f64) -> f64 {
        if self.to > self.from {
            ((fraction - self.from) / (self.to - self.from)).clamp(0.0, 1.0)
        } else {
            0.0
        }
    }
}

impl<'a> Validation<'a> {
    fn new(
        scores: &'a Scores,
        values: Array2<f64>,
        predictions: Array2<f64>,
        mut folds: Vec<Vec<usize>>,
        inflation: f64,
    ) -> Self {
        folds.iter_mut().for_each(|rows| rows.retain(|&row| scores.study.weight(row) > 0.0));
        folds.retain(|rows| !rows.is_empty());
        let mut predicted = vec![false; values.nrows()];
        folds.iter().flatten().for_each(|&row| predicted[row] = true);
        Self { scores, values, predictions, folds, predicted, inflation }
    }

    /// 1 for a row that has a prediction, and otherwise 0.
    pub(crate) fn counts(&self, row: usize) -> f64 {
        f64::from(self.predicted[row])
    }

    /// The mean of `y` over the rows that have predictions.
    pub(crate) fn mean(&self, y: impl Fn(usize) -> f64) -> Result<Linear> {
        self.scores.everyone.mean(&self.scores.study, y, |row| self.counts(row))
    }

    /// Allows for dependence between the folds in an estimate that uses the predictions.
    pub(crate) fn widen(&self, estimate: Linear) -> Linear {
        Linear { influence: estimate.influence * self.inflation, ..estimate }
    }

    /// The total weight of some rows.
    pub(crate) fn weight(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.scores.study.weight(row)).sum()
    }

    /// Each row's rank within its fold by its predicted effect of `arm`.
    pub(crate) fn ranks(&self, arm: usize) -> Vec<Rank> {
        let prediction = self.predictions.column(arm - 1);
        let mut ranks = vec![Rank::default(); prediction.len()];
        for rows in &self.folds {
            let mut order = rows.clone();
            order.sort_by(|&a, &b| prediction[b].total_cmp(&prediction[a]));
            let (total, mut above) = (self.weight(&order), 0.0);
            for tied in order.chunk_by(|&a, &b| prediction[a] == prediction[b]) {
                let from = above / total;
                above += self.weight(tied);
                tied.iter().for_each(|&row| ranks[row] = Rank { from, to: above / total });
            }
        }
        ranks
    }
}
