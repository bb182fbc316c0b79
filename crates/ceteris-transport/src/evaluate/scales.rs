//! Puts the columns of several samples on common scales, for regression.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ceteris_core::{Column, Covariates, Kind, Schema};

use super::counts::distinct;
use super::function::{Frame, Function};
use super::grid::empty_cell;
use super::inputs::Matched;
use super::table::position;
use super::{Observations, ProbabilityTable};
use crate::formula::expression::Term;
use crate::graph::Var;
use crate::{Error, Formula, Result};

/// A numeric variable with more distinct values than this is treated as continuous.
const FEW_VALUES: usize = 10;

pub(super) struct Scales<'a> {
    formula: &'a Formula,
    /// The sorted labels of each categorical variable. Its values are positions among them.
    categories: HashMap<Var, Vec<String>>,
    /// The values of each discrete variable.
    levels: HashMap<Var, Vec<f64>>,
    samples: Vec<BTreeMap<Var, Vec<f64>>>,
}

impl<'a> Scales<'a> {
    pub fn new(formula: &'a Formula, inputs: &Matched<'_, Observations>) -> Result<Self> {
        let names = &formula.names;
        let (mut labels, mut numeric) = (HashMap::<Var, BTreeSet<String>>::new(), BTreeSet::new());
        let mut samples = Vec::new();
        for supplied in &inputs.data {
            let columns: Vec<_> =
                supplied.vars.iter().copied().zip(supplied.columns(names)?).collect();
            for (v, column) in &columns {
                match column.kind {
                    Kind::Numeric => _ = numeric.insert(*v),
                    Kind::Categorical(own) => {
                        labels.entry(*v).or_default().extend(own.iter().cloned())
                    }
                }
            }
            samples.push(columns);
        }
        if let Some(&v) = numeric.iter().find(|v| labels.contains_key(v)) {
            return Err(Error::column(
                names.name(v),
                "holds numbers in one sample and categories in another",
            ));
        }
        let mut policy_axes = Vec::new();
        for (name, levels) in inputs.policies.iter().flat_map(|(_, table)| &table.axes) {
            let v = names.find(name)?;
            if !numeric.contains(&v) {
                labels.entry(v).or_default().extend(levels.iter().cloned());
            }
            policy_axes.push((v, levels));
        }

        let categories =
            labels.into_iter().map(|(v, labels)| (v, labels.into_iter().collect())).collect();
        let mut scales = Self { formula, categories, levels: HashMap::new(), samples: Vec::new() };
        for columns in samples {
            let mut sample = BTreeMap::new();
            for (v, mut column) in columns {
                if let Kind::Categorical(own) = column.kind {
                    let codes = scales.values(v, own)?;
                    column.values.iter_mut().for_each(|value| *value = codes[*value as usize]);
                }
                scales.add_levels(v, &column.values);
                sample.insert(v, column.values);
            }
            scales.samples.push(sample);
        }
        scales.levels.retain(|v, levels| !numeric.contains(v) || levels.len() <= FEW_VALUES);
        for (v, levels) in policy_axes {
            if numeric.contains(&v) && !scales.levels.contains_key(&v) {
                let problem = format!(
                    "has more than {FEW_VALUES} values, so a policy's table cannot use it; make it categorical"
                );
                return Err(Error::column(names.name(v), problem));
            }
            scales.add_levels(v, &scales.values(v, levels)?);
        }
        Ok(scales)
    }

    fn add_levels(&mut self, v: Var, values: &[f64]) {
        let levels = self.levels.entry(v).or_default();
        *levels = distinct(levels.iter().chain(values).copied());
    }

    pub fn frames(&self) -> Vec<Frame> {
        let frame = |sample: &BTreeMap<Var, Vec<f64>>| Frame {
            rows: sample.values().next().map_or(0, Vec::len),
            columns: sample.iter().map(|(&v, values)| (v, values.as_slice().into())).collect(),
        };
        self.samples.iter().map(frame).collect()
    }

    pub fn levels(&self, v: Var) -> Option<&[f64]> {
        self.levels.get(&v).map(Vec::as_slice)
    }

    /// Whether `v` is discrete, and set or given in the query.
    pub fn stratifies(&self, v: Var) -> bool {
        let question = &self.formula.question;
        let by_policy = question.policies.iter().map(|(v, _)| *v);
        self.levels.contains_key(&v) && question.conditions().chain(by_policy).any(|own| own == v)
    }

