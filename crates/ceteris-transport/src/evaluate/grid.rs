//! Evaluates a formula over the levels of discrete variables, wherever its marginals come from.

use std::collections::HashMap;

use indexmap::IndexSet;
use ndarray::{ArrayD, Axis, Dimension};

use super::ProbabilityTable;
use super::factor::{Factor, undefined_at, within_cell_limit};
use super::inputs::Matched;
use super::table::position;
use crate::formula::expression::{Id, Node, Origin, ascending};
use crate::graph::Var;
use crate::names::{Names, quoted};
use crate::{Error, Formula, Result};

/// Every level that any input gives each variable.
pub(super) struct Levels {
    /// The diagram's variables, then any others that tables mention.
    pub names: Names,
    levels: HashMap<Var, IndexSet<String>>,
}

impl Levels {
    pub fn new(formula: &Formula) -> Self {
        Self { names: Names::clone(&formula.names), levels: HashMap::new() }
    }

    /// The position of `level` among those of `v`, to which it is added if new.
    pub fn code(&mut self, v: Var, level: &str) -> usize {
        self.levels.entry(v).or_default().insert_full(level.to_owned()).0
    }

    pub fn has(&self, v: Var) -> bool {
        self.levels.contains_key(&v)
    }

    pub fn add_table(&mut self, table: &ProbabilityTable) {
        for (name, levels) in &table.axes {
            let v = self.names.add(name);
            levels.iter().for_each(|level| _ = self.code(v, level));
        }
    }

    pub fn shape(&self, vars: &[Var]) -> Result<Vec<usize>> {
        let shape: Vec<usize> = vars.iter().map(|v| self.levels[v].len()).collect();
        within_cell_limit(shape.iter().copied())?;
        Ok(shape)
    }

    /// A table that has been added, with zeros at the levels it lacks.
    pub fn factor(&self, table: &ProbabilityTable) -> Result<Factor> {
        let own = self.names.find_all(table.variables())?;
        let vars = ascending(own.iter().copied());
        let mut cells = ArrayD::zeros(self.shape(&vars)?);
        let mut view = cells.view_mut().permuted_axes(
            own.iter().map(|v| vars.partition_point(|other| other < v)).collect::<Vec<_>>(),
        );
        let codes = |(v, (_, levels)): (&Var, &(String, Vec<String>))| -> Vec<usize> {
            levels.iter().filter_map(|level| self.levels[v].get_index_of(level)).collect()
        };
        let codes: Vec<Vec<usize>> = own.iter().zip(&table.axes).map(codes).collect();
        for (mut cell, &value) in table.values.indexed_iter() {
            cell.slice_mut()
                .iter_mut()
                .zip(&codes)
                .for_each(|(level, codes)| *level = codes[*level]);
            view[cell] = value;
        }
        Ok(Factor { vars, cells })
    }
}

/// A formula with the levels of its variables, ready to be evaluated many times.
pub(super) struct Grid<'a> {
    formula: &'a Formula,
    pub levels: Levels,
    policies: HashMap<Var, Factor>,
    /// Each axis of the answer, and the positions of the levels that are wanted on it.
    answer: Vec<(Var, Vec<usize>)>,
}

impl<'a> Grid<'a> {
    pub fn new<T>(
        formula: &'a Formula,
        inputs: &Matched<'_, T>,
        mut levels: Levels,
    ) -> Result<Self> {
        inputs.policies.iter().for_each(|(_, table)| levels.add_table(table));
        let mut answer = Vec::new();
        for v in formula.question.axes() {
            let name = formula.names.name(v);
            let chosen = inputs.chosen(v);
            if !levels.has(v) {
                // The answer is the same at every value of a variable that no input mentions.
                let any = vec!["any".to_owned()];
                chosen.unwrap_or(&any).iter().for_each(|level| _ = levels.code(v, level));
            }
            let known = &levels.levels[&v];
            answer.push((
                v,
                match chosen {
                    Some(chosen) => chosen
                        .iter()
                        .map(|level| position(name, known, level))
                        .collect::<Result<_>>()?,
                    None => (0..known.len()).collect(),
                },
            ));
        }
        let policies = inputs.policies.iter().map(|&(v, table)| Ok((v, levels.factor(table)?)));
        Ok(Self { formula, policies: policies.collect::<Result<_>>()?, levels, answer })
    }

