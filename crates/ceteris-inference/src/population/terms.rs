//! The functions of the covariates whose means the trial must share with the target.

use std::collections::HashMap;

use ceteris_core::{Covariates, Encoder, Error, Field, Kind, Result, Rows, Sample, Study, check};
use ndarray::{Array1, Array2, ArrayView1, ShapeBuilder};

use super::target::{Published, Source, Target, shares};

/// Each step of the weights decomposes a square matrix of this side.
const MAX_TERMS: usize = 1_000;
/// The most values of terms in the trial and the target together: 2 GB of them.
const MAX_CELLS: usize = 1 << 28;

/// Which moments of a target's rows are matched or modelled. A category counts as the share of
/// each level, and missing values add their own share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Moments {
    /// Every covariate's mean.
    #[default]
    Means,
    /// The variance of every number too.
    MeansAndVariances,
    /// None: the doubly robust estimate rests on its learners alone. This suits covariates too
    /// many to match, at some cost in the accuracy of the standard error.
    None,
}

/// One function of a covariate.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub name: String,
    /// The target's mean.
    pub mean: f64,
}

/// The terms at every row, less the target's means and over the trial's standard deviations. Columns are contiguous.
pub(super) struct Terms {
    pub terms: Vec<Term>,
    pub trial: Array2<f64>,
    /// Has no rows if the target is known by its means.
    pub target: Array2<f64>,
    /// The share of the target's rows with a number outside the trial's range.
    pub beyond_range: Option<f64>,
}

impl Terms {
    /// The terms of the covariates that have been [aligned](align).
    pub fn new(trial: &Study, target: &Target, moments: Moments) -> Result<Self> {
        let rows = (trial.rows(), target.clusters().map_or(0, |clusters| clusters.rows()));
        let mut builder =
            Builder { rows, terms: Vec::new(), trial: Vec::new(), target: Vec::new() };
        let beyond_range = match &target.0 {
            Source::Rows { sample, .. } => {
                builder.match_rows(trial.covariates(), sample, moments)?;
                Some(beyond_range(trial, sample))
            }
            Source::Published(published) => {
                builder.match_published(trial.covariates(), published)?;
                None
            }
        };
        let Builder { terms, trial, target, .. } = builder;
        let matrix = |rows: usize, cells| {
            Array2::from_shape_vec((rows, terms.len()).f(), cells).map_err(Error::other)
        };
        let (trial, target) = (matrix(rows.0, trial)?, matrix(rows.1, target)?);
        Ok(Self { terms, trial, target, beyond_range })
    }

    /// The terms at some of the trial's rows.
    pub fn at(&self, rows: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), self.terms.len()).f(), |(i, j)| self.trial[[rows[i], j]])
    }

    /// Refuses a target whose mean of some term lies outside the values at an arm's `rows`.
    pub fn require_in_range(&self, arm: &str, rows: &[usize]) -> Result<()> {
        let is_outside = |j: &usize| {
            let (low, high) = range(rows.iter().map(|&row| self.trial[[row, *j]]));
            low > 0.0 || high < 0.0
        };
        let outside: Vec<_> = (0..self.terms.len()).filter(is_outside).collect();
        if outside.is_empty() {
            return Ok(());
        }
        Err(Error::Overlap(format!(
            "the target's mean of {} lies beyond every row of the trial's arm `{arm}`; \
             narrow the target to people like the trial's, or pool rare levels",
            self.list(&outside)
        )))
    }

    /// The error for terms that are each in range, but cannot be matched at once.
    pub fn unmatched(&self, arm: &str, columns: &[usize]) -> Error {
        Error::Overlap(format!(
            "no weights on the trial's arm `{arm}` match the target's means of {} together; \
             narrow the target to people like the trial's, or match fewer moments",
            self.list(columns)
        ))
    }

    pub fn list(&self, columns: &[usize]) -> String {
        check::list(columns.iter().map(|&j| &self.terms[j].name))
    }
}

pub(super) fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), v| (low.min(v), high.max(v)))
}

