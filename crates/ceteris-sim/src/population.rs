//! Where simulated covariates come from.

use std::fmt;
use std::sync::Arc;

use ceteris_core::{
    Column, Covariates, Error, Field, Generator, Kind, Result, Rows, Schema, Seed, check, linalg,
};
use ndarray::{Array2, ArrayView2, Axis};
use rand::{RngExt, seq::SliceRandom};
use rand_distr::{Beta, StandardNormal};

use crate::Deferred;

const WIDEST: usize = 100_000;

type Draw = dyn Fn(&mut Generator, &mut [f64]) + Send + Sync;

/// A distribution of covariates. A row is a slice, in which a category is the position of its
/// label among the sorted labels, and NaN is missing.
#[derive(Clone)]
pub struct Population(Result<(Schema, Arc<Draw>), Deferred>);

impl Population {
    fn numbered(
        width: usize,
        draw: impl Fn(&mut Generator, &mut [f64]) + Send + Sync + 'static,
    ) -> Self {
        if let Err(error) = check::within("covariates", width, 1..=WIDEST) {
            return Self::invalid(error);
        }
        Self::custom((0..width).map(|j| Field { name: format!("x{j}"), kind: Kind::Numeric }), draw)
    }

    pub(crate) fn invalid(error: Error) -> Self {
        Self(Err(error.into()))
    }

    /// Independent standard normal covariates, named `x0`, `x1` and so on.
    pub fn normal(width: usize) -> Self {
        Self::numbered(width, |rng, row| row.fill_with(|| rng.sample(StandardNormal)))
    }

    /// Independent covariates, uniform between 0 and 1.
    pub fn uniform(width: usize) -> Self {
        Self::numbered(width, |rng, row| row.fill_with(|| rng.random()))
    }

    /// Centred normal covariates with this positive definite covariance.
    pub fn correlated(covariance: ArrayView2<'_, f64>) -> Self {
        linalg::cholesky(covariance).map_or_else(Self::invalid, |factor| {
            Self::numbered(factor.nrows(), move |rng, row| {
                row.fill_with(|| rng.sample(StandardNormal));
                // From the last, so that the entries still needed are untouched.
                for i in (0..row.len()).rev() {
                    row[i] = (0..=i).map(|j| factor[[i, j]] * row[j]).sum();
                }
            })
        })
    }

    /// Covariates that `draw` writes into a row. Each categorical field's labels must be sorted.
    pub fn custom(
        fields: impl IntoIterator<Item = Field>,
        draw: impl Fn(&mut Generator, &mut [f64]) + Send + Sync + 'static,
    ) -> Self {
        schema_of(fields.into_iter().collect())
            .map_or_else(Self::invalid, |schema| Self(Ok((schema, Arc::new(draw)))))
    }

    /// Real rows, drawn with replacement.
    pub fn resample(x: &Covariates) -> Self {
        let rows = x.rows();
        if rows == 0 {
            return Self::invalid(Error::setting("covariates", "there are no rows to draw"));
        }
        let columns: Vec<_> = (0..x.width()).map(|j| x.values(j).into_owned()).collect();
        Self::custom(x.schema().fields().to_vec(), move |rng, row| {
            let drawn = rng.random_range(0..rows);
            row.iter_mut().zip(&columns).for_each(|(value, column)| *value = column[drawn]);
        })
    }

    pub(crate) fn parts(&self) -> Result<(&Schema, &Draw)> {
        let (schema, draw) = self.0.as_ref()?;
        Ok((schema, &**draw))
    }
}

impl fmt::Debug for Population {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Population").field(&self.parts().map(|(schema, _)| schema)).finish()
    }
}

/// The schema of a table that holds every label of every field.
fn schema_of(fields: Vec<Field>) -> Result<Schema> {
    let levels = |field: &Field| match &field.kind {
        Kind::Numeric => 0,
        Kind::Categorical(labels) => labels.len(),
    };
    let rows = fields.iter().map(levels).max().unwrap_or(0);
    let column = |Field { name, kind }: &Field| match kind {
        Kind::Numeric => Column::numeric(name, vec![0.0; rows]),
        Kind::Categorical(labels) => Column::categorical(name, (0..rows).map(|i| labels.get(i))),
    };
    let schema = Covariates::new(fields.iter().map(column))?.schema().clone();
    match fields.iter().zip(schema.fields()).find(|(given, kept)| given != kept) {
        Some((field, _)) => {
            Err(Error::column(&field.name, "its labels must be sorted and distinct"))
        }
        None => Ok(schema),
    }
}

/// Drawn values as numbers or, given `labels`, as the categories at those positions.
pub(crate) fn column(name: &str, labels: Option<&[String]>, values: Vec<f64>) -> Result<Column> {
    let Some(labels) = labels else { return Ok(Column::numeric(name, values)) };
    let valid = |code: &f64| code.fract() == 0.0 && (0.0..labels.len() as f64).contains(code);
    if let Some(row) = values.iter().position(|code| !code.is_nan() && !valid(code)) {
        return Err(Error::value(name, row, "is not the position of one of the labels"));
    }
    let label = |code: &f64| valid(code).then(|| &labels[*code as usize]);
    Ok(Column::categorical(name, values.iter().map(label)))
}

/// Drawn columns as covariates that know every label, drawn or not.
pub(crate) fn covariates(schema: &Schema, columns: Vec<Vec<f64>>) -> Result<Covariates> {
    let column = |(Field { name, kind }, values): (&Field, Vec<f64>)| match kind {
        Kind::Numeric => column(name, None, values),
        Kind::Categorical(labels) => column(name, Some(labels), values),
    };
    let columns: Result<Vec<_>> = schema.fields().iter().zip(columns).map(column).collect();
    Covariates::new(columns?)?.conform(schema)
}

/// A random correlation matrix by the vine method of Lewandowski, Kurowicka and Joe (2009).
///
/// Partial correlations are `2B − 1`, with `B` from Beta(`concentration`, `concentration`), so a
/// higher concentration gives weaker correlations.
pub fn vine_correlation(
    width: usize,
    concentration: f64,
    seed: impl Into<Seed>,
) -> Result<Array2<f64>> {
    check::within("covariates", width, 1..=1000)?;
    check::within("concentration", concentration, 0.01..=1e6)?;
    let beta = Beta::new(concentration, concentration).map_err(Error::other)?;
    let mut rng = seed.into().derive("vine", 0).generator();
    // A row of the Cholesky factor spends, at each step, a partial correlation of what is left.
    let mut factor = Array2::zeros((width, width));
    for i in 0..width {
        let mut left = 1.0_f64;
        for k in 0..i {
            let partial = 2.0 * rng.sample(beta) - 1.0;
            factor[[i, k]] = partial * left.sqrt();
            left *= 1.0 - partial * partial;
        }
        factor[[i, i]] = left.sqrt();
    }
    let mut order: Vec<_> = (0..width).collect();
    order.shuffle(&mut rng);
    let shuffled = factor.select(Axis(0), &order);
    Ok(shuffled.dot(&shuffled.t()))
}
