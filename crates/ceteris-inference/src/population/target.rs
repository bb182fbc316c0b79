//! The population that a trial's effects are carried to.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;

use ceteris_core::{Error, Groups, IntoCovariates, Result, Sample, Study, check};

/// A population, known by a sample of its rows or by published means. Its members must be other
/// people than the trial's.
#[derive(Clone, Debug)]
pub struct Target(pub(super) Source);

#[derive(Clone, Debug)]
pub(super) enum Source {
    /// The sample's values are outcomes under `arm`, or zeros if there is none.
    Rows {
        sample: Sample,
        arm: Option<String>,
    },
    Published(Published),
}

#[derive(Clone, Debug)]
pub(super) struct Published {
    pub means: Vec<(String, f64)>,
    pub std_devs: Vec<(String, f64)>,
    /// The number of people behind the figures; infinite if they have no sampling error.
    pub size: f64,
}

impl Target {
    /// The population of which these rows are a sample. Columns are matched to the trial's by name.
    pub fn rows(covariates: impl IntoCovariates) -> Result<Self> {
        let covariates = covariates.into_covariates()?;
        if covariates.rows() < 2 {
            return Err(Error::TooFew("the target needs at least two rows".into()));
        }
        let zeros = std::iter::repeat_n(0.0, covariates.rows());
        Ok(Self(Source::Rows { sample: Sample::new(covariates, zeros)?, arm: None }))
    }

    /// Everyone in a study, with its weights and clusters. Its arms and outcomes are not used.
    pub fn everyone(study: &Study) -> Result<Self> {
        let sample = study.sample(std::iter::repeat_n(0.0, study.rows()))?;
        Ok(Self(Source::Rows { sample, arm: None }))
    }

    /// Those in one arm of a study, such as the treated in a registry. Their outcomes serve only
    /// the [placebo test](super::PopulationEffects::placebo), against the trial's arm of that label.
    pub fn arm(study: &Study, label: impl Display) -> Result<Self> {
        let label = label.to_string();
        let rows = study.rows_in(study.arms().position(&label)?);
        Ok(Self(Source::Rows { sample: study.outcome_sample()?.subset(&rows)?, arm: Some(label) }))
    }

    /// A population known by the means of a sample of `size` people.
    ///
    /// Name a number as `age`, and a category's share as `sex = F`. Leave out one level of each
    /// category, since rounded shares need not add up to 1.
    pub fn means(
        means: impl IntoIterator<Item = (impl Into<String>, f64)>,
        size: usize,
    ) -> Result<Self> {
        check::within("size", size, 2..=usize::MAX)?;
        Self::published(named(means)?, size as f64)
    }

    /// A population whose [`means`](Self::means) have no sampling error, as from a census.
    pub fn exact_means(means: impl IntoIterator<Item = (impl Into<String>, f64)>) -> Result<Self> {
        Self::published(named(means)?, f64::INFINITY)
    }

    fn published(means: Vec<(String, f64)>, size: f64) -> Result<Self> {
        Ok(Self(Source::Published(Published { means, std_devs: Vec::new(), size })))
    }

    /// Adds published standard deviations, which are then matched as the means are.
    pub fn with_std_devs(
        self,
        std_devs: impl IntoIterator<Item = (impl Into<String>, f64)>,
    ) -> Result<Self> {
        let Source::Published(published) = self.0 else {
            let problem = "go with published means; for rows, use `Moments::MeansAndVariances`";
            return Err(Error::setting("std_devs", problem));
        };
        let std_devs = named(std_devs)?;
        for (name, std_dev) in &std_devs {
            if *std_dev < 0.0 || published.means.iter().all(|mean| mean.0 != *name) {
                let problem = "a standard deviation needs a mean, and cannot be negative";
                return Err(Error::column(name, problem));
            }
        }
        Ok(Self(Source::Published(Published { std_devs, ..published })))
    }

    /// Gives the rows sampling weights. Only their ratios matter.
    pub fn with_weights(self, weights: impl IntoIterator<Item = impl Borrow<f64>>) -> Result<Self> {
        self.edit("`with_weights`", |sample| sample.with_weights(weights))
    }

    /// Declares that rows with equal keys were sampled together.
    pub fn with_clusters<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Result<Self> {
        self.edit("`with_clusters`", |sample| sample.with_clusters(keys))
    }

    /// Records, for the placebo test, that every row got the trial's `arm` and had these outcomes.
    pub fn with_outcomes(
        self,
        arm: impl Display,
        outcomes: impl IntoIterator<Item = impl Borrow<f64>>,
    ) -> Result<Self> {
        let outcomes: Vec<f64> = outcomes.into_iter().map(|y| *y.borrow()).collect();
        let sample = self.sample("`with_outcomes`")?;
        check::length("outcomes", outcomes.len(), sample.rows())?;
        check::finite("outcomes", &outcomes)?;
        Ok(Self(Source::Rows { sample: sample.with_target(outcomes)?, arm: Some(arm.to_string()) }))
    }

    pub(super) fn edit(
        &self,
        purpose: &str,
        edit: impl FnOnce(Sample) -> Result<Sample>,
    ) -> Result<Self> {
        let sample = edit(self.sample(purpose)?.clone())?;
        Ok(Self(Source::Rows { sample, arm: self.observed().map(|(arm, _)| arm.to_owned()) }))
    }

    /// The rows, or an error saying that `purpose` needs them.
    pub(super) fn sample(&self, purpose: &str) -> Result<&Sample> {
        match &self.0 {
            Source::Rows { sample, .. } => Ok(sample),
            Source::Published(_) => Err(Error::Design(format!(
                "{purpose} needs the target's rows; \
                 published means serve only entropy weights and the outcome model"
            ))),
        }
    }

    /// The arm that every row got, and their outcomes.
    pub(super) fn observed(&self) -> Option<(&str, &Sample)> {
        match &self.0 {
            Source::Rows { sample, arm } => Some((arm.as_deref()?, sample)),
            Source::Published(_) => None,
        }
    }

    pub(super) fn clusters(&self) -> Option<&Groups> {
        self.sample("").ok().map(Sample::clusters)
    }
}

fn named(
    figures: impl IntoIterator<Item = (impl Into<String>, f64)>,
) -> Result<Vec<(String, f64)>> {
    let figures: Vec<(String, f64)> = figures.into_iter().map(|(n, v)| (n.into(), v)).collect();
    let mut seen = HashSet::new();
    for (name, value) in &figures {
        if !(0.0..=check::LARGEST).contains(&value.abs()) {
            return Err(Error::column(name, format!("the target's figure cannot be {value:e}")));
        }
        if !seen.insert(name) {
            return Err(Error::column(name, "is listed twice"));
        }
    }
    Ok(figures)
}

/// The rows' weights, adding up to 1.
pub(super) fn shares(sample: &Sample) -> ndarray::Array1<f64> {
    (0..sample.rows()).map(|row| sample.weight(row) / sample.rows() as f64).collect()
}
