//! Declaring a study's design, and checking the data against it.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::hash::Hash;
use std::sync::Arc;

use ndarray::{Array2, Axis, s};

use crate::study::{Randomization, SMALL_BLOCK};
use crate::{Arms, Covariates, Error, Groups, IntoCovariates, Result, Study, arms, check};

#[derive(Debug)]
enum Probabilities {
    ByArm(Vec<(String, f64)>),
    ByRow(Vec<(String, Vec<f64>)>),
}

/// Declares a [`Study`]'s design. Nothing is checked until [`build`](Self::build).
#[derive(Debug)]
#[must_use]
pub struct StudyBuilder {
    covariates: Result<Covariates>,
    /// The distinct labels in order of appearance, and each row's position among them.
    treatment: Result<(Vec<String>, Vec<u8>)>,
    outcome: Vec<f64>,
    control: Option<String>,
    clusters: Option<Groups>,
    blocks: Option<Groups>,
    weights: Option<Vec<f64>>,
    randomized: bool,
    whole_clusters: bool,
    probabilities: Option<Probabilities>,
}

fn numbers(values: impl IntoIterator<Item = impl Borrow<f64>>) -> Vec<f64> {
    values.into_iter().map(|value| *value.borrow()).collect()
}

impl StudyBuilder {
    pub(crate) fn new(
        covariates: impl IntoCovariates,
        treatment: impl IntoIterator<Item = impl Display>,
        outcome: impl IntoIterator<Item = impl Borrow<f64>>,
    ) -> Self {
        Self {
            covariates: covariates.into_covariates(),
            treatment: read_labels(treatment),
            outcome: numbers(outcome),
            control: None,
            clusters: None,
            blocks: None,
            weights: None,
            randomized: false,
            whole_clusters: true,
            probabilities: None,
        }
    }

    /// Names the arm that the others are compared with. Needed unless it is `0` or `false`.
    pub fn control(self, label: impl Display) -> Self {
        Self { control: Some(label.to_string()), ..self }
    }

    /// Declares that rows with equal keys are not independent, as in a household or a school.
    pub fn cluster<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Self {
        Self { clusters: Some(Groups::new(keys)), ..self }
    }

    /// Declares that arms were randomised within blocks of rows with equal keys.
    pub fn block<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Self {
        Self { blocks: Some(Groups::new(keys)), ..self.randomized() }
    }

    /// Gives each row a sampling weight. Only their ratios matter.
    pub fn weights(self, weights: impl IntoIterator<Item = impl Borrow<f64>>) -> Self {
        Self { weights: Some(numbers(weights)), ..self }
    }

    /// Declares that arms were assigned at random, to whole clusters if there are any.
    ///
    /// Unless they are given, the probabilities are each arm's share of the assigned units, block
    /// by block. They are never estimated from covariates, and never clipped.
    pub fn randomized(self) -> Self {
        Self { randomized: true, ..self }
    }

    /// Declares that arms were assigned at random to single rows, which are clustered all the same.
    pub fn randomized_within_clusters(self) -> Self {
        Self { whole_clusters: false, ..self.randomized() }
    }

    /// Gives each arm's known probability. One arm may be left out, and gets the remainder.
    pub fn probabilities(self, by_arm: impl IntoIterator<Item = (impl Display, f64)>) -> Self {
        let by_arm = by_arm.into_iter().map(|(arm, p)| (arm.to_string(), p)).collect();
        Self { probabilities: Some(Probabilities::ByArm(by_arm)), ..self.randomized() }
    }

    /// Gives each row's known probability of `arm`. Call it for every arm, or for all but one.
    pub fn row_probabilities(
        mut self,
        arm: impl Display,
        probabilities: impl IntoIterator<Item = impl Borrow<f64>>,
    ) -> Self {
        let mut columns = match self.probabilities.take() {
            Some(Probabilities::ByRow(columns)) => columns,
            _ => Vec::new(),
        };
        columns.push((arm.to_string(), numbers(probabilities)));
        Self { probabilities: Some(Probabilities::ByRow(columns)), ..self.randomized() }
    }

