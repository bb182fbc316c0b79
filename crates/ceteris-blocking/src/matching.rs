//! Generalised full matching (Sävje, Higgins and Sekhon, arXiv:1703.03882).

use ceteris_core::{Covariance, Error, Estimates, Groups, Progress, Result, Scale, Study, Tails};
use ceteris_neighbors::{Distance, Embedding, Index, Points};
use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use crate::Balance;
use crate::balance::arm_means;
use crate::solve::seeds::assign_seeds;

/// Divides an observational study into groups of similar rows with at least one of every arm, and
/// weights the arms to look alike. No row is dropped, and outcomes play no part.
///
/// The largest within-group distance is at most four times the least possible.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FullMatching {
    distance: Distance,
    target: Option<String>,
    progress: Progress,
}

impl FullMatching {
    /// Chooses the distance (default: standardised).
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance, ..self }
    }

    /// Weights every arm to look like this one, as for the effect on the treated. By default they
    /// are weighted to look like the whole study.
    pub fn target(self, arm: impl ToString) -> Self {
        Self { target: Some(arm.to_string()), ..self }
    }

    /// Reports to `progress`, through which the work can also be cancelled.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Matches on the study's covariates.
    ///
    /// # Errors
    /// If there are no covariates, the target is not an arm, or a row has a weight of 0.
    pub fn fit(&self, study: &Study) -> Result<Matching> {
        let target = self.target.as_ref().map(|arm| study.arms().position(arm)).transpose()?;
        if let Some(row) = (0..study.rows()).find(|&row| study.weight(row) == 0.0) {
            return Err(Error::value(
                "weights",
                row,
                "is 0, so the row cannot stand in for others; remove it",
            ));
        }
        let points = Embedding::fit(study.covariates(), &self.distance)?.points(study)?;
        let (coordinates, others) = (points.coordinates(), study.arms().count() - 1);

        // Each row points to the nearest row of every other arm.
        let (mut arcs, mut lower_bound) = (vec![0; study.rows() * others], 0.0_f64);
        let task = self.progress.task("neighbours", arcs.len());
        for arm in 0..=others {
            let own = |row: usize| usize::from(study.assignment()[row]);
            let (rows, askers): (Vec<_>, Vec<_>) =
                (0..study.rows()).partition(|&row| own(row) == arm);
            let index = Index::new(Points::new(coordinates.select(Axis(0), &rows), points.norm())?);
            for askers in askers.chunks(1 << 17) {
                let found = index.nearest(coordinates.select(Axis(0), askers).view(), 1)?;
                task.advance(askers.len())?;
                for (&row, nearest) in askers.iter().zip(found) {
                    arcs[row * others + arm - usize::from(arm > own(row))] =
                        rows[nearest.index] as u32;
                    lower_bound = lower_bound.max(nearest.distance);
                }
            }
        }
        let neighbors = |row: u32| &arcs[row as usize * others..][..others];
        let seeds = assign_seeds(study.rows(), neighbors, |a, b| between(&points, a, b));
        let groups = Groups::new(&seeds);

        let width = |group| {
            let rows = groups.members(group);
            diameter(&points, rows, seeds[rows[0] as usize])
        };
        let largest_distance =
            (0..groups.count()).into_par_iter().map(width).reduce(|| 0.0, f64::max);
        let weights = weights(study, &groups, target);
        Ok(Matching { study: study.clone(), groups, weights, largest_distance, lower_bound })
    }
}

fn between(points: &Points, a: u32, b: u32) -> f64 {
    let coordinates = points.coordinates();
    points.norm().distance(coordinates.row(a as usize), coordinates.row(b as usize))
}

/// The largest distance among `rows`. A group can be huge, so duplicates are merged, and pairs that
/// lie too near the seed to matter are skipped.
fn diameter(points: &Points, rows: &[u32], seed: u32) -> f64 {
    let coordinates = points.coordinates();
    let point = |row: u32| coordinates.row(row as usize);
    let mut rows: Vec<_> = rows.iter().map(|&row| (between(points, seed, row), row)).collect();
    rows.sort_by(|a, b| {
        let by_point =
            || point(a.1).iter().partial_cmp(point(b.1)).unwrap_or(std::cmp::Ordering::Equal);
        b.0.total_cmp(&a.0).then_with(by_point)
    });
    rows.dedup_by(|a, b| point(a.1) == point(b.1));
    let mut largest = 0.0_f64;
    for (at, a) in rows.iter().enumerate() {
        for b in &rows[at + 1..] {
            if a.0 + b.0 < largest {
                break;
            }
            largest = largest.max(between(points, a.1, b.1));
        }
    }
    largest
}

