//! How outcomes scatter about their means.

use std::fmt;
use std::sync::Arc;

use ceteris_core::{Error, Generator, Result, check};
use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::Deferred;

type Outcome = dyn Fn(&[f64], f64, f64) -> f64 + Send + Sync;

/// Turns a conditional mean and a standard normal shock into an outcome with that mean.
#[derive(Clone)]
pub struct Noise(Result<Arc<Outcome>, Deferred>);

impl Noise {
    /// Normal noise with this standard deviation.
    pub fn normal(std_dev: f64) -> Self {
        match check::within("noise", std_dev, 0.0..=f64::INFINITY) {
            Ok(()) => Self::custom(move |_, mean, shock| mean + std_dev * shock),
            Err(error) => Self(Err(error.into())),
        }
    }

    /// Outcomes of 0 and 1, whose mean must be a probability.
    pub fn binary() -> Self {
        Self::custom(|_, mean, shock| match mean {
            0.0..=1.0 => f64::from(Normal::standard().cdf(shock) < mean),
            _ => f64::NAN,
        })
    }

    /// Outcomes shaped like `metric`, and scaled to the conditional mean.
    pub fn shaped_like(metric: Metric) -> Self {
        let unit = metric.mean();
        Self::custom(move |_, mean, shock| mean / unit * metric.at(shock))
    }

    /// Any `outcome(x, mean, shock)`. The truth is right only if it averages to `mean` over
    /// standard normal shocks.
    pub fn custom(outcome: impl Fn(&[f64], f64, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Ok(Arc::new(outcome)))
    }

    pub(crate) fn outcome(&self, x: &[f64], mean: f64, shock: f64) -> Result<f64> {
        let outcome = self.0.as_ref()?(x, mean, shock);
        if outcome.is_finite() && mean.is_finite() {
            return Ok(outcome);
        }
        Err(Error::Design(format!(
            "the design gives no finite outcome for a mean of {mean}, at the covariates {x:?}; \
             its functions must handle missing values, and a binary mean must be a probability"
        )))
    }
}

impl fmt::Debug for Noise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Noise").finish_non_exhaustive()
    }
}

/// A bounded, zero-inflated, heavy-tailed metric, such as spending per visitor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    share: f64,
    spread: f64,
    cap: f64,
}

impl Metric {
    /// Zero, except for a `share` of units that get `min(exp(spread · Z), cap)`, with `Z` standard
    /// normal.
    pub fn new(share: f64, spread: f64, cap: f64) -> Result<Self> {
        check::within("share", share, 1e-12..=1.0)?;
        check::within("spread", spread, 1e-6..=20.0)?;
        check::within("cap", cap, 1e-12..=1e50)?;
        Ok(Self { share, spread, cap })
    }

    /// The exact mean.
    pub fn mean(&self) -> f64 {
        let (normal, limit) = (Normal::standard(), self.cap.ln() / self.spread);
        let below = (self.spread.powi(2) / 2.0).exp() * normal.cdf(limit - self.spread);
        self.share * (below + self.cap * normal.sf(limit))
    }

    /// The upper bound.
    pub fn cap(&self) -> f64 {
        self.cap
    }

    /// One value.
    pub fn draw(&self, rng: &mut Generator) -> f64 {
        if rng.random_bool(self.share) { self.positive(rng.sample(StandardNormal)) } else { 0.0 }
    }

    fn positive(&self, z: f64) -> f64 {
        (self.spread * z).exp().min(self.cap)
    }

    /// The value at the same quantile as a standard normal `shock`.
    fn at(&self, shock: f64) -> f64 {
        let above = Normal::standard().sf(shock) / self.share;
        if above < 1.0 { self.positive(-Normal::standard().inverse_cdf(above)) } else { 0.0 }
    }
}
