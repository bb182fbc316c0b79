//! Regression on the nearest neighbours.

use std::collections::HashMap;

use ceteris_core::{Context, Covariates, Folds, Learner, Predictor, Result, Sample, check};
use ceteris_neighbors::{Distance, Embedding, Index, Points};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::linear::weighted_rows;

/// The weighted mean target of the nearest rows.
///
/// Rows with identical covariates count together, so ties are not broken by the rows' order. It
/// suits a few covariates that all matter, and is slow and weak with many.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct NearestNeighbors {
    count: Option<usize>,
    distance: Distance,
}

impl NearestNeighbors {
    /// Fixes the number of neighbours. It is otherwise cross-validated by cluster, up to 256.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Chooses the distance (default: standardised).
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance, ..self }
    }

    fn store(&self, sample: &Sample, count: usize) -> Result<NeighborsModel> {
        let x = sample.covariates();
        if x.width() == 0 {
            let site = Site { rows: sample.rows(), weight: 1.0, total: sample.mean() };
            return Ok(NeighborsModel { count, search: None, sites: vec![site] });
        }
        let embedding = Embedding::fit(x, &self.distance)?;
        let (coordinates, norm) = embedding.points(x)?.into_parts();
        let (mut positions, mut firsts, mut sites) = (HashMap::new(), Vec::new(), Vec::new());
        for (row, point) in coordinates.rows().into_iter().enumerate() {
            let bits: Vec<_> = point.iter().map(|value| (value + 0.0).to_bits()).collect();
            let position = *positions.entry(bits).or_insert_with(|| {
                firsts.push(row);
                sites.push(Site::default());
                sites.len() - 1
            });
            let weight = sample.weight(row);
            sites[position].add(&Site { rows: 1, weight, total: weight * sample.target()[row] });
        }
        let index = Index::new(Points::new(coordinates.select(Axis(0), &firsts), norm)?);
        Ok(NeighborsModel { count, search: Some((embedding, index)), sites })
    }

    fn cross_validate(&self, sample: &Sample, context: &Context) -> Result<usize> {
        /// The most rows that each fold is judged on.
        const JUDGES: usize = 1_000;
        if sample.clusters().count() < 2 {
            return Ok(sample.rows());
        }
        let counts = [1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 128, 180, 256];
        let folds = Folds::of_sample(sample, Folds::DEFAULT, context.seed())?;
        let losses = folds.map(context, |fold, _| {
            let step = fold.held_out.len().div_ceil(JUDGES);
            let judges: Vec<_> = fold.held_out.iter().copied().step_by(step).collect();
            let model = self.store(&sample.subset(&fold.training)?, 0)?;
            let mut errors = model.means(&sample.covariates().subset(&judges)?, &counts)?;
            for (mut errors, &row) in errors.rows_mut().into_iter().zip(&judges) {
                let (target, weight) = (sample.target()[row], sample.weight(row));
                errors.mapv_inplace(|mean| weight * (mean - target).powi(2));
            }
            Ok(errors.sum_axis(Axis(0)))
        })?;
        let loss = |k: &usize| losses.iter().map(|fold| fold[*k]).sum::<f64>();
        let best = (0..counts.len()).rev().min_by(|a, b| loss(a).total_cmp(&loss(b)));
        Ok(counts[best.unwrap_or(0)])
    }
}

impl Learner for NearestNeighbors {
    type Model = NeighborsModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<NeighborsModel> {
        let sample = weighted_rows(sample)?;
        let count = self.count.map_or_else(|| self.cross_validate(&sample, context), Ok)?;
        check::within("count", count, 1..=Covariates::MAX_ROWS)?;
        self.store(&sample, count)
    }
}

/// The rows at one point.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Site {
    rows: usize,
    weight: f64,
    total: f64,
}

impl Site {
    fn add(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.weight += other.weight;
        self.total += other.total;
    }
}

/// Fitted [`NearestNeighbors`]. It **holds the training rows**, so guard it as you do the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct NeighborsModel {
    count: usize,
    /// `None` without covariates, when all rows are at one site.
    search: Option<(Embedding, Index)>,
    sites: Vec<Site>,
}

ceteris_core::validated!(NeighborsModel, |model| {
    let stored = model.search.as_ref().map_or(1, |(_, index)| index.points().coordinates().nrows());
    stored == model.sites.len() && model.count > 0
});

impl NeighborsModel {
    /// The number of neighbours, given or chosen.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean at each row, with a column for each of some ascending numbers of neighbours.
    fn means(&self, x: &Covariates, counts: &[usize]) -> Result<Array2<f64>> {
        /// The most neighbours held in memory at a time.
        const BATCH: usize = 1 << 21;
        let overall = self.sites[0].total / self.sites[0].weight;
        let mut means = Array2::from_elem((x.rows(), counts.len()), overall);
        let Some((embedding, index)) = &self.search else { return Ok(means) };
        let (queries, most) =
            (embedding.coordinates(x)?, counts[counts.len() - 1].min(self.sites.len()));
        let batch = BATCH.div_ceil(most);
        let batches = queries.axis_chunks_iter(Axis(0), batch);
        for (queries, mut means) in batches.zip(means.axis_chunks_iter_mut(Axis(0), batch)) {
            let found = index.nearest(queries, most)?;
            for (neighbors, means) in found.rows().into_iter().zip(means.rows_mut()) {
                let (mut neighbors, mut pool) = (neighbors.iter(), Site::default());
                for (mean, &count) in means.into_iter().zip(counts) {
                    while pool.rows < count
                        && let Some(neighbor) = neighbors.next()
                    {
                        pool.add(&self.sites[neighbor.index]);
                    }
                    *mean = pool.total / pool.weight;
                }
            }
        }
        Ok(means)
    }
}

impl Predictor for NeighborsModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        Ok(self.means(x, &[self.count])?.remove_axis(Axis(1)))
    }
}
