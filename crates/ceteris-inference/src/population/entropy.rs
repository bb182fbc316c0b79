//! Maximum-entropy weights, by Newton's method on the dual.

use ceteris_core::linalg::{gram, whitening};
use ceteris_core::{Context, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis, ShapeBuilder};

use super::terms::range;

const MAX_STEPS: usize = 200;
/// An imbalance, in standard deviations, that is rounding error.
const EXACT: f64 = 1e-13;
/// The largest imbalance accepted once steps no longer shrink it.
pub(super) const MATCHED: f64 = 1e-9;

/// Weights that add up to 1, or the columns that no weights balance together.
pub(super) type Tilt = std::result::Result<Array1<f64>, Vec<usize>>;

/// The weights nearest to the positive `base`, in relative entropy, under which every column of
/// `z` has mean zero. They are proportional to `base * exp(z θ)`.
pub(super) fn tilt(z: ArrayView2<'_, f64>, base: &[f64], context: &Context) -> Result<Tilt> {
    let logs = match attainable(z, base) {
        Ok(logs) => logs,
        Err(columns) => return Ok(Err(columns)),
    };
    let task = context.task("entropy weights", MAX_STEPS);
    let mut point = Point::at(Array1::zeros(z.nrows()), &logs);
    let (mut theta, mut previous) = (Array1::zeros(z.ncols()), f64::INFINITY);
    let mut centered = Array2::zeros(z.dim().f());
    for _ in 0..MAX_STEPS {
        let gradient = means(z, &point.weights);
        let imbalance = largest(&gradient);
        if imbalance <= EXACT || imbalance <= MATCHED && imbalance > previous / 2.0 {
            return Ok(Ok(point.weights));
        }
        if imbalance > MATCHED && separates(&point.index, &logs) {
            return Ok(Err(separating(z, &theta, &logs)));
        }
        previous = imbalance;
        task.advance(1)?;

        ndarray::Zip::from(&mut centered)
            .and(z)
            .and_broadcast(&gradient)
            .for_each(|c, z, g| *c = z - g);
        let root = whitening(gram(centered.view(), point.weights.as_slice()).view())?;
        let whitened = gradient.dot(&root);
        let (step, decrement) = (-root.dot(&whitened), whitened.dot(&whitened));
        if decrement < 1e-26 && imbalance > MATCHED {
            // What is left lies where the columns are collinear, and no step can reach it.
            break;
        }
        let Some((length, next)) = point.descend(&combine(z, &step), decrement, &logs) else {
            break;
        };
        theta.scaled_add(length, &step);
        point = next;
    }
    let left = unbalanced(&means(z, &point.weights));
    Ok(if left.is_empty() { Ok(point.weights) } else { Err(left) })
}

/// The columns that carry an imbalance, if there is one.
pub(super) fn unbalanced(means: &Array1<f64>) -> Vec<usize> {
    let least = MATCHED.max(1e-3 * largest(means));
    (0..means.len()).filter(|&j| means[j].abs() > least || !means[j].is_finite()).collect()
}

/// The weighted mean of each column, given weights that add up to 1.
pub(super) fn means(z: ArrayView2<'_, f64>, weights: &Array1<f64>) -> Array1<f64> {
    z.map_axis(Axis(0), |column| column.dot(weights))
}

/// `z` times `coefficients`, a contiguous column at a time.
pub(super) fn combine(z: ArrayView2<'_, f64>, coefficients: &Array1<f64>) -> Array1<f64> {
    let mut sum = Array1::zeros(z.nrows());
    z.columns().into_iter().zip(coefficients).for_each(|(column, &c)| sum.scaled_add(c, &column));
    sum
}

fn largest(values: &Array1<f64>) -> f64 {
    values.fold(0.0, |largest, value| value.abs().max(largest))
}

/// The logarithms of the base weights, with those of rows that can have no weight at -∞.
///
/// Where a target's mean is a column's least or greatest value, as for a level that it lacks, the
/// other rows' weights are exactly zero, which no finite θ gives.
fn attainable(
    z: ArrayView2<'_, f64>,
    base: &[f64],
) -> std::result::Result<Array1<f64>, Vec<usize>> {
    let mut logs: Array1<f64> = base.iter().map(|weight| weight.ln()).collect();
    let mut edges = Vec::new();
    loop {
        let before = edges.len();
        for (j, column) in z.columns().into_iter().enumerate() {
            let live = column.iter().zip(&logs).filter(|row| row.1.is_finite());
            let (low, high) = range(live.map(|row| *row.0));
            if low > 0.0 || high < 0.0 {
                return Err([edges, vec![j]].concat());
            }
            if (low == 0.0) != (high == 0.0) {
                edges.push(j);
                let others = logs.iter_mut().zip(column).filter(|row| *row.1 != 0.0);
                others.for_each(|row| *row.0 = f64::NEG_INFINITY);
            }
        }
        if edges.len() == before {
            return Ok(logs);
        }
    }
}

/// Whether `index`, a combination of the columns, is negative in every usable row. No weights then
/// give it the mean of zero that it has in the target.
fn separates(index: &Array1<f64>, logs: &Array1<f64>) -> bool {
    index.iter().zip(logs).all(|(&index, log)| index < 0.0 || !log.is_finite())
}

/// The fewest of θ's largest parts that still separate the rows from the target.
fn separating(z: ArrayView2<'_, f64>, theta: &Array1<f64>, logs: &Array1<f64>) -> Vec<usize> {
    let mut columns: Vec<_> = (0..z.ncols()).collect();
    columns.sort_by(|&a, &b| theta[b].abs().total_cmp(&theta[a].abs()));
    let mut index = Array1::zeros(z.nrows());
    let enough = columns.iter().position(|&j| {
        index.scaled_add(theta[j], &z.column(j));
        separates(&index, logs)
    });
    columns.truncate(enough.map_or(z.ncols(), |last| last + 1));
    columns.sort_unstable();
    columns
}

/// The dual at one θ.
struct Point {
    /// `z θ`.
    index: Array1<f64>,
    weights: Array1<f64>,
    /// `log Σ base * exp(z θ)`, which the solution minimises.
    objective: f64,
}

impl Point {
    fn at(index: Array1<f64>, logs: &Array1<f64>) -> Self {
        let mut weights = &index + logs;
        let top = range(weights.iter().copied()).1;
        weights.mapv_inplace(|log| (log - top).exp());
        let total = weights.sum();
        Self { index, weights: weights / total, objective: top + total.ln() }
    }

    /// Halves a Newton step until the objective falls as it should, up to rounding.
    fn descend(
        &self,
        step: &Array1<f64>,
        decrement: f64,
        logs: &Array1<f64>,
    ) -> Option<(f64, Self)> {
        let rounding = 1e-12 * (1.0 + self.objective.abs());
        (0..60).map(|halvings| 0.5_f64.powi(halvings)).find_map(|length| {
            let next = Self::at(step * length + &self.index, logs);
            let wanted = self.objective - 0.25 * length * decrement + rounding;
            (next.objective <= wanted).then_some((length, next))
        })
    }
}
