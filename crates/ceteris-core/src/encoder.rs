//! Covariates as a numeric design matrix.

use ndarray::{Array2, ShapeBuilder};
use serde::{Deserialize, Serialize};

use crate::{Covariates, Error, Kind, Result, Rows, Schema};

/// How an [`Encoder`] makes one column of the design matrix from a covariate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Term {
    /// The number itself.
    Value {
        /// The mean of the values seen, which stands in for a missing one.
        fill: f64,
        /// The least value seen.
        low: f64,
        /// The greatest value seen.
        high: f64,
    },
    /// 1 for this category.
    Level(usize),
    /// 1 where the covariate is missing.
    Missing,
}

/// Turns covariates into a matrix for linear methods.
///
/// A number stays as it is, with its mean in place of missing values. A category gets an indicator
/// for each level. A covariate that had missing values gets an indicator of them too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Encoder {
    schema: Schema,
    terms: Vec<(usize, Term)>,
}

crate::validated!(Encoder, |encoder| encoder.terms.iter().all(|&(column, term)| {
    match (encoder.schema.fields().get(column).map(|field| &field.kind), term) {
        (Some(Kind::Categorical(levels)), Term::Level(level)) => level < levels.len(),
        (Some(Kind::Numeric), Term::Value { fill, low, high }) => low <= fill && fill <= high,
        (kind, term) => kind.is_some() && term == Term::Missing,
    }
}));

impl Encoder {
    /// The most columns that a design matrix may have.
    pub const MAX_WIDTH: usize = 10_000;

    /// Learns the encoding, with an indicator for every level.
    pub fn fit(x: &Covariates) -> Result<Self> {
        Self::from_level(x, 0)
    }

    /// Learns the encoding, leaving out each category's first level as the reference.
    pub fn fit_with_reference(x: &Covariates) -> Result<Self> {
        Self::from_level(x, 1)
    }

    fn from_level(x: &Covariates, first: usize) -> Result<Self> {
        let mut terms = Vec::new();
        for (column, field) in x.schema().fields().iter().enumerate() {
            let values = x.values(column);
            let (mut sum, mut count, mut low, mut high) = (0.0, 0, f64::MAX, f64::MIN);
            for &value in values.iter().filter(|value| !value.is_nan()) {
                (sum, count) = (sum + value, count + 1);
                low = if value < low { value } else { low };
                high = if value > high { value } else { high };
            }
            match &field.kind {
                Kind::Numeric => {
                    let (low, high) = if count == 0 { (0.0, 0.0) } else { (low, high) };
                    let fill = (sum / count.max(1) as f64).clamp(low, high);
                    terms.push((column, Term::Value { fill, low, high }));
                }
                Kind::Categorical(levels) => {
                    terms.extend((first..levels.len()).map(|level| (column, Term::Level(level))));
                }
            }
            if count < values.len() {
                terms.push((column, Term::Missing));
            }
            if terms.len() > Self::MAX_WIDTH {
                let problem = format!(
                    "takes the design matrix past {} columns; pool its levels, or use trees",
                    Self::MAX_WIDTH
                );
                return Err(Error::column(&field.name, problem));
            }
        }
        Ok(Self { schema: x.schema().clone(), terms })
    }

    /// The covariates that were encoded.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of columns in the design matrix.
    pub fn width(&self) -> usize {
        self.terms.len()
    }

    /// For each column of the design matrix, its covariate's position and how it is made.
    pub fn terms(&self) -> &[(usize, Term)] {
        &self.terms
    }

    /// The name of each column of the design matrix, such as `age` or `region = north`.
    pub fn names(&self) -> Vec<String> {
        let name = |(column, term): &(usize, Term)| {
            let field = &self.schema.fields()[*column];
            match (term, &field.kind) {
                (Term::Level(level), Kind::Categorical(levels)) => {
                    format!("{} = {}", field.name, levels[*level])
                }
                (Term::Missing, _) => format!("{} is missing", field.name),
                _ => field.name.clone(),
            }
        };
        self.terms.iter().map(name).collect()
    }

    /// The design matrix of `rows`, in column-major order and without an intercept.
    pub fn encode(&self, rows: impl Rows) -> Result<Array2<f64>> {
        let x = rows.conform(&self.schema)?;
        let mut cells = Vec::with_capacity(x.rows() * self.width());
        for terms in self.terms.chunk_by(|a, b| a.0 == b.0) {
            let values = x.values(terms[0].0);
            for (_, term) in terms {
                cells.extend(values.iter().map(|&value| match *term {
                    Term::Value { fill, .. } if value.is_nan() => fill,
                    Term::Value { .. } => value,
                    Term::Level(level) => f64::from(value == level as f64),
                    Term::Missing => f64::from(value.is_nan()),
                }));
            }
        }
        Array2::from_shape_vec((x.rows(), self.width()).f(), cells).map_err(Error::other)
    }
}