/// The trial and the target with just the chosen covariates, coded alike.
///
/// By default these are all of the trial's, or those of which the target has published means.
pub(super) fn align(
    trial: &Study,
    target: &Target,
    chosen: Option<&[String]>,
) -> Result<(Study, Target)> {
    let all = trial.covariates();
    let x = chosen.map_or_else(|| Ok(all.clone()), |names| all.select(names))?;
    let published = match &target.0 {
        Source::Published(published) => published,
        Source::Rows { sample, .. } => {
            let own = sample.covariates().select(x.schema().names()).map_err(in_target)?;
            (0..x.width()).try_for_each(|column| require_known(&x, &own, column))?;
            let own = own.conform(x.schema()).map_err(in_target)?;
            return Ok((trial.with_covariates(x)?, target.edit("", |s| s.with_covariates(own))?));
        }
    };
    let describes = |name: &str, field: &Field| match field.kind {
        Kind::Numeric => name == field.name,
        Kind::Categorical(_) => {
            name.strip_prefix(&field.name).is_some_and(|n| n.starts_with(" = "))
        }
    };
    let is_used = |name: &str| x.schema().fields().iter().any(|field| describes(name, field));
    let has_mean = |field: &&Field| published.means.iter().any(|mean| describes(&mean.0, field));
    let (given, lacking): (Vec<_>, Vec<_>) = x.schema().fields().iter().partition(has_mean);
    let mut published = published.clone();
    if chosen.is_some() {
        if let Some(field) = lacking.first() {
            return Err(Error::column(&field.name, "the target gives no mean of it"));
        }
        published.means.retain(|mean| is_used(&mean.0));
        published.std_devs.retain(|std_dev| is_used(&std_dev.0));
    } else if let Some((name, _)) = published.means.iter().find(|mean| !is_used(&mean.0)) {
        let known = check::list(x.schema().names());
        let problem = format!(
            "is not a number or a `category = level` among the trial's covariates, which are {known}"
        );
        return Err(Error::column(name, problem));
    }
    let x = x.select(given.iter().map(|field| &field.name))?;
    Ok((trial.with_covariates(x)?, Target(Source::Published(published))))
}

pub(super) fn in_target(error: Error) -> Error {
    match error {
        Error::Data { column, row, problem } => {
            Error::Data { column, row, problem: format!("in the target, it {problem}") }
        }
        other => other,
    }
}

/// Refuses a level or a missing value that the target has and the trial lacks.
fn require_known(trial: &Covariates, target: &Covariates, column: usize) -> Result<()> {
    let (field, values) = (&trial.schema().fields()[column], target.values(column));
    let absent = |what: String| {
        Err(Error::Overlap(format!(
            "the target has {what} and the trial has not; narrow the target, or recode `{}`",
            field.name
        )))
    };
    if values.iter().any(|v| v.is_nan()) && !trial.values(column).iter().any(|v| v.is_nan()) {
        return absent("missing values".into());
    }
    if let (Kind::Categorical(known), Kind::Categorical(own)) =
        (&field.kind, &target.schema().fields()[column].kind)
    {
        let mut used = vec![false; own.len()];
        values.iter().filter(|v| !v.is_nan()).for_each(|&code| used[code as usize] = true);
        let levels = own.iter().zip(used).filter_map(|(level, used)| used.then_some(level));
        let unseen: Vec<_> = levels.filter(|level| known.binary_search(level).is_err()).collect();
        if !unseen.is_empty() {
            return absent(check::list(
                unseen.iter().map(|level| format!("{} = {level}", field.name)),
            ));
        }
    }
    Ok(())
}

fn beyond_range(trial: &Study, target: &Sample) -> f64 {
    let mut beyond = Array1::zeros(target.rows());
    for (column, field) in trial.covariates().schema().fields().iter().enumerate() {
        if field.kind == Kind::Numeric {
            let own = trial.covariates().values(column);
            let counted = (0..trial.rows()).filter(|&row| trial.weight(row) > 0.0);
            let (low, high) = range(counted.map(|row| own[row]));
            let values = target.covariates().values(column);
            let outside = beyond.iter_mut().zip(&*values).filter(|(_, v)| **v < low || **v > high);
            outside.for_each(|(flag, _)| *flag = 1.0);
        }
    }
    shares(target).dot(&beyond)
}

