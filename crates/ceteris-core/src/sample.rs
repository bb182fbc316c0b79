//! The data of one regression.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use crate::{Covariates, Error, Groups, IntoCovariates, Result, check, gather};

/// Covariates and a finite target to regress on them, with weights and clusters. Never empty, and
/// cheap to clone.
#[derive(Clone, Debug)]
pub struct Sample {
    covariates: Covariates,
    target: Arc<[f64]>,
    weights: Option<Arc<[f64]>>,
    clusters: Groups,
}

impl Sample {
    /// A sample of independent, equally weighted rows.
    pub fn new(
        covariates: impl IntoCovariates,
        target: impl IntoIterator<Item = impl Borrow<f64>>,
    ) -> Result<Self> {
        let covariates = covariates.into_covariates()?;
        let clusters = Groups::singletons(covariates.rows());
        Self::assemble(
            covariates,
            target.into_iter().map(|y| *y.borrow()).collect(),
            None,
            clusters,
        )
    }

    pub(crate) fn assemble(
        covariates: Covariates,
        target: Arc<[f64]>,
        weights: Option<Arc<[f64]>>,
        clusters: Groups,
    ) -> Result<Self> {
        if covariates.rows() == 0 {
            return Err(Error::TooFew("there are no rows to fit on".into()));
        }
        check::length("target", target.len(), covariates.rows())?;
        check::finite("target", &target)?;
        Ok(Self { covariates, target, weights, clusters })
    }

    /// Replaces the weights. Only their ratios matter.
    pub fn with_weights(self, weights: impl IntoIterator<Item = impl Borrow<f64>>) -> Result<Self> {
        let weights = weights.into_iter().map(|weight| *weight.borrow()).collect();
        Ok(Self { weights: Some(check::weights(weights, self.rows())?.into()), ..self })
    }

    /// Keeps rows with equal keys together in every fold and subsample.
    pub fn with_clusters<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Result<Self> {
        let clusters = Groups::new(keys);
        check::length("cluster", clusters.rows(), self.rows())?;
        Ok(Self { clusters, ..self })
    }

    /// The same rows with another target.
    pub fn with_target(&self, target: impl IntoIterator<Item = f64>) -> Result<Self> {
        let Self { covariates, weights, clusters, .. } = self.clone();
        Self::assemble(covariates, target.into_iter().collect(), weights, clusters)
    }

    /// The same rows with other covariates.
    pub fn with_covariates(&self, covariates: Covariates) -> Result<Self> {
        let Self { target, weights, clusters, .. } = self.clone();
        Self::assemble(covariates, target, weights, clusters)
    }

    /// These rows, in this order. Copies of a row form one cluster.
    pub fn subset(&self, rows: &[usize]) -> Result<Self> {
        let covariates = self.covariates.subset(rows)?;
        let target = gather(&self.target, rows).into();
        let subset = Self::assemble(covariates, target, None, self.clusters.subset(rows))?;
        match self.weights() {
            Some(weights) => subset.with_weights(gather(weights, rows)),
            None => Ok(subset),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.target.len()
    }

    /// The covariates.
    pub fn covariates(&self) -> &Covariates {
        &self.covariates
    }

    /// The values to predict.
    pub fn target(&self) -> &[f64] {
        &self.target
    }

    /// Whether every target is 0 or 1, so that its mean is a probability.
    pub fn is_binary(&self) -> bool {
        self.target.iter().all(|&y| y == 0.0 || y == 1.0)
    }

    /// The rows' weights, with mean 1, unless they are equal by default.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// One row's weight.
    ///
    /// # Panics
    /// If the sample has weights and no such row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weighted mean of the target.
    pub fn mean(&self) -> f64 {
        let origin = self.target[0];
        let deviations = self.target.iter().enumerate().map(|(i, y)| self.weight(i) * (y - origin));
        origin + deviations.sum::<f64>() / self.rows() as f64
    }

    /// The groups of rows that must stay together. Without clusters, each row is its own.
    pub fn clusters(&self) -> &Groups {
        &self.clusters
    }
}
