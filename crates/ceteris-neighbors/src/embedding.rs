//! Covariates as points, so that any mix of numbers, categories and gaps has a true metric.

use ceteris_core::{Covariates, Encoder, Error, Kind, Result, Rows, Schema, check, linalg};
use ndarray::{Array2, ArrayView1, ShapeBuilder};
use serde::{Deserialize, Serialize};

use crate::{Norm, Points};

/// The most levels of a category. Each is an axis.
const MAX_LEVELS: usize = 1_000;
/// The most coordinates of all points together.
const MAX_CELLS: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Scaling {
    None,
    Standardized,
    Mahalanobis,
}

/// How far apart two rows of covariates are. The default is [`STANDARDIZED`](Self::STANDARDIZED).
///
/// Unequal categories are all equally far apart, and a missing category is one more level. A missing
/// number lies at the mean, and one standard deviation off along an axis of its own. A covariate
/// that does not vary is ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distance {
    scaling: Scaling,
    norm: Norm,
    weights: Vec<(String, f64)>,
}

impl Default for Distance {
    fn default() -> Self {
        Self::STANDARDIZED
    }
}

impl Distance {
    /// Euclidean distance in the covariates' own units. Unequal categories are 1 apart.
    pub const EUCLIDEAN: Self = Self::new(Scaling::None, Norm::Euclidean);
    /// Manhattan distance in the covariates' own units. Unequal categories are 1 apart.
    pub const MANHATTAN: Self = Self::new(Scaling::None, Norm::Manhattan);
    /// Euclidean distance with each covariate, numeric or categorical, scaled to a variance of 1.
    pub const STANDARDIZED: Self = Self::new(Scaling::Standardized, Norm::Euclidean);
    /// Manhattan distance on the scales of [`STANDARDIZED`](Self::STANDARDIZED).
    pub const STANDARDIZED_MANHATTAN: Self = Self::new(Scaling::Standardized, Norm::Manhattan);
    /// Mahalanobis distance. Collinear covariates count once, as with a generalised inverse.
    pub const MAHALANOBIS: Self = Self::new(Scaling::Mahalanobis, Norm::Euclidean);

    const fn new(scaling: Scaling, norm: Norm) -> Self {
        Self { scaling, norm, weights: Vec::new() }
    }

    /// Multiplies differences in one covariate by `weight` (default 1), after any standardising.
    #[must_use]
    pub fn weight(mut self, covariate: impl Into<String>, weight: f64) -> Self {
        self.weights.push((covariate.into(), weight));
        self
    }

    /// The norm, if this distance takes numbers just as they are.
    pub fn as_norm(&self) -> Option<Norm> {
        (self.scaling == Scaling::None && self.weights.is_empty()).then_some(self.norm)
    }

    fn weights_for(&self, schema: &Schema) -> Result<Vec<f64>> {
        let mut weights = vec![1.0; schema.fields().len()];
        for (name, weight) in &self.weights {
            if self.scaling == Scaling::Mahalanobis {
                let problem = "Mahalanobis distance undoes weights; use `Distance::STANDARDIZED`";
                return Err(Error::setting("weight", problem));
            }
            check::within("weight", *weight, 0.0..=1e12)?;
            weights[schema.position(name)?] = *weight;
        }
        Ok(weights)
    }
}

/// One coordinate: `(column - origin) * factor`, for a column of the [`Encoder`]'s matrix.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Coordinate {
    column: usize,
    origin: f64,
    factor: f64,
}

/// The map from covariates to points under a [`Distance`], learnt from one table and good for any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Embedding {
    schema: Schema,
    /// One for each covariate that counts.
    parts: Vec<(Encoder, Vec<Coordinate>)>,
    whitening: Option<Array2<f64>>,
    norm: Norm,
}

