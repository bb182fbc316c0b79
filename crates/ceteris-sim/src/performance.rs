//! How estimates of one number, and their intervals, behave over many studies.

use ceteris_core::{Context, Error, Estimate, Estimates, Interval, Result, Study, check};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::truth::column_means;
use crate::{Failures, Figure, MonteCarlo, Report, ReportRow, Simulator};

/// An estimator's answer on one study.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer {
    /// The estimate.
    pub value: f64,
    /// Its interval, if it has one.
    pub interval: Option<Interval>,
}

/// What an estimator may return: a number, a number with an [`Interval`], an [`Estimate`], or
/// for several treatments [`Estimates`] or a `Vec` of those.
pub trait IntoAnswers {
    /// An answer for each treatment, with intervals at `level` where there is a choice.
    fn into_answers(self, level: f64) -> Result<Vec<Answer>>;
}

impl IntoAnswers for f64 {
    fn into_answers(self, _: f64) -> Result<Vec<Answer>> {
        Ok(vec![Answer { value: self, interval: None }])
    }
}

impl IntoAnswers for (f64, Interval) {
    fn into_answers(self, _: f64) -> Result<Vec<Answer>> {
        Ok(vec![Answer { value: self.0, interval: Some(self.1) }])
    }
}

impl IntoAnswers for Estimate {
    fn into_answers(self, level: f64) -> Result<Vec<Answer>> {
        (self.value, self.interval_at(level)?).into_answers(level)
    }
}

impl IntoAnswers for Estimates {
    fn into_answers(self, level: f64) -> Result<Vec<Answer>> {
        self.iter().map(|(_, estimate)| estimate).collect::<Vec<_>>().into_answers(level)
    }
}

impl<T: IntoAnswers> IntoAnswers for Vec<T> {
    fn into_answers(self, level: f64) -> Result<Vec<Answer>> {
        let answers: Result<Vec<_>> = self.into_iter().map(|one| one.into_answers(level)).collect();
        Ok(answers?.concat())
    }
}

/// How an estimator of one number did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Performance {
    /// The treatment, or the name given to the report.
    pub label: String,
    /// The number that was estimated.
    pub truth: f64,
    /// The mean of the estimate less the truth.
    pub bias: Figure,
    /// The root mean squared error.
    pub rmse: Figure,
    /// The share of intervals that contain the truth.
    pub coverage: Option<Figure>,
    /// The intervals' mean width.
    pub width: Option<Figure>,
    /// The share of intervals that exclude zero: the false positive rate, if the truth is zero.
    pub power: Option<Figure>,
    /// The replications that gave no answer.
    pub failures: Failures,
}

impl Performance {
    fn new(label: &str, truth: f64, answers: &[Answer], failures: &Failures) -> Self {
        let errors = answers.iter().map(|answer| answer.value - truth);
        let intervals: Option<Vec<_>> = answers.iter().map(|answer| answer.interval).collect();
        let mean =
            |of: &dyn Fn(&Interval) -> f64| Some(Figure::mean(intervals.as_ref()?.iter().map(of)));
        Self {
            label: label.into(),
            truth,
            bias: Figure::mean(errors.clone()),
            rmse: Figure::mean(errors.map(|error| error * error)).sqrt(),
            coverage: mean(&|interval| interval.contains(truth).into()),
            width: mean(&Interval::width),
            power: mean(&|interval| (!interval.contains(0.0)).into()),
            failures: failures.clone(),
        }
    }
}

impl ReportRow for Performance {
    fn heading(&self) -> (&str, &Failures) {
        (&self.label, &self.failures)
    }

    fn labelled(self, label: String) -> Self {
        Self { label, ..self }
    }

    fn figures(&self) -> Vec<(&'static str, Option<Figure>)> {
        vec![
            ("bias", Some(self.bias)),
            ("rmse", Some(self.rmse)),
            ("coverage", self.coverage),
            ("width", self.width),
            ("power", self.power),
        ]
    }
}

impl MonteCarlo {
    /// Checks an estimator of a known number. `replication` draws its own data.
    pub fn estimates<A: IntoAnswers>(
        &self,
        truth: f64,
        replication: impl Fn(&Context) -> Result<A> + Sync,
    ) -> Result<Report<Performance>> {
        check::finite("truth", &[truth])?;
        let runs = self.replicate(|context| self.answers(replication(context)?, 1))?;
        Ok(Report(vec![Performance::new("estimate", truth, &runs.values.concat(), &runs.failures)]))
    }

    /// Checks an estimator of each treatment's average effect, on studies of `rows` rows.
    ///
    /// Where the simulator has no exact average effect, the truth is the mean conditional effect
    /// over every study drawn and 100,000 further units.
    pub fn average_effects<A: IntoAnswers>(
        &self,
        simulator: &impl Simulator,
        rows: usize,
        estimator: impl Fn(&Study, &Context) -> Result<A> + Sync,
    ) -> Result<Report<Performance>> {
        let exact = simulator.average_effects();
        let further = if exact.is_some() { 1 } else { 100_000 };
        let units = simulator.units(further, self.context.seed())?;
        let treatments = units.arms().treatments();
        let drawn = self.replicate(|context| {
            let simulated = simulator.sample(rows, context.seed())?;
            let answers = estimator(&simulated.study, &context.stage("estimator", 0))?;
            Ok((self.answers(answers, treatments.len())?, simulated.truth.average_effects()))
        })?;
        let truth = exact.unwrap_or_else(|| {
            let shape = (drawn.values.len(), treatments.len());
            let means = Array2::from_shape_fn(shape, |(run, t)| drawn.values[run].1[t]);
            // Studies that failed may be unlike the rest, which would then be no fair sample.
            let pooled = if drawn.failures.count == 0 { (rows * shape.0) as f64 } else { 0.0 };
            let own: Array1<f64> = units.average_effects();
            (column_means(means.view()) - &own) * (pooled / (pooled + further as f64)) + own
        });
        let row = |(t, label): (usize, &String)| {
            let answers: Vec<_> = drawn.values.iter().map(|(answers, _)| answers[t]).collect();
            Performance::new(label, truth[t], &answers, &drawn.failures)
        };
        Ok(Report(treatments.iter().enumerate().map(row).collect()))
    }

    fn answers(&self, given: impl IntoAnswers, count: usize) -> Result<Vec<Answer>> {
        let answers = given.into_answers(self.level)?;
        if answers.len() != count {
            let problem = format!("gave {} answers for {count} quantities", answers.len());
            return Err(Error::setting("estimator", problem));
        }
        let sound = |Answer { value, interval }: &Answer| {
            value.abs() <= check::LARGEST
                && interval
                    .is_none_or(|interval| (0.0..=check::LARGEST).contains(&interval.width()))
        };
        if answers.iter().all(sound) {
            return Ok(answers);
        }
        Err(Error::Numerical("an estimate or its interval is not finite, or is reversed".into()))
    }
}
