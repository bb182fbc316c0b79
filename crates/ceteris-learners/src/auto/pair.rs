//! One treatment's rows with the control's, and their held-out nuisance fits.

use ceteris_core::{Context, Folds, Learner, Predictor, Result, Sample, Study, gather};
use ceteris_forest::Boosting;
use ndarray::{Array1, Array2, Axis, aview1};

use super::simplex::stack;
use crate::{Lasso, Logistic};

pub struct Pair {
    /// The rows' positions in the study.
    pub rows: Vec<usize>,
    /// The regression of the outcome, with weights that average one.
    pub sample: Sample,
    pub treated: Vec<bool>,
    pub weights: Array1<f64>,
    pub folds: Folds,
    known: Option<Array1<f64>>,
}

impl Pair {
    pub fn new(study: &Study, arm: usize, context: &Context) -> Result<Self> {
        let arm_of = |row: usize| usize::from(study.assignment()[row]);
        let takes_part = |&row: &usize| [0, arm].contains(&arm_of(row)) && study.weight(row) > 0.0;
        let rows: Vec<_> = (0..study.rows()).filter(takes_part).collect();
        let mut sample = study.outcome_sample()?;
        if rows.len() < study.rows() {
            sample = sample.subset(&rows)?;
        }
        let treated: Vec<_> = rows.iter().map(|&row| arm_of(row) == arm).collect();
        // Small samples cannot spare a fifth of their rows, and large ones can spare a third.
        let count = match rows.len() {
            0..1500 => 8,
            1500..30_000 => 5,
            _ => 3,
        };
        let folds =
            Folds::stratified(sample.clusters(), count, context.seed(), |row| treated[row])?;
        for index in 0..folds.count() {
            let mut fold = folds.fold(index);
            fold.training = gather(&rows, &fold.training);
            [0, arm].into_iter().try_for_each(|arm| fold.training_in(study, arm).map(drop))?;
        }
        let known = study.probabilities().map(|p| {
            rows.iter().map(|&row| p[[row, arm]] / (p[[row, 0]] + p[[row, arm]])).collect()
        });
        let weights = (0..rows.len()).map(|row| sample.weight(row)).collect();
        Ok(Self { rows, sample, treated, weights, folds, known })
    }

    /// Each fold's model of `sample`, and the held-out predictions.
    pub fn cross_fit<L: Learner>(
        &self,
        learner: &L,
        sample: &Sample,
        context: &Context,
    ) -> Result<(Vec<L::Model>, Array1<f64>)> {
        let fits = self.folds.map(context, |fold, context| {
            let model = learner.fit(&sample.subset(&fold.training)?, context)?;
            let predictions =
                model.predict_checked(&sample.covariates().subset(&fold.held_out)?)?;
            Ok((model, predictions))
        })?;
        let (models, predictions): (Vec<_>, Vec<_>) = fits.into_iter().unzip();
        Ok((models, self.scatter(predictions)?))
    }

    pub fn scatter(&self, parts: impl IntoIterator<Item = Array1<f64>>) -> Result<Array1<f64>> {
        let parts: Vec<_> = parts.into_iter().map(|part| part.insert_axis(Axis(1))).collect();
        Ok(self.folds.scatter(&parts)?.remove_axis(Axis(1)))
    }

    /// The best mixture of some held-out predictions of `target`.
    pub fn blend<const N: usize>(
        &self,
        columns: [Array1<f64>; N],
        target: &Array1<f64>,
        prior: [f64; N],
    ) -> Array1<f64> {
        let predictions = Array2::from_shape_fn((target.len(), N), |(row, k)| columns[k][row]);
        predictions.dot(&stack(predictions.view(), target.view(), &self.weights, &prior, 1.0))
    }

    pub fn indicator(&self) -> Array1<f64> {
        self.treated.iter().map(|&treated| f64::from(treated)).collect()
    }

    /// The probability of the treatment against the control: known, or else held out.
    pub fn propensities(&self, context: &Context) -> Result<Array1<f64>> {
        if let Some(known) = &self.known {
            return Ok(known.clone());
        }
        let indicator = self.indicator();
        let sample = self.sample.with_target(indicator.iter().copied())?;
        let constant = Array1::from_elem(indicator.len(), sample.mean());
        let boosting = Boosting::default().leaves(6).early_stopping(Some(10));
        let (_, boosted) = self.cross_fit(&boosting, &sample, &context.stage("boosting", 0))?;
        let (_, linear) =
            self.cross_fit(&Logistic::default(), &sample, &context.stage("logistic", 0))?;
        Ok(self.blend([constant, linear, boosted], &indicator, [0.4, 0.3, 0.3]))
    }

    /// How much clusters and weights inflate the variance of a mean of residuals: at least one.
    pub fn design_effect(&self, context: &Context) -> Result<f64> {
        if self.sample.clusters().are_singletons() && self.sample.weights().is_none() {
            return Ok(1.0);
        }
        let (_, pilot) = self.cross_fit(&Lasso::default(), &self.sample, context)?;
        let residuals = &aview1(self.sample.target()) - pilot;
        let weighted = &residuals * &self.weights;
        Ok((self.clustered_squares(&weighted) / weighted.dot(&residuals)).max(1.0))
    }

    /// The sum of the squares of the clusters' totals.
    pub fn clustered_squares(&self, values: &Array1<f64>) -> f64 {
        let total = |rows: &[u32]| rows.iter().map(|&row| values[row as usize]).sum::<f64>();
        self.sample.clusters().iter().map(|rows| total(rows).powi(2)).sum()
    }
}
