//! How far estimated conditional effects fall from the truth.

use ceteris_core::{Context, Covariates, EffectLearner, EffectModel, Effects, Result, Study};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::truth::column_means;
use crate::{Failures, Figure, MonteCarlo, Report, ReportRow, Simulator};

/// Mean squared errors of one treatment's predicted effects, on one set of test units.
///
/// `individual` is `approximation` plus `estimation` in expectation, and `estimation` is exactly
/// `squared_bias` plus `variance`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The treatment, or the name given to the report.
    pub label: String,
    /// Between predicted and true conditional effects. More data shrinks it.
    pub estimation: Figure,
    /// The part of `estimation` that averaging over studies would leave. It is unbiased, and so
    /// can fall just below zero.
    pub squared_bias: f64,
    /// The part that changes from study to study.
    pub variance: f64,
    /// Between true conditional and individual effects: a floor that no amount of data lowers.
    /// Its Monte Carlo error comes from the test units.
    pub approximation: Figure,
    /// Between predicted and individual effects.
    pub individual: Figure,
    /// The replications that gave no answer.
    pub failures: Failures,
}

impl ReportRow for Accuracy {
    fn heading(&self) -> (&str, &Failures) {
        (&self.label, &self.failures)
    }

    fn labelled(self, label: String) -> Self {
        Self { label, ..self }
    }

    fn figures(&self) -> Vec<(&'static str, Option<Figure>)> {
        vec![
            ("rmse", Some(self.estimation.sqrt())),
            ("estimation", Some(self.estimation)),
            ("approximation", Some(self.approximation)),
            ("individual", Some(self.individual)),
        ]
    }
}

impl MonteCarlo {
    /// Checks a learner of conditional effects, fitted on studies of `rows` rows.
    pub fn conditional_effects(
        &self,
        simulator: &impl Simulator,
        rows: usize,
        learner: &impl EffectLearner,
    ) -> Result<Report<Accuracy>> {
        self.conditional_effects_with(simulator, rows, |study, x, context| {
            learner.fit_in(study, context)?.predict(x)
        })
    }

    /// Checks any `estimator` that learns from a study and predicts effects at given covariates.
    pub fn conditional_effects_with(
        &self,
        simulator: &impl Simulator,
        rows: usize,
        estimator: impl Fn(&Study, &Covariates, &Context) -> Result<Effects> + Sync,
    ) -> Result<Report<Accuracy>> {
        let test = simulator.units(self.test_rows, self.context.seed())?;
        let unexplained = test.individual_effects() - test.effects().values();
        let mean_squares = |errors: &Array2<f64>| column_means(errors.pow2().view());
        let mut total = Array2::zeros(unexplained.dim());
        let mut runs: Vec<[Array1<f64>; 2]> = Vec::new();
        let replication = |context: &Context| {
            let study = simulator.sample(rows, context.seed())?.study;
            test.errors(&estimator(&study, test.covariates(), &context.stage("estimator", 0))?)
        };
        let failures = self.for_each(replication, |errors| {
            runs.push([mean_squares(&errors), mean_squares(&(&errors - &unexplained))]);
            total += &errors;
        })?;
        let count = runs.len() as f64;
        let mean_error = mean_squares(&(total / count));
        let row = |(t, label): (usize, &String)| {
            let [estimation, individual] =
                [0, 1].map(|k| Figure::mean(runs.iter().map(|run| run[k][t])));
            let variance = (estimation.value - mean_error[t]) * count / (count - 1.0).max(1.0);
            let approximation = Figure::mean(unexplained.index_axis(Axis(1), t).pow2());
            Accuracy {
                label: label.clone(),
                estimation,
                squared_bias: estimation.value - variance,
                variance,
                approximation,
                individual: Figure {
                    error: individual.error.hypot(approximation.error),
                    ..individual
                },
                failures: failures.clone(),
            }
        };
        Ok(Report(test.arms().treatments().iter().enumerate().map(row).collect()))
    }
}
