//! Samples, and the uncertainty that comes from them.

use ceteris_core::{
    Context, Covariance, Covariates, Estimates, Generator, Groups, Kind, check, context_setters,
};
use ndarray::{Array1, Array2, Axis};
use rand_distr::{Distribution, Gamma};
use rayon::prelude::*;

use super::grid::describe;
use super::inputs::Supplied;
use crate::names::Names;
use crate::{Error, Result};

/// The most estimates whose joint covariance is computed.
pub(super) const MAX_ESTIMATES: usize = 2_000;

/// A sample, with a column named for each variable. Plain [`Covariates`] convert to one with
/// independent rows of equal weight.
#[derive(Clone, Debug)]
pub struct Observations {
    rows: Covariates,
    weights: Option<String>,
    clusters: Option<String>,
}

impl Observations {
    /// Independent rows of equal weight.
    pub fn new(rows: &Covariates) -> Self {
        Self { rows: rows.clone(), weights: None, clusters: None }
    }

    /// Names the column of sampling weights.
    pub fn weights(self, column: &str) -> Self {
        Self { weights: Some(column.to_owned()), ..self }
    }

    /// Names the column of clusters, which are resampled whole.
    pub fn clusters(self, column: &str) -> Self {
        Self { clusters: Some(column.to_owned()), ..self }
    }
}

impl From<&Covariates> for Observations {
    fn from(rows: &Covariates) -> Self {
        Self::new(rows)
    }
}

impl From<Covariates> for Observations {
    fn from(rows: Covariates) -> Self {
        Self::new(&rows)
    }
}

/// One complete column of a sample.
pub(super) struct Values<'a> {
    pub kind: &'a Kind,
    pub values: Vec<f64>,
}

impl<'a> Supplied<'a, Observations> {
    fn column(&self, name: &str) -> Result<Values<'a>> {
        let (rows, dataset) = (&self.data.rows, self.dataset);
        let index = rows.schema().position(name).map_err(|_| {
            Error::column(
                name,
                format!(
                    "is not in {dataset}, whose columns are {}",
                    check::list(rows.schema().names())
                ),
            )
        })?;
        // Adding zero turns -0 into 0, so that equal numbers have equal bits.
        let values: Vec<f64> = rows.values(index).iter().map(|value| value + 0.0).collect();
        if let Some(row) = values.iter().position(|value| value.is_nan()) {
            return Err(Error::value(
                name,
                row,
                format!("is missing in {dataset}; fill it in or remove the row"),
            ));
        }
        Ok(Values { kind: &rows.schema().fields()[index].kind, values })
    }

    /// The columns that the formula needs, in the order of `vars`.
    pub(super) fn columns(&self, names: &Names) -> Result<Vec<Values<'a>>> {
        self.vars.iter().map(|&v| self.column(names.name(v))).collect()
    }

    pub(super) fn design(&self) -> Result<Design> {
        let (rows, dataset) = (self.data.rows.rows(), self.dataset);
        let units = match &self.data.clusters {
            Some(name) => Groups::new(self.column(name)?.values.into_iter().map(f64::to_bits)),
            None => Groups::singletons(rows),
        };
        if units.count() < 2 {
            return Err(Error::TooFew(format!(
                "there are fewer than two rows or clusters in {dataset}"
            )));
        }
        let weights = match &self.data.weights {
            Some(name) => match self.column(name)? {
                Values { kind: Kind::Numeric, values } => check::weights(values, rows)?,
                _ => return Err(Error::column(name, "holds categories, not weights")),
            },
            None => vec![1.0; rows],
        };
        Ok(Design { weights, copies: vec![1.0; units.count()], units })
    }
}

/// How the rows of a sample are weighted and resampled.
pub(super) struct Design {
    weights: Vec<f64>,
    pub units: Groups,
    /// How many identical units each one stands for.
    copies: Vec<f64>,
}