struct Builder {
    /// In the trial and in the target.
    rows: (usize, usize),
    terms: Vec<Term>,
    trial: Vec<f64>,
    target: Vec<f64>,
}

impl Builder {
    fn require_room(&self, covariate: &str, more: usize) -> Result<()> {
        let most = MAX_TERMS.min(MAX_CELLS / (self.rows.0 + self.rows.1));
        if self.terms.len() + more <= most {
            return Ok(());
        }
        let problem =
            format!("takes the moments past {most}; pool levels, or use fewer covariates");
        Err(Error::column(covariate, problem))
    }

    /// Adds a term, given its deviations from the target's `mean`.
    fn push(&mut self, name: String, mean: f64, trial: &Array1<f64>, target: &Array1<f64>) {
        // Dividing by the range first keeps the squares of tiny values from vanishing.
        let (low, high) = range(trial.iter().copied());
        let scale = if high > low { (high - low) * (trial / (high - low)).std(0.0) } else { 1.0 };
        self.trial.extend(trial.iter().map(|value| value / scale));
        self.target.extend(target.iter().map(|value| value / scale));
        self.terms.push(Term { name, mean });
    }

    fn match_rows(&mut self, x: &Covariates, target: &Sample, moments: Moments) -> Result<()> {
        let shares = shares(target);
        let anchor = shares.iter().position(|&share| share > 0.0).unwrap_or(0);
        // Starting from one of the target's values keeps a constant column exact.
        let center = |own: ArrayView1<'_, f64>, other: ArrayView1<'_, f64>| {
            let (origin, from_origin) = (other[anchor], &other - other[anchor]);
            let shift = shares.dot(&from_origin);
            (origin + shift, &own - origin - shift, from_origin - shift)
        };
        for field in x.schema().fields() {
            let encoder = Encoder::fit(&x.select([&field.name])?)?;
            self.require_room(&field.name, encoder.width())?;
            let (own, other) = (encoder.encode(x)?, encoder.encode(target.covariates())?);
            for (j, name) in encoder.names().into_iter().enumerate() {
                let (mean, own, other) = center(own.column(j), other.column(j));
                self.push(name, mean, &own, &other);
                if moments == Moments::MeansAndVariances && field.kind == Kind::Numeric && j == 0 {
                    let (variance, own, other) = center(own.pow2().view(), other.pow2().view());
                    self.push(variance_of(&field.name), variance, &own, &other);
                }
            }
        }
        Ok(())
    }

    /// A published figure speaks of those with a value, so a missing one counts as no deviation.
    fn match_published(&mut self, x: &Covariates, published: &Published) -> Result<()> {
        let mut terms = HashMap::new();
        for (column, field) in x.schema().fields().iter().enumerate() {
            match &field.kind {
                Kind::Numeric => terms.extend([(field.name.clone(), (column, None))]),
                Kind::Categorical(levels) => {
                    terms.extend((0..).zip(levels).map(|(code, level)| {
                        (format!("{} = {level}", field.name), (column, Some(f64::from(code))))
                    }))
                }
            }
        }
        self.require_room("means", published.means.len() + published.std_devs.len())?;
        let none = Array1::zeros(0);
        for (name, mean) in &published.means {
            let &(column, level) = terms.get(name).ok_or_else(|| {
                Error::Overlap(format!("the target has `{name}` and the trial has not"))
            })?;
            let values = x.values(column);
            if values.iter().all(|value| value.is_nan()) {
                return Err(Error::column(name, "is missing in every row of the trial"));
            }
            let deviation =
                |value: f64| level.map_or(value, |code| f64::from(value == code)) - mean;
            let present = |term: &dyn Fn(f64) -> f64| {
                values.iter().map(|&value| if value.is_nan() { 0.0 } else { term(value) }).collect()
            };
            self.push(name.clone(), *mean, &present(&deviation), &none);
            if let Some((_, std_dev)) = published.std_devs.iter().find(|own| own.0 == *name) {
                let variance = std_dev * std_dev;
                let excess = present(&|value| deviation(value).powi(2) - variance);
                self.push(variance_of(name), variance, &excess, &none);
            }
        }
        Ok(())
    }
}

fn variance_of(name: &str) -> String {
    format!("variance of {name}")
}
