//! Bayesian additive regression trees.

use std::sync::Arc;

use ceteris_core::{
    Context, Covariates, Learner, Predictor, Result, Rows, Sample, Scale, check, validated,
};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::chain::{self, Response, Schedule, Term};
use super::posterior::{Credible, Posterior};
use super::sum::Prior;
use super::tree::Strip;
use crate::engine::ensemble::MAX_TREES;
use crate::{Binned, Binning};

/// The settings of Bayesian additive regression trees (Chipman, George and McCulloch 2010).
///
/// The noise is normal, unless the target is zeros and ones, which get a probit model. The size
/// of the leaves' values and each covariate's share of the splits are learned, so there is little
/// to tune. Weights and clusters enter through the effective number of rows.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_forest::Bart;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((300, 1), |(row, _)| row as f64);
/// let y = x.column(0).mapv(|x| (x / 100.0).floor());
/// let model = Bart::default().fit(&Sample::new(&x, y)?, &Context::new(7))?;
/// let posterior = model.credible(array![[150.0]], 0.95)?;
/// assert!(posterior.lower[0] < 1.0 && 1.0 < posterior.upper[0]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Bart {
    trees: usize,
    schedule: Schedule,
}

impl Default for Bart {
    fn default() -> Self {
        Self { trees: 100, schedule: Schedule { chains: 2, burn_in: 120, draws: 80, thinning: 2 } }
    }
}

impl Bart {
    /// Sets the number of trees in the sum (default 100).
    pub fn trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// Sets how long the sampler runs. By default two chains each discard 120 sweeps, and between
    /// them keep 80 draws, two sweeps apart. That suits means; intervals gain from more draws.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }
}

/// The prior of a regression function.
pub(super) fn regression_prior(trees: usize) -> Prior {
    Prior { trees, root: 0.95, decay: 2, scale: 1.0, concentration: 4.0 }
}

impl Learner for Bart {
    type Model = BartModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<BartModel> {
        check::within("trees", self.trees, 1..=MAX_TREES)?;
        let binned = Binned::of(sample.covariates())?;
        let (response, link) = match Response::standardized(sample) {
            (_, scale) if sample.is_binary() && scale.unit > 0.0 => {
                (Response::Probit, Link::Probit)
            }
            (response, scale) => (response, Link::Identity(scale)),
        };
        let term = Term {
            prior: regression_prior(self.trees),
            strips: &Strip::all(&binned),
            factors: vec![1.0; sample.rows()],
            is_kept: true,
        };
        let posterior = chain::run(sample, &response, &[term], self.schedule, context)?.remove(0);
        Ok(BartModel { binning: Arc::clone(binned.binning()), link, posterior })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Link {
    Identity(Scale),
    Probit,
}

impl Link {
    fn mean(self, sum: f64) -> f64 {
        match self {
            Self::Identity(scale) => scale.restore(sum),
            Self::Probit => Normal::standard().cdf(sum),
        }
    }
}

/// Posterior draws of a regression function. They hold no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct BartModel {
    binning: Arc<Binning>,
    link: Link,
    posterior: Posterior,
}

validated!(BartModel, |model| model.posterior.is_valid(&model.binning)
    && model.link.mean(1.0).is_finite());

impl BartModel {
    /// The posterior mean of the target's mean, or probability, at each row.
    pub fn predict(&self, rows: impl Rows) -> Result<Array1<f64>> {
        Ok(self.posterior.means(&*self.binning.apply(rows)?, |sum| self.link.mean(sum)))
    }

    /// The same, with credible intervals at a `level` such as 0.95. They bound the mean, not a
    /// new observation.
    pub fn credible(&self, rows: impl Rows, level: f64) -> Result<Credible> {
        self.posterior.credible(&*self.binning.apply(rows)?, |sum| self.link.mean(sum), level)
    }

    /// The draws themselves: a row for each row, and a column for each draw.
    pub fn draws(&self, rows: impl Rows) -> Result<Array2<f64>> {
        Ok(self.posterior.draws(&*self.binning.apply(rows)?, |sum| self.link.mean(sum)))
    }
}

impl Predictor for BartModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        BartModel::predict(self, x)
    }
}
