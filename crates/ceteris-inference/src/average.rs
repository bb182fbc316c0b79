//! Doubly robust average effects.

use ceteris_core::{Estimates, Result};

use crate::Scores;
use crate::linear::{Linear, tabulate};
use crate::means::lifts;

/// Whom an effect is averaged over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimand {
    /// The whole population (ATE).
    Everyone,
    /// For each treatment, those who received it (ATT).
    Treated,
    /// Those who received the control (ATC).
    Controls,
    /// Those who might have been in any arm (ATO). Rows count in proportion to the harmonic mean of
    /// their propensities, so this is defined even where some rows have no counterparts.
    Overlap,
}

impl Scores {
    /// Each treatment's average effect against the control, with cluster-robust standard errors.
    ///
    /// Fails with [`Error::Overlap`](ceteris_core::Error::Overlap) if the estimated propensities
    /// show that some kind of row hardly ever gets some arm.
    pub fn average_effect(&self) -> Result<Estimates> {
        self.average_effect_on(Estimand::Everyone)
    }

    /// Each treatment's average effect on the treated, the controls or the overlap population.
    pub fn average_effect_on(&self, estimand: Estimand) -> Result<Estimates> {
        self.require_overlap(estimand)?;
        let title = match estimand {
            Estimand::Everyone => "average effect",
            Estimand::Treated => "effect on the treated",
            Estimand::Controls => "effect on the controls",
            Estimand::Overlap => "effect on the overlap",
        };
        let effects = (1..self.arms.len()).map(|arm| self.effect(arm, estimand, |_| 1.0));
        let effects = effects.collect::<Result<Vec<_>>>()?;
        tabulate(&self.study, title, self.study.arms().treatments().iter().zip(effects))
    }

    /// Each treatment's adjusted mean outcome divided by the control's, less 1. Fails as
    /// [`relative_lift`](crate::relative_lift) and [`average_effect`](Self::average_effect) do.
    pub fn relative_lift(&self) -> Result<Estimates> {
        self.require_overlap(Estimand::Everyone)?;
        let mean = |arm: usize| {
            let predicted =
                self.everyone.mean(&self.study, |i| self.predictions[[i, arm]], |_| 1.0)?;
            let mean = predicted.plus(1.0, &self.correction(arm, |_| 1.0)?).times(self.scale.unit);
            Ok(Linear { value: mean.value + self.scale.origin, ..mean })
        };
        let means = (0..self.arms.len()).map(mean).collect::<Result<_>>()?;
        lifts(&self.study, "adjusted relative lift", means)
    }

    /// The density of the estimand's population at a row, relative to the whole population's.
    pub(crate) fn tilt(&self, row: usize, treatment: usize, estimand: Estimand) -> f64 {
        match estimand {
            Estimand::Everyone => 1.0,
            Estimand::Treated => self.propensity(row, treatment),
            Estimand::Controls => self.propensity(row, 0),
            Estimand::Overlap => (0..self.arms.len())
                .map(|arm| self.propensity(row, arm).recip())
                .sum::<f64>()
                .recip(),
        }
    }

    /// How much a row stands for the estimand's population. It averages to the [tilt](Self::tilt),
    /// and errors in the propensities move it only at second order.
    pub(crate) fn membership(&self, row: usize, treatment: usize, estimand: Estimand) -> f64 {
        match estimand {
            Estimand::Everyone => 1.0,
            Estimand::Treated => f64::from(self.arm(row) == treatment),
            Estimand::Controls => f64::from(self.arm(row) == 0),
            Estimand::Overlap => {
                (self.tilt(row, treatment, estimand) / self.propensity(row, self.arm(row))).powi(2)
            }
        }
    }

    /// The mean residual of one arm, reweighted to a population of density `tilt`.
    fn correction(&self, arm: usize, tilt: impl Fn(usize) -> f64) -> Result<Linear> {
        let weight = |row| tilt(row) / self.propensity(row, arm);
        self.arms[arm].mean(&self.study, |row| self.residual(row), weight)
    }

    /// The effect of `arm` in the outcome's units, where each row counts `focus` times.
    pub(crate) fn effect(
        &self,
        arm: usize,
        estimand: Estimand,
        focus: impl Fn(usize) -> f64,
    ) -> Result<Linear> {
        let tilt = |row| focus(row) * self.tilt(row, arm, estimand);
        let correction = self.correction(arm, tilt)?.minus(&self.correction(0, tilt)?);
        let membership = |row| focus(row) * self.membership(row, arm, estimand);
        let predicted =
            self.everyone.mean(&self.study, |row| self.predicted_effect(row, arm), membership)?;
        Ok(correction.plus(1.0, &predicted).times(self.scale.unit))
    }
}
