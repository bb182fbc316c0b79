//! Estimates with their uncertainty.

use std::fmt;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{Covariance, Error, Result, TextTable, arms, check, decimals_for};

/// A range of values, ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
}

impl Interval {
    /// Whether `value` lies inside.
    pub fn contains(&self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }

    /// The distance between the ends.
    pub fn width(&self) -> f64 {
        self.upper - self.lower
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or_else(|| decimals_for(self.width()));
        write!(f, "[{:.decimals$}, {:.decimals$}]", self.lower, self.upper)
    }
}

/// An estimate whose error, divided by its standard error, follows a t distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard error.
    pub std_error: f64,
    /// The degrees of freedom of the standard error. [`f64::MAX`] stands for a normal distribution.
    pub degrees_of_freedom: f64,
}

impl Estimate {
    /// An estimate with a normally distributed error.
    pub fn normal(value: f64, std_error: f64) -> Self {
        Self { value, std_error, degrees_of_freedom: f64::MAX }
    }

    /// The t distribution, or `None` where it cannot be told from the normal.
    fn student(&self) -> Option<StudentsT> {
        let freedom = self.degrees_of_freedom;
        StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| freedom < 1e6)
    }

    /// The 95% confidence interval.
    pub fn interval(&self) -> Interval {
        self.between_quantiles(0.975)
    }

    /// The confidence interval at a `level` between 0 and 1.
    pub fn interval_at(&self, level: f64) -> Result<Interval> {
        check::fraction("level", level)?;
        Ok(self.between_quantiles(0.5 + level / 2.0))
    }

    fn between_quantiles(&self, upper: f64) -> Interval {
        let normal = || Normal::standard().inverse_cdf(upper);
        let reach = self.student().map_or_else(normal, |t| t.inverse_cdf(upper));
        // A level next to 1 has an infinite reach, and an error of 0 must not turn that into NaN.
        let margin = self.std_error * reach.min(f64::MAX);
        Interval { lower: self.value - margin, upper: self.value + margin }
    }

    /// The two-sided p-value against a true value of zero.
    pub fn p_value(&self) -> f64 {
        let ratio = (self.value / self.std_error).abs();
        if ratio.is_nan() {
            return 1.0;
        }
        2.0 * self.student().map_or_else(|| Normal::standard().sf(ratio), |t| t.sf(ratio))
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or_else(|| decimals_for(self.std_error));
        write!(f, "{:.decimals$} (std. error {:.decimals$})", self.value, self.std_error)
    }
}

/// Labelled estimates with their joint covariance. Prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimates {
    title: String,
    labels: Vec<String>,
    values: Array1<f64>,
    covariance: Array2<f64>,
    degrees_of_freedom: Array1<f64>,
    cautions: Vec<Option<String>>,
}

impl Estimates {
    /// Joins estimates to their labels and covariance. `title` heads the column of labels.
    pub fn new(
        title: impl Into<String>,
        labels: Vec<String>,
        values: Array1<f64>,
        covariance: Covariance,
    ) -> Result<Self> {
        let Covariance { matrix, degrees_of_freedom } = covariance;
        for length in [values.len(), matrix.nrows(), matrix.ncols(), degrees_of_freedom.len()] {
            check::length("estimates", length, labels.len())?;
        }
        if values.iter().chain(&matrix).any(|value| !value.is_finite()) {
            return Err(Error::Numerical("an estimate or its variance is not finite".into()));
        }
        let (title, cautions) = (title.into(), vec![None; labels.len()]);
        Ok(Self { title, labels, values, covariance: matrix, degrees_of_freedom, cautions })
    }

    /// Records, for each estimate, any reason why its interval and p-value cannot be trusted.
    pub fn with_cautions(self, cautions: Vec<Option<String>>) -> Result<Self> {
        check::length("cautions", cautions.len(), self.labels.len())?;
        Ok(Self { cautions, ..self })
    }

    /// For each estimate, any reason why its interval and p-value cannot be trusted. Tables and
    /// plots then leave them out.
    pub fn cautions(&self) -> &[Option<String>] {
        &self.cautions
    }

    /// Each estimate's 95% interval, unless it has a [caution](Self::cautions).
    pub fn intervals(&self) -> impl ExactSizeIterator<Item = Option<Interval>> {
        let trusted = |((_, estimate), caution): ((_, Estimate), &Option<_>)| {
            caution.is_none().then(|| estimate.interval())
        };
        self.iter().zip(&self.cautions).map(trusted)
    }

    /// What is estimated.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The estimates' labels.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The estimates' values.
    pub fn values(&self) -> ArrayView1<'_, f64> {
        self.values.view()
    }

    /// The covariance matrix of the values.
    pub fn covariance(&self) -> ArrayView2<'_, f64> {
        self.covariance.view()
    }

    fn at(&self, index: usize) -> Estimate {
        Estimate {
            value: self.values[index],
            std_error: self.covariance[[index, index]].max(0.0).sqrt(),
            degrees_of_freedom: self.degrees_of_freedom[index],
        }
    }

    /// The estimate with this label.
    pub fn get(&self, label: &str) -> Result<Estimate> {
        Ok(self.at(arms::position(&self.labels, label, "label")?))
    }

    /// The one estimate, as of a study with two arms. Fails if there are several.
    pub fn only(&self) -> Result<Estimate> {
        if self.labels.len() == 1 {
            return Ok(self.at(0));
        }
        Err(Error::setting("label", format!("name one of {}", check::list(&self.labels))))
    }

    /// Each label with its estimate.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Estimate)> {
        self.labels.iter().enumerate().map(|(index, label)| (label.as_str(), self.at(index)))
    }

    /// The first estimate less the second, allowing for their covariance.
    pub fn contrast(&self, first: &str, second: &str) -> Result<Estimate> {
        let i = arms::position(&self.labels, first, "label")?;
        let j = arms::position(&self.labels, second, "label")?;
        let v = &self.covariance;
        Ok(Estimate {
            value: self.values[i] - self.values[j],
            std_error: (v[[i, i]] + v[[j, j]] - 2.0 * v[[i, j]]).max(0.0).sqrt(),
            degrees_of_freedom: self.degrees_of_freedom[i].min(self.degrees_of_freedom[j]),
        })
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finest = self.iter().map(|(_, estimate)| decimals_for(estimate.std_error)).max();
        let decimals = f.precision().or(finest).unwrap_or_default();
        let mut table =
            TextTable::new([self.title(), "estimate", "std. error", "95% interval", "p-value"]);
        for ((label, estimate), caution) in self.iter().zip(&self.cautions) {
            let (interval, p) = match (caution, estimate.p_value()) {
                (Some(caution), _) => (format!("unreliable: {caution}"), String::new()),
                (None, p) => (format!("{:.decimals$}", estimate.interval()), format_p_value(p)),
            };
            let [value, error] =
                [estimate.value, estimate.std_error].map(|figure| format!("{figure:.decimals$}"));
            table.row([label.to_owned(), value, error, interval, p]);
        }
        write!(f, "{table}")
    }
}

/// A p-value to four decimals, or `<0.0001`.
pub fn format_p_value(p: f64) -> String {
    if p < 1e-4 { "<0.0001".into() } else { format!("{p:.4}") }
}
