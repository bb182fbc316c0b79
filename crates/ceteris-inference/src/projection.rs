//! The best linear summary of how effects vary.

use ceteris_core::{Covariates, Encoder, Error, Estimates, Result, check};
use ndarray::Array1;

use crate::linear::{require_room, tabulate};
use crate::regression::Regression;
use crate::{Estimand, PerTreatment, Scores};

impl Scores {
    /// The least-squares projection of each treatment's conditional effect on the named covariates.
    /// The effect need not be linear in them.
    ///
    /// The coefficients are labelled `intercept`, `age`, `region = south` (against the first level)
    /// and `age is missing`. Fails if the columns are collinear within an arm, or without overlap.
    pub fn projection(
        &self,
        covariates: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<PerTreatment<Estimates>> {
        self.projection_on(&self.study.covariates().select(covariates)?)
    }

    /// The [projection](Self::projection) on any columns that were fixed before treatment.
    pub fn projection_on(&self, covariates: &Covariates) -> Result<PerTreatment<Estimates>> {
        let study = &self.study;
        check::length("covariates", covariates.rows(), study.rows())?;
        self.require_overlap(Estimand::Everyone)?;
        let encoder = Encoder::fit_with_reference(covariates)?;
        require_room(study, encoder.width() + 1)?;
        let (x, names) = (encoder.encode(covariates)?, encoder.names());

        // Each arm's residuals are projected apart, so that chance imbalance adds no noise.
        let correction = |arm: usize| {
            let weight = |row| self.propensity(row, arm).recip();
            let fit = self.arms[arm].regress(study, x.view(), |row| self.residual(row), weight)?;
            if fit.is_identified() {
                return Ok(fit);
            }
            Err(Error::Design(format!(
                "in arm `{}`, one of {} is constant, follows from the others, or varies in a \
                 single row or cluster; leave it out or pool its rare levels",
                study.arms().labels()[arm],
                check::list(&names)
            )))
        };
        let (control, origin) = (correction(0)?, Array1::zeros(x.ncols()));
        PerTreatment::new(study.arms(), |arm| {
            let treated = correction(arm)?;
            let predicted = self.everyone.regress(
                study,
                x.view(),
                |row| self.predicted_effect(row, arm),
                |_| 1.0,
            )?;
            let coefficient = |j: usize| {
                let of = |fit: &Regression| {
                    if j == 0 { fit.at(origin.view()) } else { fit.slope(j - 1) }
                };
                of(&treated).minus(&of(&control)).plus(1.0, &of(&predicted)).times(self.scale.unit)
            };
            let labels = ["intercept"].into_iter().chain(names.iter().map(String::as_str));
            tabulate(study, "projection", labels.zip((0..).map(coefficient)))
        })
    }
}