/// Within each group, every arm stands for the group's share of the target.
fn weights(study: &Study, groups: &Groups, target: Option<usize>) -> Vec<f64> {
    let cell = |row: usize| (groups.ids()[row] as usize, usize::from(study.assignment()[row]));
    let mut masses = Array2::<f64>::zeros((groups.count(), study.arms().count()));
    (0..study.rows()).for_each(|row| masses[cell(row)] += study.weight(row));
    let mut shares =
        target.map_or_else(|| masses.sum_axis(Axis(1)), |arm| masses.column(arm).to_owned());
    shares /= shares.sum();
    (0..study.rows())
        .map(|row| shares[cell(row).0] * study.weight(row) / masses[cell(row)])
        .collect()
}

/// The groups and weights of a [`FullMatching`].
#[derive(Clone, Debug, Serialize)]
pub struct Matching {
    #[serde(skip)]
    study: Study,
    #[serde(serialize_with = "ids")]
    groups: Groups,
    weights: Vec<f64>,
    largest_distance: f64,
    lower_bound: f64,
}

fn ids<S: Serializer>(groups: &Groups, serializer: S) -> Result<S::Ok, S::Error> {
    groups.ids().serialize(serializer)
}

impl Matching {
    /// The matched groups.
    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// Each row's weight, the study's own included. They sum to 1 in each arm.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The largest distance between two rows of one group.
    pub fn largest_distance(&self) -> f64 {
        self.largest_distance
    }

    /// The farthest that any row is from some arm, which no matching's largest distance is below.
    /// A large value means poor overlap.
    pub fn lower_bound(&self) -> f64 {
        self.lower_bound
    }

    /// The balance under the weights. Compare it with [`Balance::of`] the study.
    pub fn balance(&self) -> Result<Balance> {
        Balance::weighted(&self.study, &self.weights)
    }

    /// The weighted differences in mean outcome, with robust errors that respect the study's clusters.
    ///
    /// They are causal effects if the covariates hold every confounder, up to the imbalance that is
    /// left within groups. The errors take the weights as fixed.
    pub fn estimate(&self) -> Result<Estimates> {
        let (study, origin) = (&self.study, Scale::of(self.study.outcome()).origin);
        let outcome = |row: usize| study.outcome()[row] - origin;
        let means = Array1::from(arm_means(study, &self.weights, outcome));
        let mut influence = Array2::zeros((study.rows(), means.len() - 1));
        for (row, mut influence) in influence.rows_mut().into_iter().enumerate() {
            let (arm, weight) = (usize::from(study.assignment()[row]), self.weights[row]);
            if weight > 1.0 - 1e-9 {
                let label = &study.arms().labels()[arm];
                return Err(Error::TooFew(format!(
                    "arm `{label}` rests on a single row, so it has no variance"
                )));
            }
            // A row's weight is its leverage, and heavy rows pull the mean towards themselves.
            let term = weight * (outcome(row) - means[arm]) / (1.0 - weight);
            match arm {
                0 => influence.fill(-term),
                _ => influence[arm - 1] = term,
            }
        }
        let covariance = Covariance::clustered(influence.view(), study.clusters())?;
        let effects = &means.slice(s![1..]) - means[0];
        let cautions = (1..means.len()).map(|arm| caution(study, arm)).collect();
        Estimates::new("matched effect", study.arms().treatments().to_vec(), effects, covariance)?
            .with_cautions(cautions)
    }
}

/// What the tails of the outcome show in one arm and the control. The matching's weights are left
/// out: a few large ones are usual, and the variance allows for them.
fn caution(study: &Study, arm: usize) -> Option<String> {
    let mut terms = Array1::zeros(study.rows());
    for (rows, sign) in [(study.rows_in(arm), 1.0), (study.rows_in(0), -1.0)] {
        let mass: f64 = rows.iter().map(|&row| study.weight(row)).sum();
        let share = |row: usize| study.weight(row) / mass;
        // Measured from a row of the same arm, so that a constant arm gives exact zeros.
        let outcome = |row: usize| study.outcome()[row] - study.outcome()[rows[0]];
        let mean: f64 = rows.iter().map(|&row| share(row) * outcome(row)).sum();
        rows.iter().for_each(|&row| terms[row] = sign * share(row) * (outcome(row) - mean));
    }
    let clusters = study.clusters();
    Tails::of(terms.view(), clusters, clusters.count() as f64 - 1.0).caution().map(String::from)
}