    /// Checks the data against the design. No row is ever dropped: one at fault is an error.
    pub fn build(self) -> Result<Study> {
        let covariates = self.covariates?;
        let rows = covariates.rows();
        if rows == 0 {
            return Err(Error::TooFew("the study has no rows".into()));
        }
        let (labels, codes) = self.treatment?;
        check::length("treatment", codes.len(), rows)?;
        check::length("outcome", self.outcome.len(), rows)?;
        check::finite("outcome", &self.outcome)?;
        for (name, groups) in [("cluster", &self.clusters), ("block", &self.blocks)] {
            check::length(name, groups.as_ref().map_or(rows, Groups::rows), rows)?;
        }
        let (arms, assignment) = order_arms(labels, &codes, self.control.as_deref())?;
        let weights = self.weights.map(|weights| check::weights(weights, rows)).transpose()?;
        let clusters = self.clusters.unwrap_or_else(|| Groups::singletons(rows));
        let mut study = Study {
            covariates,
            arms,
            assignment,
            outcome: self.outcome.into(),
            weights: weights.map(Into::into),
            units: clusters.clone(),
            clusters,
            blocks: self.blocks,
            randomization: None,
        };
        study.require_every_arm()?;
        if self.randomized {
            let whole_clusters = self.whole_clusters;
            if whole_clusters {
                require_whole_clusters(&study)?;
            }
            let probabilities = match self.probabilities {
                Some(given) => known_probabilities(&study, given)?,
                None => shares(&study, whole_clusters)?,
            };
            let probabilities = Arc::new(collapse_equal_rows(probabilities));
            study.randomization = Some(Randomization { probabilities, whole_clusters });
            study.units = resampling_units(&study);
        }
        Ok(study)
    }
}

fn read_labels(
    treatment: impl IntoIterator<Item = impl Display>,
) -> Result<(Vec<String>, Vec<u8>)> {
    let (mut labels, mut codes) = (Vec::new(), Vec::new());
    let (mut seen, mut text) = (HashMap::new(), String::new());
    for (row, label) in treatment.into_iter().enumerate() {
        text.clear();
        write!(text, "{label}").map_err(Error::other)?;
        if let Some(&code) = seen.get(&text) {
            codes.push(code);
            continue;
        }
        if matches!(text.as_str(), "" | "NaN" | "inf" | "-inf") {
            return Err(Error::value("treatment", row, "is missing; fill it in or remove the row"));
        }
        let Ok(code) = u8::try_from(labels.len()) else {
            let problem = format!("has more than {} distinct values, too many for arms", Arms::MAX);
            return Err(Error::column("treatment", problem));
        };
        seen.insert(text.clone(), code);
        labels.push(text.clone());
        codes.push(code);
    }
    Ok((labels, codes))
}

fn order_arms(
    labels: Vec<String>,
    codes: &[u8],
    control: Option<&str>,
) -> Result<(Arms, Arc<[u8]>)> {
    let mut ordered = Arms::try_from(labels.clone())?.labels().to_vec();
    // Numbers sort as numbers, so that arm 10 follows arm 9.
    let number = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    ordered.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b)));
    let control =
        match control {
            Some(label) => arms::position(&ordered, label, "control")?,
            None => ordered.iter().position(|label| label == "0" || label == "false").ok_or_else(
                || Error::setting("control", format!("name one of {}", check::list(&ordered))),
            )?,
        };
    ordered[..=control].rotate_right(1);
    let arms = Arms::try_from(ordered)?;
    let arm_of = labels.iter().map(|label| arms.position(label)).collect::<Result<Vec<_>>>()?;
    Ok((arms, codes.iter().map(|&code| arm_of[usize::from(code)] as u8).collect()))
}

fn require_whole_clusters(study: &Study) -> Result<()> {
    if let Some((row, first)) = study.clusters.first_mixed(|row| study.assignment[row]) {
        let label = |row: usize| &study.arms.labels()[usize::from(study.assignment[row])];
        return Err(Error::Design(format!(
            "rows {first} and {row} (counting from 0) share a cluster that was randomised whole, \
             but are in arms `{}` and `{}`; if single rows were randomised, declare \
             `randomized_within_clusters`",
            label(first),
            label(row)
        )));
    }
    let block_of = |row: usize| study.blocks.as_ref().map(|blocks| blocks.ids()[row]);
    match study.clusters.first_mixed(block_of) {
        Some((row, first)) => Err(Error::Design(format!(
            "rows {first} and {row} (counting from 0) share a cluster that was randomised whole, \
             but are in different blocks"
        ))),
        None => Ok(()),
    }
}

