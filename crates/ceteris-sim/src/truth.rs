//! What a simulation knows and an estimator does not.

use ceteris_core::{Arms, Covariates, Effects, Error, Result, Seed, Study, check};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

/// A source of studies whose truth is known.
pub trait Simulator: Sync {
    /// Draws a study of `rows` rows. It fails if an arm happens to get none.
    fn sample(&self, rows: usize, seed: impl Into<Seed>) -> Result<Simulated>;

    /// Draws units that are in no study, to test predictions on. They are independent of the
    /// study with the same seed.
    fn units(&self, rows: usize, seed: impl Into<Seed>) -> Result<Truth>;

    /// Each treatment's average effect in the population, if it is known without drawing.
    fn average_effects(&self) -> Option<Array1<f64>> {
        None
    }
}

/// A study with the truth about its rows.
#[derive(Clone, Debug)]
pub struct Simulated {
    /// What an analyst would see.
    pub study: Study,
    /// What only the simulation knows.
    pub truth: Truth,
}

/// Some units' covariates, potential outcomes and true conditional effects.
#[derive(Clone, Debug)]
pub struct Truth {
    covariates: Covariates,
    effects: Effects,
    outcomes: Array2<f64>,
}

impl Truth {
    /// Joins conditional effects to potential outcomes, which have a column for each arm.
    pub fn new(covariates: Covariates, effects: Effects, outcomes: Array2<f64>) -> Result<Self> {
        check::within("rows", covariates.rows(), 1..=Covariates::MAX_ROWS)?;
        check::length("effects", effects.values().nrows(), covariates.rows())?;
        check::length("potential outcomes", outcomes.nrows(), covariates.rows())?;
        check::length("arms", outcomes.ncols(), effects.arms().count())?;
        Ok(Self { covariates, effects, outcomes })
    }

    /// The units' covariates.
    pub fn covariates(&self) -> &Covariates {
        &self.covariates
    }

    /// The arms.
    pub fn arms(&self) -> &Arms {
        self.effects.arms()
    }

    /// Each treatment's conditional average effect at each unit's covariates.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// Each unit's outcome under each arm, the control's first.
    pub fn potential_outcomes(&self) -> ArrayView2<'_, f64> {
        self.outcomes.view()
    }

    /// Each unit's outcome under each treatment, less its outcome under the control.
    pub fn individual_effects(&self) -> Array2<f64> {
        &self.outcomes.slice(s![.., 1..]) - &self.outcomes.slice(s![.., ..1])
    }

    /// Each treatment's conditional effect, averaged over these units.
    pub fn average_effects(&self) -> Array1<f64> {
        column_means(self.effects.values())
    }

    /// For each treatment, the root mean squared distance of `estimated` from the true
    /// conditional effects.
    pub fn rmse(&self, estimated: &Effects) -> Result<Array1<f64>> {
        Ok(column_means(self.errors(estimated)?.pow2().view()).sqrt())
    }

    /// Estimated less true conditional effects.
    pub(crate) fn errors(&self, estimated: &Effects) -> Result<Array2<f64>> {
        check::length("effects", estimated.values().nrows(), self.covariates.rows())?;
        if estimated.arms() != self.arms() {
            let arms = check::list(self.arms().labels());
            return Err(Error::column("effects", format!("must compare the arms {arms}")));
        }
        let errors = &estimated.values() - &self.effects.values();
        if errors.iter().any(|error| error.abs() > check::LARGEST) {
            return Err(Error::Numerical("an effect's error is too large to square".into()));
        }
        Ok(errors)
    }

    /// The outcomes seen when each unit gets this arm.
    pub(crate) fn observed<'a>(&'a self, arms: &'a [usize]) -> impl Iterator<Item = f64> + 'a {
        arms.iter().enumerate().map(|(row, &arm)| self.outcomes[[row, arm]])
    }
}

/// Measured from the first row, so that the mean of a constant is exact.
pub(crate) fn column_means(values: ArrayView2<'_, f64>) -> Array1<f64> {
    let origin = values.row(0);
    (&values - &origin).sum_axis(Axis(0)) / values.nrows() as f64 + origin
}

/// The arm at which the cumulated `probabilities` pass a `uniform` draw.
pub(crate) fn pick(probabilities: &[f64], mut uniform: f64) -> usize {
    let passed = |probability: &f64| {
        uniform -= probability;
        uniform < 0.0
    };
    probabilities.iter().position(passed).unwrap_or(probabilities.len() - 1)
}
