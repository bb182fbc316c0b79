//! Effects on a population, whose errors come from two independent samples.

use std::fmt;

use ceteris_core::linalg::gram;
use ceteris_core::{Covariance, Error, Estimates, Result, Scale, Study};
use ndarray::{Array1, Array2};

use super::estimators::centered;
use super::target::shares;
use super::{Diagnostics, Placebo, Target};
use crate::linear::{Linear, tabulate};

/// An estimate with influence values in the trial and in the target.
#[derive(Clone, Debug)]
pub(super) struct TwoSample {
    pub trial: Linear,
    /// One for each of the target's rows. For published means, terms whose squares add up to the
    /// variance that those bring.
    pub target: Array1<f64>,
}

impl TwoSample {
    pub fn times(self, factor: f64) -> Self {
        Self { trial: self.trial.times(factor), target: self.target * factor }
    }

    pub fn minus(self, other: &Self) -> Self {
        Self { trial: self.trial.minus(&other.trial), target: self.target - &other.target }
    }
}

/// One arm's mean in the target, on the standard scale, and the weights of the arm's rows.
pub(super) struct ArmMean {
    pub mean: TwoSample,
    pub weights: Array1<f64>,
}

/// Joins labelled estimates into a table, with the covariance of both samples.
pub(super) fn tabulate_both(
    trial: &Study,
    target: &Target,
    title: &str,
    estimates: impl IntoIterator<Item = (impl Into<String>, TwoSample)>,
) -> Result<Estimates> {
    let split = |(label, TwoSample { trial, target })| ((label, trial), target);
    let (in_trial, columns): (Vec<_>, Vec<Array1<f64>>) = estimates.into_iter().map(split).unzip();
    let own = tabulate(trial, title, in_trial)?;
    let rows = columns.first().map_or(0, Array1::len);
    let influence = Array2::from_shape_fn((rows, columns.len()), |(i, j)| columns[j][i]);
    let mut total = match target.clusters() {
        Some(clusters) if clusters.count() < 2 => {
            return Err(Error::TooFew("the target needs at least two rows or clusters".into()));
        }
        Some(clusters) => Covariance::clustered(influence.view(), clusters)?,
        None => Covariance {
            matrix: gram(influence.view(), None),
            degrees_of_freedom: Array1::from_elem(columns.len(), f64::MAX),
        },
    };
    total.matrix += &own.covariance();
    for (j, (_, part)) in own.iter().enumerate() {
        // Welch and Satterthwaite's rule.
        let (variance, freedom) = (total.matrix[[j, j]], &mut total.degrees_of_freedom[j]);
        let share = if variance > 0.0 { part.std_error.powi(2) / variance } else { 1.0 };
        let inverse = share.powi(2) / part.degrees_of_freedom + (1.0 - share).powi(2) / *freedom;
        *freedom = inverse.recip().min(f64::MAX);
    }
    Estimates::new(title, own.labels().to_vec(), own.values().to_owned(), total)?
        .with_cautions(own.cautions().to_vec())
}

/// Each treatment's average effect on a [`Target`]. Prints and serialises with its [`Diagnostics`].
#[derive(Clone, Debug, serde::Serialize)]
pub struct PopulationEffects {
    #[serde(skip)]
    pub(super) trial: Study,
    #[serde(skip)]
    pub(super) target: Target,
    /// Each arm's mean in the outcome's unit, less `origin`.
    #[serde(skip)]
    means: Vec<TwoSample>,
    #[serde(skip)]
    origin: f64,
    effects: Estimates,
    diagnostics: Diagnostics,
}

impl PopulationEffects {
    pub(super) fn new(
        trial: Study,
        target: Target,
        scale: Scale,
        arms: Vec<ArmMean>,
        diagnostics: Diagnostics,
    ) -> Result<Self> {
        let means: Vec<_> = arms.into_iter().map(|arm| arm.mean.times(scale.unit)).collect();
        let effects = means[1..].iter().map(|mean| mean.clone().minus(&means[0]));
        let labelled = trial.arms().treatments().iter().zip(effects);
        let effects = tabulate_both(&trial, &target, "effect on the target", labelled)?;
        Ok(Self { trial, target, means, origin: scale.origin, effects, diagnostics })
    }

    /// Each treatment's effect against the control.
    pub fn effects(&self) -> &Estimates {
        &self.effects
    }

    /// The target's mean outcome, were it all given each arm in turn.
    ///
    /// These need the covariates to explain every difference in outcomes between the trial and the
    /// target, and not only the differences in effects.
    pub fn arm_means(&self) -> Result<Estimates> {
        let mut means = self.means.clone();
        means.iter_mut().for_each(|mean| mean.trial.value += self.origin);
        let labelled = self.trial.arms().labels().iter().zip(means);
        tabulate_both(&self.trial, &self.target, "mean in the target", labelled)
    }

    /// The weights, effective sample sizes, balance and overlap.
    pub fn diagnostics(&self) -> &Diagnostics {
        &self.diagnostics
    }

    /// Tests at the 5% level that the target's observed mean outcome lies within `margin` of what
    /// the reweighted trial gives for the same arm. Fix the margin, in the outcome's unit, in advance.
    ///
    /// # Errors
    /// If the target has no outcomes, their arm is not in the trial, or the margin is not positive.
    pub fn placebo(&self, margin: f64) -> Result<Placebo> {
        let Some((arm, sample)) = self.target.observed() else {
            let problem = "a placebo test needs the target's rows and outcomes; \
                           use `Target::arm` or `with_outcomes`";
            return Err(Error::Design(problem.into()));
        };
        let mut difference = self.means[self.trial.arms().position(arm)?].clone().times(-1.0);
        let (outcomes, shares) = (&ndarray::aview1(sample.target()) - self.origin, shares(sample));
        difference.trial.value += outcomes.dot(&shares);
        difference.target += &(centered(outcomes, &shares) * shares);
        let table = tabulate_both(&self.trial, &self.target, "placebo", [(arm, difference)])?;
        Placebo::new(arm, table.only()?, margin, table.cautions()[0].clone())
    }

    pub(super) fn effect(&self, treatment: &str) -> Result<TwoSample> {
        let arm = self.trial.arms().treatment(treatment)? + 1;
        Ok(self.means[arm].clone().minus(&self.means[0]))
    }
}

impl fmt::Display for PopulationEffects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.effects.fmt(f)?;
        write!(f, "\n\n{}", self.diagnostics)
    }
}
