//! Functions of variables that are evaluated on many rows at once, and how they combine.

use std::collections::BTreeMap;
use std::rc::Rc;

use ceteris_core::{Seed, gather};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use crate::formula::expression::ascending;
use crate::graph::Var;
use crate::{Error, Result};

/// How many random rows a Monte Carlo average pairs with each row that it is evaluated on.
const DRAWS: usize = 16;

/// Rows of values: numbers, or positions among a variable's categories.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub rows: usize,
    pub columns: BTreeMap<Var, Rc<[f64]>>,
}

impl Frame {
    pub fn subset(&self, rows: &[usize]) -> Self {
        let columns = self.columns.iter().map(|(&v, values)| (v, gather(values, rows).into()));
        Self { rows: rows.len(), columns: columns.collect() }
    }

    /// These rows, with each of `values` the same in all of them.
    pub fn with(&self, values: impl IntoIterator<Item = (Var, f64)>) -> Self {
        let mut frame = self.clone();
        frame
            .columns
            .extend(values.into_iter().map(|(v, value)| (v, vec![value; self.rows].into())));
        frame
    }

    pub fn key(&self, vars: &[Var], row: usize) -> Vec<u64> {
        vars.iter().map(|v| self.columns[v][row].to_bits()).collect()
    }
}

type Body<'a> = dyn Fn(&Frame) -> Result<Vec<f64>> + 'a;

#[derive(Clone)]
pub(super) struct Function<'a> {
    /// In increasing order.
    pub inputs: Vec<Var>,
    /// How many fitted models one row passes through.
    pub cost: usize,
    body: Rc<Body<'a>>,
}

impl<'a> Function<'a> {
    pub fn new(
        inputs: impl IntoIterator<Item = Var>,
        cost: usize,
        body: impl Fn(&Frame) -> Result<Vec<f64>> + 'a,
    ) -> Self {
        Self { inputs: ascending(inputs), cost, body: Rc::new(body) }
    }

    pub fn call(&self, frame: &Frame) -> Result<Vec<f64>> {
        (self.body)(frame)
    }

    /// The value of a function that has no inputs.
    pub fn value(&self) -> Result<f64> {
        Ok(self.call(&Frame { rows: 1, ..Frame::default() })?[0])
    }

    /// The function with some of its inputs held at `values`.
    pub fn at(self, values: Vec<(Var, f64)>) -> Self {
        let inputs =
            self.inputs.clone().into_iter().filter(|v| values.iter().all(|(held, _)| held != v));
        Self::new(inputs.collect::<Vec<_>>(), self.cost, move |frame| {
            self.call(&frame.with(values.iter().copied()))
        })
    }

    /// Later factors are not asked about rows that an earlier one makes zero.
    pub fn product(factors: Vec<Self>) -> Self {
        Self::joining(factors, |factors, frame| {
            let mut product = vec![1.0; frame.rows];
            for factor in factors {
                let rows: Vec<usize> = (0..frame.rows).filter(|&row| product[row] != 0.0).collect();
                let values = factor.call(&frame.subset(&rows))?;
                rows.into_iter().zip(values).for_each(|(row, value)| product[row] *= value);
            }
            Ok(product)
        })
    }

    pub fn sum(terms: Vec<Self>) -> Self {
        Self::joining(terms, |terms, frame| {
            terms.iter().try_fold(vec![0.0; frame.rows], |total, term| {
                Ok(add(total, term.call(frame)?, 1.0))
            })
        })
    }

    pub fn over(self, denominator: Self) -> Self {
        Self::joining(vec![self, denominator], |parts, frame| {
            Ok(parts[0]
                .call(frame)?
                .into_iter()
                .zip(parts[1].call(frame)?)
                .map(|(a, b)| a / b)
                .collect())
        })
    }

    fn joining(parts: Vec<Self>, body: fn(&[Self], &Frame) -> Result<Vec<f64>>) -> Self {
        let inputs: Vec<Var> = parts.iter().flat_map(|part| &part.inputs).copied().collect();
        let cost = parts.iter().fold(0, |cost: usize, part| cost.saturating_add(part.cost));
        Self::new(inputs, cost, move |frame| body(&parts, frame))
    }

    /// The Monte Carlo average over values of the variables in `pool`, drawn with these `weights`.
    pub fn averaged(self, pool: Frame, weights: &[f64], seed: Seed) -> Result<Self> {
        let lottery = WeightedIndex::new(weights).map_err(Error::other)?;
        let inputs: Vec<Var> =
            self.inputs.iter().copied().filter(|v| !pool.columns.contains_key(v)).collect();
        Ok(Self::new(inputs, self.cost.saturating_mul(DRAWS), move |frame| {
            let mut generator = seed.generator();
            (0..DRAWS).try_fold(vec![0.0; frame.rows], |total, _| {
                let drawn: Vec<usize> =
                    (&lottery).sample_iter(&mut generator).take(frame.rows).collect();
                let mut paired = frame.clone();
                paired.columns.extend(pool.subset(&drawn).columns);
                Ok(add(total, self.call(&paired)?, 1.0 / DRAWS as f64))
            })
        }))
    }
}

fn add(total: Vec<f64>, values: Vec<f64>, weight: f64) -> Vec<f64> {
    total.into_iter().zip(values).map(|(total, value)| total + weight * value).collect()
}
