//! Estimates that carry their influence values, so that they can be combined before their
//! covariance is taken.

use ceteris_core::{Error, Estimate, Estimates, Result, Study};
use ndarray::{Array1, Array2, Axis};

use crate::Tails;

/// The most influence values that one table of estimates may need: 2 GB of them.
const MAX_CELLS: usize = 1 << 28;

/// An estimate whose error is, to first order, the sum of one term for each row of a study.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    pub value: f64,
    pub influence: Array1<f64>,
    /// A cap on the degrees of freedom, for an estimate that rests on only some of the clusters.
    pub freedom: f64,
}

impl Linear {
    /// The estimate with its standard error, and what the data show of its tails.
    pub fn diagnosed(&self, study: &Study) -> Result<(Estimate, Tails)> {
        let covariance = study.covariance(self.influence.view().insert_axis(Axis(1)))?;
        let degrees_of_freedom = covariance.degrees_of_freedom[0].min(self.freedom);
        let std_error = covariance.matrix[[0, 0]].sqrt();
        let tails = Tails::of(self.influence.view(), study.units(), degrees_of_freedom);
        Ok((Estimate { value: self.value, std_error, degrees_of_freedom }, tails))
    }

    /// This estimate times a constant.
    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, influence: self.influence * factor, ..self }
    }

    /// This estimate plus `factor` times another.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        let own = self.influence.dot(&self.influence);
        let added = factor * factor * other.influence.dot(&other.influence);
        // Welch and Satterthwaite's rule.
        let share = if own + added > 0.0 { own / (own + added) } else { 0.5 };
        self.freedom =
            (share.powi(2) / self.freedom + (1.0 - share).powi(2) / other.freedom).recip();
        self.value += factor * other.value;
        self.influence.scaled_add(factor, &other.influence);
        self
    }

    /// This estimate less another.
    pub fn minus(self, other: &Self) -> Self {
        self.plus(-1.0, other)
    }

    /// This estimate divided by another, by the delta method.
    pub fn over(self, denominator: &Self) -> Self {
        let value = self.value / denominator.value;
        Self { value, ..self.plus(-value, denominator).times(denominator.value.recip()) }
    }
}

/// Refuses, before any work is done, a table too large to hold.
pub(crate) fn require_room(study: &Study, estimates: usize) -> Result<()> {
    if estimates <= 2_000 && estimates * study.rows() <= MAX_CELLS {
        return Ok(());
    }
    let rows = study.rows();
    let problem =
        format!("{estimates} joint estimates from {rows} rows are too many; ask for fewer");
    Err(Error::setting("estimates", problem))
}

/// Joins labelled estimates into a table, with the covariance that the study's design implies.
pub(crate) fn tabulate(
    study: &Study,
    title: impl Into<String>,
    estimates: impl IntoIterator<Item = (impl Into<String>, Linear)>,
) -> Result<Estimates> {
    let (labels, parts): (Vec<String>, Vec<Linear>) =
        estimates.into_iter().map(|(label, part)| (label.into(), part)).unzip();
    let influence =
        Array2::from_shape_fn((study.rows(), parts.len()), |(i, j)| parts[j].influence[i]);
    let (values, caps): (Vec<_>, Vec<_>) = parts.into_iter().map(|p| (p.value, p.freedom)).unzip();
    let mut covariance = study.covariance(influence.view())?;
    let mut cautions = Vec::new();
    for (j, freedom) in covariance.degrees_of_freedom.iter_mut().enumerate() {
        *freedom = freedom.min(caps[j]);
        let tails = Tails::of(influence.column(j), study.units(), *freedom);
        cautions.push(tails.caution().map(String::from));
        *freedom = tails.freedom();
    }
    Estimates::new(title, labels, values.into(), covariance)?.with_cautions(cautions)
}