    /// The answer, given each dataset's `marginal` over any variables, up to a constant.
    pub fn evaluate(
        &self,
        marginal: impl Fn(usize, &[Var]) -> Result<Factor>,
    ) -> Result<ArrayD<f64>> {
        let (formula, expressions) = (self.formula, &self.formula.expressions);
        let mut values: HashMap<Id, Factor> = HashMap::new();
        for &id in &formula.nodes {
            let value = match expressions.node(id) {
                Node::Term(term) => {
                    let joint = match term.origin {
                        Origin::Dataset(index) => marginal(index, expressions.free(id))?,
                        Origin::Policy => self.policies[&term.head].clone(),
                    };
                    joint.over(&joint.sum(term.head), id)?
                }
                Node::Sum { over, body } => {
                    Factor::eliminate(body.iter().map(|id| values[id].clone()).collect(), over)?
                }
                Node::Quotient { numerator, denominator } => {
                    let product = |ids: &[Id]| Factor::product(ids.iter().map(|id| &values[id]));
                    product(numerator)?.over(&product(denominator)?, id)?
                }
            };
            values.insert(id, value);
        }

        let mut result = values.remove(&formula.root()).expect("the root comes last");
        for v in formula.idle() {
            // Any value would do. Weighting them by frequency makes the best use of a sample.
            let index = formula.terms().find_map(|(id, term)| match term.origin {
                Origin::Dataset(index) if expressions.mentions(id, v) => Some(index),
                _ => None,
            });
            result = result.average(v, &marginal(index.expect("a dataset mentions it"), &[v])?)?;
        }
        let answer = self.arrange(&result)?;
        match answer.iter().find_map(|&value| undefined_at(value)) {
            Some((id, position)) => Err(self.empty_cell(id, position)?),
            None => Ok(answer),
        }
    }

    fn arrange(&self, result: &Factor) -> Result<ArrayD<f64>> {
        within_cell_limit(self.answer.iter().map(|(_, wanted)| wanted.len()))?;
        let vars = ascending(self.formula.question.axes());
        let order: Vec<usize> =
            self.answer.iter().map(|(v, _)| vars.partition_point(|other| other < v)).collect();
        let mut cells = result.aligned(&vars).permuted_axes(order).to_owned();
        for (axis, (v, wanted)) in self.answer.iter().enumerate() {
            let varies = result.vars.contains(v);
            let wanted: Vec<usize> =
                wanted.iter().map(|&level| if varies { level } else { 0 }).collect();
            cells = cells.select(Axis(axis), &wanted);
        }
        Ok(cells)
    }

    /// The answer's variables and levels.
    pub fn axes(&self) -> Vec<(String, Vec<String>)> {
        let axis = |(v, wanted): &(Var, Vec<usize>)| {
            let levels = wanted.iter().map(|&level| self.levels.levels[v][level].clone());
            (self.levels.names.name(*v).to_owned(), levels.collect())
        };
        self.answer.iter().map(axis).collect()
    }

    fn empty_cell(&self, id: Id, mut position: usize) -> Result<Error> {
        let (formula, expressions) = (self.formula, &self.formula.expressions);
        let node = expressions.node(id);
        let vars = match node {
            Node::Term(term) => term.given.clone(),
            Node::Quotient { denominator, .. } => expressions.free_in(denominator.iter().copied()),
            Node::Sum { .. } => Vec::new(),
        };
        let mut cell = Vec::new();
        for (v, length) in vars.iter().zip(self.levels.shape(&vars)?).rev() {
            cell.push((formula.names.name(*v), self.levels.levels[v][position % length].as_str()));
            position /= length;
        }
        let cell = cell.into_iter().rev();
        Ok(match node {
            Node::Term(term) => empty_cell(formula, term.origin, term.head, cell),
            _ => Error::Overlap(format!(
                "the formula conditions on {}, to which the data give probability zero; \
                 pool levels, or ask about others with `at`",
                describe(cell)
            )),
        })
    }
}

/// `X = a, Z = b`.
pub(super) fn describe<'a>(cell: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    cell.into_iter()
        .map(|(name, level)| format!("{name} = {}", level.as_ref()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The error for a `cell` in which the distribution of `head` is needed and not known.
pub(super) fn empty_cell<'a>(
    formula: &Formula,
    origin: Origin,
    head: Var,
    cell: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>,
) -> Error {
    let (head, cell) = (quoted(formula.names.name(head)), describe(cell));
    Error::Overlap(match origin {
        Origin::Policy => format!("the policy for {head} does not cover {cell}"),
        Origin::Dataset(index) => format!(
            "the cell {cell} is empty in {}, and the formula needs {head} there; \
             pool levels, gather more data, or narrow the question with `at`",
            formula.datasets[index]
        ),
    })
}
