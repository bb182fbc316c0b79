//! The results of Monte Carlo runs, as text and as tables.

use std::fmt;

use ceteris_core::{Result, TextTable, decimals_for};
use ceteris_table::Table;
use serde::{Deserialize, Serialize};

/// A figure measured by simulation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// The figure.
    pub value: f64,
    /// Its Monte Carlo standard error, which more replications would shrink. It is infinite if
    /// only one succeeded.
    pub error: f64,
}

impl Figure {
    /// The mean of independent values.
    pub fn mean(values: impl IntoIterator<Item = f64>) -> Self {
        let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
        for value in values {
            count += 1.0;
            let step = value - mean;
            mean += step / count;
            squares += step * (value - mean);
        }
        let variance = if count > 1.0 { squares / (count - 1.0) / count } else { f64::INFINITY };
        Self { value: mean, error: variance.sqrt() }
    }

    /// The square root, with its error by the delta method.
    pub fn sqrt(self) -> Self {
        let value = self.value.max(0.0).sqrt();
        Self {
            value,
            error: if value > 0.0 { self.error / (2.0 * value) } else { self.error.sqrt() },
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A figure that is exactly zero in theory has only rounding error to show.
        let error = if self.error > 1e-20 { self.error } else { 0.0 };
        let decimals = f.precision().unwrap_or_else(|| decimals_for(error) - 1);
        write!(f, "{:.decimals$} ({:.decimals$})", self.value, self.error)
    }
}

/// The replications that gave no answer. Figures describe only the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failures {
    /// How many there were.
    pub count: usize,
    /// The message of the first.
    pub first: Option<String>,
}

/// A row of a [`Report`].
pub trait ReportRow {
    /// What the row is about, and the replications that failed.
    fn heading(&self) -> (&str, &Failures);

    /// The same row under another label.
    fn labelled(self, label: String) -> Self;

    /// Its figures by name, `None` for one that does not apply.
    fn figures(&self) -> Vec<(&'static str, Option<Figure>)>;
}

/// A row for each treatment. It prints as a table, with Monte Carlo errors in brackets; collect
/// several into one to compare estimators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report<R>(pub(crate) Vec<R>);

impl<R: ReportRow> Report<R> {
    /// Labels the rows with an estimator's name, followed by the treatment's if there are several.
    pub fn named(self, name: &str) -> Self {
        let several = self.len() > 1;
        let rename = |row: R| {
            let label = if several { format!("{name}, {}", row.heading().0) } else { name.into() };
            row.labelled(label)
        };
        Self(self.0.into_iter().map(rename).collect())
    }

    /// The figures that any row has, with each row's.
    fn columns(&self) -> Vec<(&'static str, Vec<Option<Figure>>)> {
        let rows: Vec<_> = self.iter().map(R::figures).collect();
        let names = rows.first().into_iter().flatten().map(|&(name, _)| name);
        let columns = names.enumerate().map(|(j, name)| {
            (name, rows.iter().map(|row| row.get(j).and_then(|cell| cell.1)).collect::<Vec<_>>())
        });
        columns.filter(|(_, figures)| figures.iter().any(Option::is_some)).collect()
    }

    /// The report as a table to write as CSV. Each figure `NAME` is followed by `NAME_mc_error`.
    pub fn to_table(&self) -> Result<Table> {
        let mut table =
            Table::new().with_labels("label", self.iter().map(|row| row.heading().0))?;
        for (name, figures) in self.columns() {
            let part = |of: fn(Figure) -> f64| figures.iter().map(move |f| f.map_or(f64::NAN, of));
            table = table
                .with_numbers(name, part(|figure| figure.value))?
                .with_numbers(format!("{name}_mc_error"), part(|figure| figure.error))?;
        }
        table.with_numbers("failures", self.iter().map(|row| row.heading().1.count as f64))
    }
}

impl<R> std::ops::Deref for Report<R> {
    type Target = [R];

    fn deref(&self) -> &[R] {
        &self.0
    }
}

impl<R> FromIterator<Self> for Report<R> {
    fn from_iter<I: IntoIterator<Item = Self>>(reports: I) -> Self {
        Self(reports.into_iter().flat_map(|report| report.0).collect())
    }
}

impl<R: ReportRow> fmt::Display for Report<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns();
        let names = columns.iter().map(|&(name, _)| name);
        let mut table = TextTable::new([""].into_iter().chain(names).chain(["failures"]));
        let mut notes = String::new();
        for (index, (label, failures)) in self.iter().map(R::heading).enumerate() {
            let cells =
                columns.iter().map(|(_, all)| all[index].map_or("-".into(), |f| f.to_string()));
            table.row([label.into()].into_iter().chain(cells).chain([failures.count.to_string()]));
            if let Some(first) = &failures.first {
                notes += &format!("\nfirst failure of {label}: {first}");
            }
        }
        write!(f, "{table}{notes}")
    }
}
