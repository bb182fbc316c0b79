//! The one error type, and the input checks that several crates share.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call could not give an answer. Each message names the cause and, where it can, the mend.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A column, or one value in it, cannot be used.
    #[error("column `{column}`{}: {problem}", at_row(*.row))]
    Data {
        /// The column's name, or its role.
        column: String,
        /// The first row at fault, counting from 0.
        row: Option<usize>,
        /// What is wrong.
        problem: String,
    },
    /// A setting is out of range.
    #[error("setting `{name}`: {problem}")]
    Setting {
        /// The setting's name.
        name: &'static str,
        /// What is wrong.
        problem: String,
    },
    /// The data contradict the declared design, or the design does not suit the method.
    #[error("{0}")]
    Design(String),
    /// There are too few rows, clusters or trees for what was asked.
    #[error("{0}")]
    TooFew(String),
    /// Some units have no counterparts in another arm or population.
    #[error("{0}")]
    Overlap(String),
    /// A computation failed to converge or left the range of floating point.
    #[error("{0}")]
    Numerical(String),
    /// A file cannot be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// The caller cancelled the work through [`Progress`](crate::Progress).
    #[error("cancelled")]
    Cancelled,
    /// An error from elsewhere, such as a learner that the user plugged in.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

fn at_row(row: Option<usize>) -> String {
    row.map_or_else(String::new, |row| format!(", row {row} (counting from 0)"))
}

// `main` prints a returned error with `Debug`, and the message is what its reader needs.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// A problem with a whole column.
    pub fn column(column: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Data { column: column.into(), row: None, problem: problem.into() }
    }

    /// A problem with one value.
    pub fn value(column: impl Into<String>, row: usize, problem: impl Into<String>) -> Self {
        Self::Data { column: column.into(), row: Some(row), problem: problem.into() }
    }

    /// A problem with a setting.
    pub fn setting(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Setting { name, problem: problem.into() }
    }

    /// A problem with a file.
    pub fn file(path: impl Into<std::path::PathBuf>, problem: impl ToString) -> Self {
        Self::File { path: path.into(), problem: problem.to_string() }
    }

    /// Wraps any other error.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }
}

/// Input checks. NaN fails every one of them.
pub mod check {
    use std::path::Path;

    use super::{Error, Result};

    /// The largest magnitude accepted in data, so that sums of squares stay finite.
    pub const LARGEST: f64 = 1e100;

    /// Requires a column to have `rows` values.
    pub fn length(column: &str, length: usize, rows: usize) -> Result<()> {
        if length == rows {
            return Ok(());
        }
        Err(Error::column(column, format!("has {length} values for {rows} rows")))
    }

    /// Requires every value to be present and at most [`LARGEST`] in magnitude.
    pub fn finite(column: &str, values: &[f64]) -> Result<()> {
        match values.iter().position(|value| value.is_nan()) {
            Some(row) => Err(Error::value(column, row, "is missing; fill it in or remove the row")),
            None => finite_or_missing(column, values),
        }
    }

    /// Requires every value to be NaN or at most [`LARGEST`] in magnitude.
    pub fn finite_or_missing(column: &str, values: &[f64]) -> Result<()> {
        match values.iter().position(|value| value.abs() > LARGEST) {
            Some(row) => {
                let problem = format!("is {:e}; values must lie within ±{LARGEST:e}", values[row]);
                Err(Error::value(column, row, problem))
            }
            None => Ok(()),
        }
    }

    /// Requires one finite, non-negative weight per row, not all zero, and rescales them to mean 1.
    pub fn weights(mut weights: Vec<f64>, rows: usize) -> Result<Vec<f64>> {
        length("weights", weights.len(), rows)?;
        finite("weights", &weights)?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            return Err(Error::value("weights", row, "is negative"));
        }
        let mean = weights.iter().sum::<f64>() / rows as f64;
        if mean > 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= mean);
            return Ok(weights);
        }
        Err(Error::column("weights", "every weight is zero"))
    }

    /// Requires a setting to lie strictly between 0 and 1.
    pub fn fraction(name: &'static str, value: f64) -> Result<()> {
        if value > 0.0 && value < 1.0 {
            return Ok(());
        }
        Err(Error::setting(name, format!("must lie strictly between 0 and 1, not {value}")))
    }

    /// Requires a setting to lie in a closed range.
    pub fn within<T>(name: &'static str, value: T, range: std::ops::RangeInclusive<T>) -> Result<()>
    where
        T: PartialOrd + std::fmt::Display,
    {
        if range.contains(&value) {
            return Ok(());
        }
        let (low, high) = range.into_inner();
        Err(Error::setting(name, format!("must be from {low} to {high}, not {value}")))
    }

    /// Requires every index to name one of `rows` rows.
    pub fn indices(indices: &[usize], rows: usize) -> Result<()> {
        match indices.iter().find(|&&index| index >= rows) {
            Some(index) => {
                Err(Error::setting("rows", format!("there is no row {index} in {rows}")))
            }
            None => Ok(()),
        }
    }

    /// Requires that writing `output` would not overwrite `input`.
    pub fn spares_input(input: &Path, output: &Path) -> Result<()> {
        match (input.canonicalize(), output.canonicalize()) {
            (Ok(read), Ok(written)) if read == written => {
                Err(Error::file(output, "is also the input, which would be lost; name another"))
            }
            _ => Ok(()),
        }
    }

    /// Lists names for a message, cutting a long list short.
    pub fn list(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
        const SHOWN: usize = 12;
        let mut names = names.into_iter();
        let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
        match names.count() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}
