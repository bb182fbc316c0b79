//! A study: covariates, arms and outcomes that know how they came about.

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::{
    Arms, Covariates, Error, Groups, IntoCovariates, Result, Rows, Sample, Scale, Schema,
    StudyBuilder, check, gather,
};

/// A block with fewer assigned units than this is resampled whole, because its units' arms
/// depend strongly on one another.
pub(crate) const SMALL_BLOCK: usize = 20;

/// How a randomised study's arms were drawn.
#[derive(Clone, Debug)]
pub(crate) struct Randomization {
    /// One row for the whole study, or one for each of its rows.
    pub probabilities: Arc<Array2<f64>>,
    /// Whether clusters, where there are any, were assigned whole.
    pub whole_clusters: bool,
}

/// Covariates, arms and outcomes, with the design that produced them. Cheap to clone.
///
/// The design is declared and checked once, through [`Study::builder`]. Every fold, subsample
/// and standard error then respects it.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) covariates: Covariates,
    pub(crate) arms: Arms,
    pub(crate) assignment: Arc<[u8]>,
    pub(crate) outcome: Arc<[f64]>,
    pub(crate) weights: Option<Arc<[f64]>>,
    pub(crate) clusters: Groups,
    pub(crate) blocks: Option<Groups>,
    pub(crate) units: Groups,
    pub(crate) randomization: Option<Randomization>,
}

impl Study {
    /// An observational study of independent rows, whose arms are numbered with 0 as the control.
    pub fn new(
        covariates: impl IntoCovariates,
        treatment: ArrayView1<'_, f64>,
        outcome: ArrayView1<'_, f64>,
    ) -> Result<Self> {
        Self::builder(covariates, treatment, outcome).build()
    }

    /// Starts a study from each row's covariates, arm label and outcome.
    ///
    /// Labels are anything that prints: strings, numbers or booleans.
    pub fn builder(
        covariates: impl IntoCovariates,
        treatment: impl IntoIterator<Item = impl std::fmt::Display>,
        outcome: impl IntoIterator<Item = impl std::borrow::Borrow<f64>>,
    ) -> StudyBuilder {
        StudyBuilder::new(covariates, treatment, outcome)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.outcome.len()
    }

    /// The covariates.
    pub fn covariates(&self) -> &Covariates {
        &self.covariates
    }

    /// The arms' labels.
    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    /// Each row's arm, as a position in [`arms`](Self::arms); 0 is the control.
    pub fn assignment(&self) -> &[u8] {
        &self.assignment
    }

    /// The rows in one arm.
    pub fn rows_in(&self, arm: usize) -> Vec<usize> {
        (0..self.rows()).filter(|&row| usize::from(self.assignment[row]) == arm).collect()
    }

    /// Each row's outcome.
    pub fn outcome(&self) -> &[f64] {
        &self.outcome
    }

    /// The rows' weights, rescaled to mean 1, if any were declared.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// One row's weight: 1 unless weights were declared.
    ///
    /// # Panics
    /// If the study has weights and no such row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The clusters. Without any declared, each row is its own.
    pub fn clusters(&self) -> &Groups {
        &self.clusters
    }

    /// The blocks within which arms were randomised, if any.
    pub fn blocks(&self) -> Option<&Groups> {
        self.blocks.as_ref()
    }

    /// The groups of rows that folds, subsamples and bootstraps keep whole: the clusters, except
    /// that a block of fewer than 20 clusters is one unit.
    pub fn units(&self) -> &Groups {
        &self.units
    }

    /// Each row's probability of each arm, if the study was randomised.
    pub fn probabilities(&self) -> Option<ArrayView2<'_, f64>> {
        self.randomization.as_ref()?.probabilities.broadcast((self.rows(), self.arms.count()))
    }

    /// The probability of each arm, if the study was randomised with the same ones for every row.
    pub fn constant_probabilities(&self) -> Option<ArrayView1<'_, f64>> {
        let probabilities = &self.randomization.as_ref()?.probabilities;
        (probabilities.nrows() == 1).then(|| probabilities.row(0))
    }

    /// These rows as a study of the same design. Copies of a row form one cluster.
    ///
    /// Fails if an arm would be left empty.
    pub fn subset(&self, rows: &[usize]) -> Result<Self> {
        let covariates = self.covariates.subset(rows)?;
        let weights = self.weights().map(|own| check::weights(gather(own, rows), rows.len()));
        let randomization = self.randomization.clone().map(|mut own| {
            if own.probabilities.nrows() > 1 {
                own.probabilities = Arc::new(own.probabilities.select(Axis(0), rows));
            }
            own
        });
        let clusters = self.clusters.subset(rows);
        let blocks = self.blocks.as_ref().map(|blocks| blocks.subset(rows));
        let subset = Self {
            covariates,
            arms: self.arms.clone(),
            assignment: gather(&self.assignment, rows).into(),
            outcome: gather(&self.outcome, rows).into(),
            weights: weights.transpose()?.map(Into::into),
            units: if blocks.is_some() { self.units.subset(rows) } else { clusters.clone() },
            clusters,
            blocks,
            randomization,
        };
        subset.require_every_arm()?;
        Ok(subset)
    }

    pub(crate) fn require_every_arm(&self) -> Result<()> {
        let mut present = vec![false; self.arms.count()];
        for (row, &arm) in self.assignment.iter().enumerate() {
            present[usize::from(arm)] |= self.weight(row) > 0.0;
        }
        match present.iter().position(|present| !present) {
            Some(arm) => {
                let label = &self.arms.labels()[arm];
                Err(Error::TooFew(format!("arm `{label}` has no rows of positive weight here")))
            }
            None => Ok(()),
        }
    }

    /// The same study with another outcome.
    pub fn with_outcome(&self, outcome: impl IntoIterator<Item = f64>) -> Result<Self> {
        let outcome: Arc<[f64]> = outcome.into_iter().collect();
        check::length("outcome", outcome.len(), self.rows())?;
        check::finite("outcome", &outcome)?;
        Ok(Self { outcome, ..self.clone() })
    }

    /// The same study with other covariates.
    pub fn with_covariates(&self, covariates: impl IntoCovariates) -> Result<Self> {
        let covariates = covariates.into_covariates()?;
        check::length("covariates", covariates.rows(), self.rows())?;
        Ok(Self { covariates, ..self.clone() })
    }

    /// The same study with its outcome on a standard [`Scale`], and that scale.
    pub fn standardized(&self) -> (Self, Scale) {
        let scale = Scale::of(&self.outcome);
        let outcome = self.outcome.iter().map(|&y| scale.apply(y)).collect();
        (Self { outcome, ..self.clone() }, scale)
    }

    /// The regression of `target` on the covariates, with this study's weights and units.
    pub fn sample(&self, target: impl IntoIterator<Item = f64>) -> Result<Sample> {
        Sample::assemble(
            self.covariates.clone(),
            target.into_iter().collect(),
            self.weights.clone(),
            self.units.clone(),
        )
    }

    /// The regression of the outcome on the covariates.
    pub fn outcome_sample(&self) -> Result<Sample> {
        self.sample(self.outcome.iter().copied())
    }
}

impl Rows for Study {
    fn conform(&self, schema: &Schema) -> Result<Covariates> {
        self.covariates.conform(schema)
    }
}
