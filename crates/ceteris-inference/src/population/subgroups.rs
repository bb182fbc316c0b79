//! Effects on subgroups of a population, each with weights of its own.

use ceteris_core::{Covariates, Error, Estimates, Kind, Learner, Result, Study};
use ndarray::Array1;

use super::effects::tabulate_both;
use super::placebo::labelled;
use super::terms::{align, in_target};
use super::{Generalization, Placebos, PopulationEffects, Target};
use crate::linear::require_room;

const MAX_SUBGROUPS: usize = 100;

/// The effects on each subgroup of a [`Target`].
#[derive(Clone, Debug, serde::Serialize)]
pub struct PopulationSubgroups {
    #[serde(skip)]
    trial: Study,
    #[serde(skip)]
    target: Target,
    column: String,
    groups: Vec<Subgroup>,
}

#[derive(Clone, Debug, serde::Serialize)]
struct Subgroup {
    label: String,
    #[serde(skip)]
    in_trial: Vec<usize>,
    #[serde(skip)]
    in_target: Vec<usize>,
    fit: PopulationEffects,
}

impl<O: Learner, S: Learner> Generalization<O, S> {
    /// Fits afresh within each value that the target has of the covariate `column`, since weights
    /// for the whole do not balance a part. Missing values form the subgroup `missing`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), naming the subgroup, and if there are more than 100 subgroups.
    pub fn fit_subgroups(
        &self,
        trial: &Study,
        target: &Target,
        column: &str,
    ) -> Result<PopulationSubgroups> {
        target.sample("an analysis of subgroups")?;
        let (own, other) = align(trial, target, Some(&[column.to_owned()]))?;
        let (own, other) = (own.covariates(), other.sample("")?.covariates());
        let (own_keys, other_keys) = (keys(own), keys(other));
        let mut values = other_keys.clone();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        if values.len() > MAX_SUBGROUPS {
            let problem = format!("has more than {MAX_SUBGROUPS} values; cut it into a few bands");
            return Err(in_target(Error::column(column, problem)));
        }
        require_room(trial, values.len())?;

        let subgroup = |value: f64| {
            let label = match &own.schema().fields()[0].kind {
                _ if value.is_infinite() => "missing".to_owned(),
                Kind::Categorical(levels) => levels[value as usize].clone(),
                Kind::Numeric => value.to_string(),
            };
            let rows = |keys: &[f64]| (0..keys.len()).filter(|&row| keys[row] == value).collect();
            let (in_trial, in_target): (Vec<_>, Vec<_>) = (rows(&own_keys), rows(&other_keys));
            if in_trial.is_empty() {
                let problem = format!("the target has `{column} = {label}` and the trial has not");
                return Err(Error::Overlap(problem));
            }
            let part = target.edit("", |sample| sample.subset(&in_target));
            let fit = part.and_then(|part| self.fit(&trial.subset(&in_trial)?, &part));
            let within = |problem| format!("where `{column} = {label}`, {problem}");
            match fit {
                Ok(fit) => Ok(Subgroup { label, in_trial, in_target, fit }),
                Err(Error::Overlap(problem)) => Err(Error::Overlap(within(problem))),
                Err(Error::TooFew(problem)) => Err(Error::TooFew(within(problem))),
                Err(other) => Err(other),
            }
        };
        let groups = values.into_iter().map(subgroup).collect::<Result<_>>()?;
        let (trial, target, column) = (trial.clone(), target.clone(), column.to_owned());
        Ok(PopulationSubgroups { trial, target, column, groups })
    }
}

/// The values of the only column, with one zero, and infinity where they are missing.
fn keys(x: &Covariates) -> Vec<f64> {
    x.values(0).iter().map(|&v| if v.is_nan() { f64::INFINITY } else { v + 0.0 }).collect()
}

impl PopulationSubgroups {
    /// Each subgroup's label and fit, in the order of the values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &PopulationEffects)> {
        self.groups.iter().map(|group| (group.label.as_str(), &group.fit))
    }

    /// The fit of the subgroup with this label. Its weights are those of the subgroup's rows.
    pub fn get(&self, label: &str) -> Result<&PopulationEffects> {
        labelled(self.iter(), label)
    }

    /// One treatment's effect on each subgroup. Their covariance allows for clusters and blocks
    /// that span subgroups, so a [`contrast`](Estimates::contrast) tests a difference between two.
    pub fn effects(&self, treatment: &str) -> Result<Estimates> {
        let target_rows = self.target.sample("")?.rows();
        let effect = |group: &Subgroup| {
            let mut effect = group.fit.effect(treatment)?;
            let in_trial = spread(&effect.trial.influence, &group.in_trial, self.trial.rows());
            effect.trial.influence = in_trial;
            effect.target = spread(&effect.target, &group.in_target, target_rows);
            Ok((group.label.clone(), effect))
        };
        let effects = self.groups.iter().map(effect).collect::<Result<Vec<_>>>()?;
        tabulate_both(&self.trial, &self.target, &format!("effect by {}", self.column), effects)
    }

    /// Each subgroup's [placebo test](PopulationEffects::placebo), adjusted for their number.
    pub fn placebos(&self, margin: f64) -> Result<Placebos> {
        let tests = self.iter().map(|(label, fit)| Ok((label, fit.placebo(margin)?)));
        tests.collect::<Result<Vec<_>>>().map(Placebos::new)
    }
}

fn spread(values: &Array1<f64>, rows: &[usize], length: usize) -> Array1<f64> {
    let mut all = Array1::zeros(length);
    rows.iter().zip(values).for_each(|(&row, &value)| all[row] = value);
    all
}