impl Embedding {
    /// Learns the scales from `x`.
    ///
    /// # Errors
    /// If `x` is empty, a weight is invalid, or a category has more than 1,000 levels.
    pub fn fit(x: &Covariates, distance: &Distance) -> Result<Self> {
        if x.rows() == 0 || x.width() == 0 {
            return Err(Error::TooFew("distances need at least one row and one covariate".into()));
        }
        let (schema, mut parts) = (x.schema().clone(), Vec::new());
        for (field, weight) in schema.fields().iter().zip(distance.weights_for(&schema)?) {
            if weight == 0.0 {
                continue;
            }
            let alone = x.select([&field.name])?;
            let (encoder, values) = (Encoder::fit(&alone)?, alone.values(0));
            let mut coordinates = match &field.kind {
                Kind::Numeric => numeric(&values, distance),
                Kind::Categorical(levels) if levels.len() > MAX_LEVELS => {
                    let problem = format!(
                        "has more than {MAX_LEVELS} levels; pool them, or leave it out of the distance"
                    );
                    return Err(Error::column(&field.name, problem));
                }
                Kind::Categorical(levels) => categorical(&values, levels.len(), distance),
            };
            coordinates.iter_mut().for_each(|coordinate| coordinate.factor *= weight);
            if !coordinates.is_empty() {
                parts.push((encoder, coordinates));
            }
        }
        let mut embedding = Self { schema, parts, whitening: None, norm: distance.norm };
        if distance.scaling == Scaling::Mahalanobis && !embedding.parts.is_empty() {
            let centred = embedding.coordinates(x)?;
            let covariance = linalg::gram(centred.view(), None) / (x.rows() - 1) as f64;
            embedding.whitening = Some(linalg::whitening(covariance.view())?);
        }
        Ok(embedding)
    }

    /// The covariates that were embedded.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The point of each row, as queries for an [`Index`](crate::Index). There may be no rows.
    pub fn coordinates(&self, rows: impl Rows) -> Result<Array2<f64>> {
        let x = rows.conform(&self.schema)?;
        let width = self.parts.iter().map(|part| part.1.len()).sum::<usize>().max(1);
        if x.rows() as u64 * width as u64 > MAX_CELLS {
            let problem =
                format!("{} rows of {width} coordinates are too many; pool rare levels", x.rows());
            return Err(Error::column("covariates", problem));
        }
        let mut points = Array2::zeros((x.rows(), width).f());
        let mut axes = points.columns_mut().into_iter();
        for (encoder, coordinates) in &self.parts {
            let encoded = encoder.encode(&x)?;
            for (&Coordinate { column, origin, factor }, mut axis) in
                coordinates.iter().zip(&mut axes)
            {
                check::indices(&[column], encoded.ncols())?;
                axis.zip_mut_with(&encoded.column(column), |to, from| {
                    *to = (from - origin) * factor
                });
            }
        }
        let Some(whitening) = &self.whitening else { return Ok(points) };
        check::length("whitening", whitening.nrows(), width)?;
        Ok(points.dot(whitening))
    }

    /// The [`coordinates`](Self::coordinates) of at least one row, with their norm.
    pub fn points(&self, rows: impl Rows) -> Result<Points> {
        Points::new(self.coordinates(rows)?, self.norm)
    }
}

fn numeric(values: &[f64], distance: &Distance) -> Vec<Coordinate> {
    let present: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let Some(&first) = present.first() else { return Vec::new() };
    // Dividing by the range first keeps the squares of tiny values from vanishing.
    let range = present.iter().fold(0.0, |range, value| (value - first).abs().max(range));
    let mut coordinates = Vec::new();
    let mut gap = 1.0;
    if range > 0.0 {
        let unit = ArrayView1::from(&present).mapv(|value| (value - first) / range);
        let (mean, deviation) = (first + range * unit.mean().unwrap_or(0.0), range * unit.std(1.0));
        coordinates.push(if distance.scaling == Scaling::None {
            gap = deviation;
            Coordinate { column: 0, origin: 0.0, factor: 1.0 }
        } else {
            Coordinate { column: 0, origin: mean, factor: deviation.recip() }
        });
    }
    if present.len() < values.len() {
        let origin = 1.0 - present.len() as f64 / values.len() as f64;
        coordinates.push(Coordinate { column: 1, origin, factor: gap });
    }
    coordinates
}

fn categorical(values: &[f64], levels: usize, distance: &Distance) -> Vec<Coordinate> {
    let mut counts = vec![0.0; levels + 1];
    values
        .iter()
        .for_each(|&code| counts[if code.is_nan() { levels } else { code as usize }] += 1.0);
    let n = values.len() as f64;
    let mut used: Vec<usize> = (0..=levels).filter(|&level| counts[level] > 0.0).collect();
    if used.len() < 2 {
        return Vec::new();
    }
    // Half the mean squared distance between two rows is the variance.
    let unequal_pairs =
        counts.iter().map(|count| count * (n - count)).sum::<f64>() / (n * (n - 1.0));
    let mismatch =
        if distance.scaling == Scaling::None { 1.0 } else { (2.0 / unequal_pairs).sqrt() };
    let factor = if used.len() == 2 {
        used.remove(0);
        mismatch
    } else {
        mismatch / distance.norm.root(2.0)
    };
    used.into_iter()
        .map(|column| Coordinate { column, origin: counts[column] / n, factor })
        .collect()
}