impl Design {
    /// Merges unclustered rows with equal `key` and weight. Returns the rows that remain.
    pub fn merge<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(usize) -> K) -> Vec<usize> {
        let rows = 0..self.weights.len();
        if !self.units.are_singletons() {
            return rows.collect();
        }
        let alike = Groups::new(rows.map(|row| (key(row), self.weights[row].to_bits())));
        let kept: Vec<usize> = alike.iter().map(|rows| rows[0] as usize).collect();
        self.copies = alike.iter().map(|rows| rows.len() as f64).collect();
        self.weights = ceteris_core::gather(&self.weights, &kept);
        self.units = Groups::singletons(kept.len());
        kept
    }

    /// The rows' weights when each unit counts `times`.
    fn weights(&self, times: &[f64]) -> Vec<f64> {
        self.weights
            .iter()
            .zip(self.units.ids())
            .map(|(weight, &unit)| weight * times[unit as usize])
            .collect()
    }

    /// A sum of `k` unit exponentials has the gamma distribution of shape `k`.
    fn resampled(&self, generator: &mut Generator) -> Vec<f64> {
        let draw =
            |&copies: &f64| Gamma::new(copies, 1.0).expect("a unit has a copy").sample(generator);
        self.weights(&self.copies.iter().map(draw).collect::<Vec<_>>())
    }
}

/// Settings of the bootstrap that gives standard errors.
///
/// Each replicate reweights every sample independently, with an exponential weight for each row or
/// cluster (Rubin's Bayesian bootstrap). Unlike drawing rows, that never empties a cell.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    replicates: usize,
    context: Context,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self { replicates: 400, context: Context::default() }
    }
}

impl Bootstrap {
    /// Sets the number of replicates (default 400), from 2 to 100,000.
    pub fn replicates(self, replicates: usize) -> Self {
        Self { replicates, ..self }
    }

    context_setters!();

    /// Estimates by `statistic`, a function of the weights of each sample's rows.
    pub(super) fn run(
        &self,
        title: String,
        labels: Vec<String>,
        designs: &[Design],
        statistic: impl Fn(&[Vec<f64>], &Context) -> Result<Vec<f64>> + Sync,
    ) -> Result<Estimates> {
        check::within("replicates", self.replicates, 2..=100_000)?;
        let weights: Vec<_> = designs.iter().map(|design| design.weights(&design.copies)).collect();
        let values = statistic(&weights, &self.context.stage("estimate", 0))?;

        let task = self.context.task("replicates", self.replicates);
        let replicate = |index| {
            let generator = &mut self.context.generator("weights", index);
            let weights: Vec<_> =
                designs.iter().map(|design| design.resampled(generator)).collect();
            let values = statistic(&weights, &self.context.stage("replicate", index))?;
            task.advance(1).map(|()| values)
        };
        let draws: Vec<Vec<f64>> =
            (0..self.replicates).into_par_iter().map(replicate).collect::<Result<_>>()?;
        let mut draws = Array2::from_shape_vec((self.replicates, values.len()), draws.concat())
            .map_err(Error::other)?;
        draws -= &(draws.sum_axis(Axis(0)) / self.replicates as f64);

        // Exponential weights shrink the variance of a mean of n units by (n - 1) / (n + 1).
        let units =
            designs.iter().map(|design| design.copies.iter().sum()).fold(f64::MAX, f64::min);
        let freedom = (self.replicates - 1) as f64;
        let matrix = draws.t().dot(&draws) * ((units + 1.0) / (units - 1.0) / freedom);
        let degrees_of_freedom = Array1::from_elem(values.len(), freedom.min(units - 1.0));
        Estimates::new(title, labels, values.into(), Covariance { matrix, degrees_of_freedom })
    }
}

/// Each combination of one level for each axis, the last axis running fastest.
pub(super) fn cells(shape: Vec<usize>) -> Result<impl Iterator<Item = Vec<usize>>> {
    if shape.iter().copied().fold(1, usize::saturating_mul) > MAX_ESTIMATES {
        return Err(Error::Design(format!(
            "the answer has more than {MAX_ESTIMATES} cells; choose some with `at`"
        )));
    }
    Ok(ndarray::indices(shape).into_iter().map(|cell| ndarray::Dimension::slice(&cell).to_vec()))
}

/// `X = a, Z = b`, for one of the [`cells`] of `axes`.
pub(super) fn label(axes: &[(String, Vec<String>)], cell: &[usize]) -> String {
    describe(axes.iter().zip(cell).map(|((name, levels), &level)| (name.as_str(), &levels[level])))
}
