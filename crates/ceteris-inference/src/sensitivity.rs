//! How strong a hidden confounder would have to be.

use std::fmt;

use ceteris_core::{Error, Estimate, Interval, Result, check};

use crate::{Estimand, PerTreatment, Scores};

/// How far a confounder missing from the covariates could move an average effect, by the bound of
/// Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis (2022). It assumes no linearity.
///
/// A confounder's strength has two parts: the share of the outcome's remaining variance that it
/// explains, and the share of the inverse-propensity weights' mean square that is due to it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Sensitivity {
    effect: Estimate,
    /// The residuals' standard deviation times the weights' root mean square.
    reach: f64,
}

impl Sensitivity {
    /// The effect if nothing is hidden.
    pub fn effect(&self) -> Estimate {
        self.effect
    }

    /// The share that a confounder needs, in both parts, to explain the whole estimate away.
    pub fn robustness_value(&self) -> f64 {
        self.strength_for(self.effect.value.abs())
    }

    /// The share that a confounder needs, in both parts, to bring zero into the 95% interval.
    pub fn robustness_of_interval(&self) -> f64 {
        self.strength_for(self.effect.value.abs() - self.effect.interval().width() / 2.0)
    }

    /// Solves `bias = reach · s / √(1 - s)` for `s`.
    fn strength_for(&self, bias: f64) -> f64 {
        if bias > 0.0 { 2.0 / (1.0 + (2.0 * self.reach / bias).hypot(1.0)) } else { 0.0 }
    }

    /// The 95% interval, widened by the most bias that a confounder of this strength could cause.
    /// That bias is treated as known.
    pub fn interval(&self, outcome_share: f64, treatment_share: f64) -> Result<Interval> {
        check::within("outcome_share", outcome_share, 0.0..=1.0)?;
        check::within("treatment_share", treatment_share, 0.0..=0.999)?;
        let bias = self.reach * (outcome_share * treatment_share / (1.0 - treatment_share)).sqrt();
        let Interval { lower, upper } = self.effect.interval();
        Ok(Interval { lower: lower - bias, upper: upper + bias })
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "A hidden confounder would have to explain {:.1}% of what is left of both outcome and\n\
             treatment to erase the effect of {}, and {:.1}% to bring zero into its interval.",
            100.0 * self.robustness_value(),
            self.effect,
            100.0 * self.robustness_of_interval()
        )
    }
}

impl Scores {
    /// How strong a hidden confounder would have to be to explain each average effect away.
    ///
    /// Fails for a randomised study, which has none.
    pub fn sensitivity(&self, estimand: Estimand) -> Result<PerTreatment<Sensitivity>> {
        let study = &self.study;
        if study.probabilities().is_some() {
            return Err(Error::Design("a randomised study has no hidden confounders".into()));
        }
        let effects = self.average_effect_on(estimand)?;
        PerTreatment::new(study.arms(), |treatment| {
            let (mut weight_squares, mut residual_squares) = (0.0, 0.0);
            for arm in [0, treatment] {
                let (mut total, mut squares) = (0.0, 0.0);
                for &row in &self.arms[arm].rows {
                    let own = study.weight(row);
                    let inverse = self.tilt(row, treatment, estimand) / self.propensity(row, arm);
                    total += own * inverse;
                    squares += own * inverse * inverse;
                    residual_squares += own * self.residual(row).powi(2);
                }
                weight_squares += squares / (total * total);
            }
            // Both means are over the two arms compared, whose size cancels.
            let reach = self.scale.unit * (residual_squares * weight_squares).sqrt();
            Ok(Sensitivity { effect: effects.get(&study.arms().labels()[treatment])?, reach })
        })
    }
}