/// Each arm's share of the assigned units, within each row's block.
fn shares(study: &Study, whole_clusters: bool) -> Result<Array2<f64>> {
    let blocks = study.blocks.as_ref();
    let mut counts = Array2::<f64>::zeros((blocks.map_or(1, Groups::count), study.arms.count()));
    let mut count = |row: usize| {
        let block = blocks.map_or(0, |blocks| blocks.ids()[row] as usize);
        counts[[block, usize::from(study.assignment[row])]] += 1.0;
    };
    if whole_clusters {
        study.clusters.iter().for_each(|members| count(members[0] as usize));
    } else {
        (0..study.rows()).for_each(count);
    }
    let shares = &counts / &counts.sum_axis(Axis(1)).insert_axis(Axis(1));
    let Some(blocks) = blocks else { return Ok(shares) };
    if let Some(((block, arm), _)) = shares.indexed_iter().find(|(_, share)| **share == 0.0) {
        return Err(Error::Overlap(format!(
            "the block of row {} (counting from 0) has nobody in arm `{}`; merge it with another \
             block, or give the known probabilities",
            blocks.members(block)[0],
            study.arms.labels()[arm]
        )));
    }
    let block_of = |row: usize| blocks.ids()[row] as usize;
    Ok(Array2::from_shape_fn((study.rows(), shares.ncols()), |(row, a)| shares[[block_of(row), a]]))
}

fn known_probabilities(study: &Study, given: Probabilities) -> Result<Array2<f64>> {
    let (rows, columns) = match given {
        Probabilities::ByArm(arms) => (1, arms.into_iter().map(|(a, p)| (a, vec![p])).collect()),
        Probabilities::ByRow(columns) => (study.rows(), columns),
    };
    let fault = |row, problem: String| Error::Data {
        column: "probabilities".into(),
        row: (rows > 1).then_some(row),
        problem,
    };
    let mut table = Array2::zeros((rows, study.arms.count()));
    let mut absent: Vec<_> = (0..study.arms.count()).collect();
    for (label, values) in columns {
        let arm = study.arms.position(&label)?;
        check::length("probabilities", values.len(), rows)?;
        table.column_mut(arm).assign(&ndarray::aview1(&values));
        absent.retain(|&other| other != arm);
    }
    match absent[..] {
        [] => {}
        [arm] => {
            let remainder = 1.0 - table.sum_axis(Axis(1));
            table.column_mut(arm).assign(&remainder);
        }
        _ => {
            let labels = check::list(absent.iter().map(|&arm| &study.arms.labels()[arm]));
            return Err(Error::column("probabilities", format!("none are given for {labels}")));
        }
    }
    for (row, probabilities) in table.outer_iter().enumerate() {
        if let Some(arm) = probabilities.iter().position(|&p| !(p > 1e-12 && p < 1.0)) {
            let (label, p) = (&study.arms.labels()[arm], probabilities[arm]);
            let problem = format!("arm `{label}` has {p}; each must lie strictly between 0 and 1");
            return Err(fault(row, problem));
        }
        if (probabilities.sum() - 1.0).abs() > 1e-6 {
            return Err(fault(row, format!("they add up to {}, not 1", probabilities.sum())));
        }
    }
    Ok(table)
}

fn collapse_equal_rows(table: Array2<f64>) -> Array2<f64> {
    let equal = table.outer_iter().all(|row| row == table.row(0));
    if equal { table.slice(s![..1, ..]).to_owned() } else { table }
}

/// Joins the clusters of each small block into one unit.
fn resampling_units(study: &Study) -> Groups {
    let Some(cluster_blocks) = study.cluster_blocks() else { return study.clusters.clone() };
    Groups::new(study.clusters.ids().iter().map(|&cluster| {
        let block = cluster_blocks.ids()[cluster as usize];
        // With a handful of blocks there would be too few units left to resample.
        let whole = cluster_blocks.count() >= SMALL_BLOCK
            && cluster_blocks.members(block as usize).len() < SMALL_BLOCK;
        if whole { (true, block) } else { (false, cluster) }
    }))
}
