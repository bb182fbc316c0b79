//! Outside controls as a covariate, so that their bias cannot reach an experiment's effect.

use std::sync::Arc;

use ceteris_core::{
    Column, Context, Covariates, Error, Estimates, Learner, Predictor, Result, Rows, Sample,
    Schema, Study, linalg,
};
use ndarray::{Array1, Axis};
use serde::{Deserialize, Serialize};

use crate::regression_adjusted;

/// The name of the score among covariates.
const NAME: &str = "prognostic score";

/// A prediction of the untreated outcome, learned outside an experiment and then frozen.
///
/// It is one more baseline covariate, so randomisation protects every estimate that uses it however
/// biased the outside data are. A poor score only forfeits the gain in precision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrognosticScore<M> {
    schema: Schema,
    model: Arc<M>,
}

impl<M: Predictor> PrognosticScore<M> {
    /// Learns from `outside` controls, which must include none of the experiment's rows.
    pub fn fit(
        learner: &impl Learner<Model = M>,
        outside: &Sample,
        context: &Context,
    ) -> Result<Self> {
        let model = learner.fit(outside, &context.stage(NAME, 0))?.into();
        Ok(Self { schema: outside.covariates().schema().clone(), model })
    }

    /// The covariates that the score is computed from.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The score of each row.
    pub fn predict(&self, rows: impl Rows) -> Result<Array1<f64>> {
        self.model.predict_checked(&rows.conform(&self.schema)?)
    }

    /// The score alone, as a column `prognostic score`. Blocking on one covariate is exactly optimal.
    pub fn covariate(&self, rows: impl Rows) -> Result<Covariates> {
        Covariates::new([Column::numeric(NAME, self.predict(rows)?)])
    }

    /// The study with the score as one more covariate, for any estimator.
    pub fn attach(&self, study: &Study) -> Result<Study> {
        let score = Column::numeric(NAME, self.predict(study)?);
        study.with_covariates(study.covariates().with_column(score)?)
    }

    /// Each treatment's effect, [adjusted](regression_adjusted) for the score alone. The variance
    /// is about `1 - ρ²` of the unadjusted one, where ρ is the score's correlation with the outcome.
    ///
    /// # Errors
    /// If the study is not randomised, since nothing then protects the estimate.
    pub fn adjusted_effect(&self, study: &Study) -> Result<Estimates> {
        if study.probabilities().is_none() {
            let problem = "a prognostic score is safe only in a study declared `randomized`";
            return Err(Error::Design(problem.into()));
        }
        regression_adjusted(&study.with_covariates(self.covariate(study)?)?)
    }

    /// A base learner that starts from the score, for the first stage of a meta-learner.
    ///
    /// It fits a line in the score to the experiment's own outcomes, and `remainder` to what is
    /// left. Give the later stages a plain learner, as in
    /// `XLearner::new(score.learner(forest)).effect(forest)`.
    pub fn learner<L: Learner>(&self, remainder: L) -> PrognosticLearner<M, L> {
        PrognosticLearner { score: self.shared(), remainder }
    }

    fn shared(&self) -> Self {
        Self { schema: self.schema.clone(), model: Arc::clone(&self.model) }
    }
}

/// A base learner that starts from a [`PrognosticScore`]; see [`PrognosticScore::learner`].
#[derive(Clone, Debug)]
pub struct PrognosticLearner<M, L> {
    score: PrognosticScore<M>,
    remainder: L,
}

/// A fitted [`PrognosticLearner`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrognosticModel<M, R> {
    score: PrognosticScore<M>,
    center: f64,
    slope: f64,
    remainder: R,
}

impl<M: Predictor, L: Learner> Learner for PrognosticLearner<M, L> {
    type Model = PrognosticModel<M, L::Model>;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<Self::Model> {
        let scores = self.score.predict(sample.covariates())?;
        let center = sample.with_target(scores.iter().copied())?.mean();
        let (deviations, y) = (&scores - center, ndarray::aview1(sample.target()));
        let x = deviations.view().insert_axis(Axis(1));
        let line = linalg::least_squares(x, (&y - sample.mean()).view(), sample.weights())?;
        let slope = line.coefficients[0];
        let left = sample.with_target(&y - &(deviations * slope))?;
        let left = left.with_covariates(with_score(sample.covariates(), scores)?)?;
        let remainder = self.remainder.fit(&left, context)?;
        Ok(PrognosticModel { score: self.score.shared(), center, slope, remainder })
    }
}

impl<M: Predictor, R: Predictor> Predictor for PrognosticModel<M, R> {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        let scores = self.score.predict(x)?;
        let line = (&scores - self.center) * self.slope;
        Ok(line + self.remainder.predict_checked(&with_score(x, scores)?)?)
    }
}

/// The remainder sees the score too, unless the study has already had it attached.
fn with_score(x: &Covariates, scores: Array1<f64>) -> Result<Covariates> {
    if x.schema().names().any(|name| name == NAME) {
        return Ok(x.clone());
    }
    x.with_column(Column::numeric(NAME, scores))
}
