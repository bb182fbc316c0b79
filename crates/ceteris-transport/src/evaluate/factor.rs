//! Dense functions of discrete variables, and variable elimination over them.
//!
//! A cell may be *undefined*: a conditional probability whose condition never occurs. It is stored as
//! a negative number that says which cell it came from. It spreads like NaN, except that a zero
//! weight absorbs it, so it reaches the answer exactly when it matters.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use ndarray::{ArrayD, ArrayViewD, Axis, IxDyn, Zip};

use crate::formula::expression::{Id, ascending};
use crate::graph::Var;
use crate::{Error, Result};

const MAX_CELLS: usize = 1 << 25;

/// The number of cells in a table of this shape, if that is not too many.
pub(super) fn within_cell_limit(shape: impl IntoIterator<Item = usize>) -> Result<usize> {
    match shape.into_iter().fold(1, usize::saturating_mul) {
        cells if cells <= MAX_CELLS => Ok(cells),
        _ => Err(Error::Design(format!(
            "this needs a table of more than {MAX_CELLS} cells; pool levels, or use `estimate_mean`"
        ))),
    }
}

/// The node and the flat position of the cell that made `value` undefined, if it is.
pub(super) fn undefined_at(value: f64) -> Option<(Id, usize)> {
    let code = (-value - 1.0) as u64;
    (value < 0.0).then_some(((code / MAX_CELLS as u64) as Id, (code % MAX_CELLS as u64) as usize))
}

/// Whichever is undefined. If both are, the earlier node is the likelier cause: policies come first.
fn undefined(a: f64, b: f64) -> Option<f64> {
    [a.max(b), a.min(b)].into_iter().find(|&value| value < 0.0)
}

fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { undefined(a, b).unwrap_or(a * b) }
}

fn plus(a: f64, b: f64) -> f64 {
    undefined(a, b).unwrap_or(a + b)
}

#[derive(Clone, Debug)]
pub(super) struct Factor {
    /// The variable on each axis, in increasing order.
    pub vars: Vec<Var>,
    pub cells: ArrayD<f64>,
}

impl Factor {
    fn one() -> Self {
        Self { vars: Vec::new(), cells: ArrayD::ones(IxDyn(&[])) }
    }

    /// The cells, with an axis of length one for each further member of `vars`.
    pub fn aligned(&self, vars: &[Var]) -> ArrayViewD<'_, f64> {
        let missing = vars.iter().enumerate().filter(|(_, v)| !self.vars.contains(v));
        missing.fold(self.cells.view(), |view, (axis, _)| view.insert_axis(Axis(axis)))
    }

    fn combine(&self, other: &Self, operation: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let vars = ascending(self.vars.iter().chain(&other.vars).copied());
        let (a, b) = (self.aligned(&vars), other.aligned(&vars));
        let shape: Vec<usize> = a.shape().iter().zip(b.shape()).map(|(a, b)| *a.max(b)).collect();
        within_cell_limit(shape.iter().copied())?;
        let mut cells = ArrayD::zeros(shape);
        Zip::from(&mut cells)
            .and_broadcast(a)
            .and_broadcast(b)
            .for_each(|cell, &a, &b| *cell = operation(a, b));
        Ok(Self { vars, cells })
    }

    pub fn product<'a>(factors: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut factors = factors.into_iter();
        let first = factors.next().map_or_else(Self::one, Self::clone);
        factors.try_fold(first, |product, factor| product.combine(factor, times))
    }

    /// Divides by `denominator`. Where that is zero, the result is undefined and blames `node`.
    pub fn over(&self, denominator: &Self, node: Id) -> Result<Self> {
        let mut denominator = denominator.clone();
        for (position, cell) in
            denominator.cells.iter_mut().enumerate().filter(|(_, cell)| **cell == 0.0)
        {
            *cell = -1.0 - node as f64 * MAX_CELLS as f64 - position as f64;
        }
        self.combine(&denominator, |a, b| undefined(a, b).unwrap_or(a / b))
    }

    fn fold(&self, v: Var, start: f64, operation: impl Fn(f64, f64) -> f64) -> Self {
        let axis = self.vars.binary_search(&v).expect("the variable is an axis");
        let vars = self.vars.iter().copied().filter(|&other| other != v).collect();
        Self {
            vars,
            cells: self.cells.fold_axis(Axis(axis), start, |&total, &cell| operation(total, cell)),
        }
    }

    pub fn sum(&self, v: Var) -> Self {
        self.fold(v, 0.0, plus)
    }

    /// The weighted mean over `v` of the cells that are defined.
    pub fn average(&self, v: Var, weights: &Self) -> Result<Self> {
        let weight = self.combine(weights, |cell, weight| if cell < 0.0 { 0.0 } else { weight })?;
        let total = self.combine(&weight, times)?.sum(v);
        let mean = total.combine(&weight.sum(v), |total, weight| total / weight)?;
        mean.combine(
            &self.fold(v, 0.0, f64::min),
            |mean, undefined| if mean.is_nan() { undefined } else { mean },
        )
    }

    /// The product of `factors` with `over` summed out, one variable at a time, smallest table first.
    pub fn eliminate(factors: Vec<Self>, over: &[Var]) -> Result<Self> {
        let mut users: HashMap<Var, BTreeSet<usize>> =
            over.iter().map(|&v| (v, BTreeSet::new())).collect();
        let mut slots: Vec<Option<Self>> = Vec::new();
        let mut queue = BinaryHeap::new();
        let size = |slots: &[Option<Self>], users: &BTreeSet<usize>| {
            let factors = users.iter().filter_map(|&slot| slots[slot].as_ref());
            let axes: BTreeSet<_> =
                factors.flat_map(|factor| factor.vars.iter().zip(factor.cells.shape())).collect();
            axes.into_iter().fold(1, |size: usize, (_, &length)| size.saturating_mul(length))
        };
        let mut incoming = factors;
        loop {
            let touched = ascending(incoming.iter().flat_map(|factor| &factor.vars).copied());
            for factor in incoming.drain(..) {
                for v in &factor.vars {
                    users.entry(*v).and_modify(|users| _ = users.insert(slots.len()));
                }
                slots.push(Some(factor));
            }
            queue.extend(
                touched
                    .into_iter()
                    .filter_map(|v| Some(Reverse((size(&slots, users.get(&v)?), v)))),
            );
            let is_current = |&Reverse((queued, v)): &_| {
                users.get(&v).is_some_and(|users| size(&slots, users) == queued)
            };
            let Some(Reverse((_, v))) = std::iter::from_fn(|| queue.pop()).find(is_current) else {
                return Self::product(slots.iter().flatten());
            };
            let taken: Vec<Self> = users
                .remove(&v)
                .into_iter()
                .flatten()
                .filter_map(|slot| slots[slot].take())
                .collect();
            incoming.push(Self::product(&taken)?.sum(v));
        }
    }
}
