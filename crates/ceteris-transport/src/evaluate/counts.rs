//! Estimation from samples of discrete variables, by counting.

use std::collections::HashMap;

use ceteris_core::{Estimates, Kind, gather};
use ndarray::ArrayD;

use super::bootstrap::{Values, cells, label};
use super::factor::Factor;
use super::grid::{Grid, Levels};
use super::{Bootstrap, Samples};
use crate::graph::Var;
use crate::{Error, Formula, Result};

/// A numeric column with more distinct values than this is not counted.
const MAX_NUMERIC_LEVELS: usize = 100;

impl Formula {
    /// Estimates every cell of the answer from samples of discrete variables, by putting
    /// frequencies in place of the formula's probabilities.
    ///
    /// The estimates are labelled like `Y = 1 | X = a, Z = b`.
    ///
    /// ```
    /// use ceteris_core::{Column, Covariates};
    /// use ceteris_transport::{Bootstrap, Samples, SelectionDiagram};
    ///
    /// let diagram: SelectionDiagram = "W -> Y; [S] -> W".parse()?;
    /// let formula = diagram.transport("P*(Y)".parse()?, ["W"])?.formula()?;
    /// let source = Covariates::new([
    ///     Column::categorical("W", ["a", "a", "b", "b"].map(Some)),
    ///     Column::numeric("Y", [0.0, 1.0, 1.0, 1.0]),
    /// ])?;
    /// let target = Covariates::new([Column::categorical("W", ["a", "b", "b", "b"].map(Some))])?;
    /// let samples = Samples::new().source(&source).target(&target);
    /// let estimates = formula.estimate(&samples, &Bootstrap::default())?;
    /// assert_eq!(estimates.get("Y = 1")?.value, 0.875);
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a dataset, column, value or policy is missing; the answer depends on an empty cell; a
    /// numeric column has more than 100 distinct values; or the answer has more than 2,000 cells.
    pub fn estimate(&self, samples: &Samples, bootstrap: &Bootstrap) -> Result<Estimates> {
        let inputs = samples.matched(self)?;
        let mut levels = Levels::new(self);
        let (mut designs, mut coded) = (Vec::new(), Vec::new());
        for supplied in &inputs.data {
            let mut design = supplied.design()?;
            let columns = supplied.vars.iter().zip(supplied.columns(&self.names)?);
            let columns = columns
                .map(|(&v, column)| encode(v, &column, &mut levels))
                .collect::<Result<Vec<_>>>()?;
            let rows =
                design.merge(|row| columns.iter().map(|codes| codes[row]).collect::<Vec<_>>());
            let columns = columns.iter().map(|codes| gather(codes, &rows));
            coded.push(supplied.vars.iter().copied().zip(columns).collect::<HashMap<_, _>>());
            designs.push(design);
        }
        let grid = Grid::new(self, &inputs, levels)?;

        let axes = grid.axes();
        let split = self.question.conditions().count();
        let labels = cells(axes.iter().map(|(_, levels)| levels.len()).collect())?.map(|cell| {
            let outcome = label(&axes[split..], &cell[split..]);
            if split == 0 {
                outcome
            } else {
                format!("{outcome} | {}", label(&axes[..split], &cell))
            }
        });
        bootstrap.run(self.query.to_string(), labels.collect(), &designs, |weights, _| {
            let answer = grid.evaluate(|index, vars| {
                let sample = inputs.position(index);
                count(vars, grid.levels.shape(vars)?, &coded[sample], &weights[sample])
            })?;
            Ok(answer.into_iter().collect())
        })
    }
}

/// The weighted counts of each combination of the levels of `vars`.
fn count(
    vars: &[Var],
    shape: Vec<usize>,
    codes: &HashMap<Var, Vec<u32>>,
    weights: &[f64],
) -> Result<Factor> {
    let mut positions = vec![0; weights.len()];
    for (v, length) in vars.iter().zip(&shape) {
        positions
            .iter_mut()
            .zip(&codes[v])
            .for_each(|(position, &code)| *position = *position * length + code as usize);
    }
    let mut counts = vec![0.0; shape.iter().product()];
    positions.into_iter().zip(weights).for_each(|(position, weight)| counts[position] += weight);
    Ok(Factor {
        vars: vars.to_vec(),
        cells: ArrayD::from_shape_vec(shape, counts).map_err(Error::other)?,
    })
}

/// The distinct `values` in increasing order.
pub(super) fn distinct(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// Each value's position among the levels of `v`. Only levels that occur are added.
fn encode(v: Var, column: &Values<'_>, levels: &mut Levels) -> Result<Vec<u32>> {
    let present = distinct(column.values.iter().copied());
    if *column.kind == Kind::Numeric && present.len() > MAX_NUMERIC_LEVELS {
        let problem =
            format!("has {} distinct values; group them, or use `estimate_mean`", present.len());
        return Err(Error::column(levels.names.name(v), problem));
    }
    let code = |value: &f64| match column.kind {
        Kind::Numeric => levels.code(v, &value.to_string()) as u32,
        Kind::Categorical(labels) => levels.code(v, &labels[*value as usize]) as u32,
    };
    let codes: Vec<u32> = present.iter().map(code).collect();
    Ok(column
        .values
        .iter()
        .map(|value| codes[present.partition_point(|other| other < value)])
        .collect())
}