    pub fn require_numeric(&self, v: Var) -> Result<()> {
        if self.categories.contains_key(&v) {
            return Err(Error::column(
                self.formula.names.name(v),
                "holds categories, which have no mean; code it as numbers",
            ));
        }
        Ok(())
    }

    fn values(&self, v: Var, labels: &[String]) -> Result<Vec<f64>> {
        let name = self.formula.names.name(v);
        let value = |label: &String| match self.categories.get(&v) {
            Some(known) => {
                Ok(known.binary_search(label).or_else(|_| position(name, known, label))? as f64)
            }
            None => match label.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number + 0.0),
                _ => Err(Error::column(name, format!("holds numbers, and `{label}` is not one"))),
            },
        };
        labels.iter().map(value).collect()
    }

    fn label(&self, v: Var, value: f64) -> String {
        self.categories
            .get(&v)
            .map_or_else(|| value.to_string(), |labels| labels[value as usize].clone())
    }

    /// Names and labels, for a message.
    pub fn cell(&self, values: impl IntoIterator<Item = (Var, f64)>) -> Vec<(&str, String)> {
        values
            .into_iter()
            .map(|(v, value)| (self.formula.names.name(v), self.label(v, value)))
            .collect()
    }

    /// The labels and values of `v` at which the answer is wanted.
    pub fn settings(&self, v: Var, chosen: Option<&Vec<String>>) -> Result<Vec<(String, f64)>> {
        let is_used = self.levels.contains_key(&v)
            || self.samples.iter().any(|sample| sample.contains_key(&v));
        match (chosen, self.levels(v)) {
            (Some(chosen), _) if is_used => {
                Ok(chosen.iter().cloned().zip(self.values(v, chosen)?).collect())
            }
            (Some(chosen), _) => Ok(chosen.iter().map(|label| (label.clone(), 0.0)).collect()),
            (None, Some(levels)) => {
                Ok(levels.iter().map(|&level| (self.label(v, level), level)).collect())
            }
            (None, None) if is_used => Err(Error::column(
                self.formula.names.name(v),
                "is continuous; choose its values with `at`",
            )),
            (None, None) => Ok(vec![("any".to_owned(), 0.0)]),
        }
    }

    pub fn covariates(&self, frame: &Frame, vars: &[Var]) -> Result<Covariates> {
        let column = |v: &Var| {
            let (name, values) = (self.formula.names.name(*v), frame.columns[v].iter().copied());
            match self.categories.get(v) {
                Some(labels) => {
                    Column::categorical(name, values.map(|code| Some(&labels[code as usize])))
                }
                None => Column::numeric(name, values),
            }
        };
        if vars.is_empty() {
            Ok(Covariates::none(frame.rows))
        } else {
            Covariates::new(vars.iter().map(column))
        }
    }

    /// A category of one of `vars` that is in `frame` and not in a model's `schema`.
    pub fn unseen(&self, frame: &Frame, vars: &[Var], schema: &Schema) -> Option<(Var, f64)> {
        vars.iter().zip(schema.fields()).find_map(|(&v, field)| {
            let (Kind::Categorical(seen), Some(labels)) = (&field.kind, self.categories.get(&v))
            else {
                return None;
            };
            let unseen = frame.columns[&v]
                .iter()
                .find(|&&code| seen.binary_search(&labels[code as usize]).is_err());
            unseen.map(|&code| (v, code))
        })
    }

    /// A policy's table as a function of its head and its inputs.
    pub fn policy<'f>(&'f self, term: &Term, table: &'f ProbabilityTable) -> Result<Function<'f>> {
        let vars = self.formula.names.find_all(table.variables())?;
        let axes =
            vars.iter().zip(&table.axes).map(|(&v, (_, levels))| Ok((v, self.values(v, levels)?)));
        let axes: Vec<(Var, Vec<f64>)> = axes.collect::<Result<_>>()?;
        let (origin, head) = (term.origin, term.head);
        Ok(Function::new(vars, 0, move |frame| {
            let chance = |row: usize| {
                let mut cell = Vec::new();
                for (v, levels) in &axes {
                    let value = frame.columns[v][row];
                    match levels.iter().position(|&level| level == value) {
                        Some(level) => cell.push(level),
                        None if *v == head => return Ok(0.0),
                        None => {
                            return Err(empty_cell(
                                self.formula,
                                origin,
                                head,
                                self.cell([(*v, value)]),
                            ));
                        }
                    }
                }
                Ok(table.values[cell.as_slice()])
            };
            (0..frame.rows).map(chance).collect()
        }))
    }
}
