//! The numbers that a formula is evaluated on.

use ndarray::Axis;

use super::{Distribution, Observations, ProbabilityTable, TOLERANCE};
use crate::formula::expression::{Origin, ascending};
use crate::graph::Var;
use crate::names::{list, quoted};
use crate::{Dataset, Error, Formula, Result};

/// The numbers behind each [`Dataset`] of a formula, and the tables of its policies.
#[derive(Clone, Debug)]
pub struct Inputs<T> {
    data: Vec<(Dataset, T)>,
    policies: Vec<(String, ProbabilityTable)>,
    chosen: Vec<(String, Vec<String>)>,
}

/// Exact distributions, for [`Formula::evaluate`].
pub type Tables = Inputs<Distribution>;

/// Independent samples, for [`Formula::estimate`] and [`Formula::estimate_mean`].
pub type Samples = Inputs<Observations>;

impl<T> Default for Inputs<T> {
    fn default() -> Self {
        Self { data: Vec::new(), policies: Vec::new(), chosen: Vec::new() }
    }
}

impl<T> Inputs<T> {
    /// Starts with nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Supplies the source's observational data.
    pub fn source(self, data: impl Into<T>) -> Self {
        self.dataset(&Dataset::source(), data)
    }

    /// Supplies the target's observational data.
    pub fn target(self, data: impl Into<T>) -> Self {
        self.dataset(&Dataset::target(), data)
    }

    /// Supplies any dataset, such as an experiment or a named source.
    pub fn dataset(mut self, dataset: &Dataset, data: impl Into<T>) -> Self {
        self.data.retain(|(own, _)| own != dataset);
        self.data.push((dataset.clone(), data.into()));
        self
    }

    /// Supplies the policy for `variable`: its distribution given the policy's inputs.
    pub fn policy(mut self, variable: &str, table: ProbabilityTable) -> Self {
        self.policies.push((variable.to_owned(), table));
        self
    }

    /// Asks only about these values of a variable that the query sets or conditions on. By default
    /// the answer covers all its levels, and fails if the data are silent about one.
    pub fn at(mut self, variable: &str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.chosen.push((
            variable.to_owned(),
            values.into_iter().map(|value| value.to_string()).collect(),
        ));
        self
    }

    /// The data of every dataset, whether a formula reads it or not.
    pub(super) fn all(&self) -> impl Iterator<Item = &T> {
        self.data.iter().map(|(_, data)| data)
    }

    /// Matches these inputs to what `formula` reads.
    pub(super) fn matched<'a>(&'a self, formula: &'a Formula) -> Result<Matched<'a, T>> {
        let mut matched = Matched { data: Vec::new(), policies: Vec::new(), chosen: Vec::new() };
        let mut taken = vec![false; self.data.len()];
        for (index, vars) in formula.used_datasets() {
            let dataset = &formula.datasets[index];
            let find = |wanted: &Dataset| self.data.iter().position(|(own, _)| own == wanted);
            // Two datasets must not share one sample, which would be resampled as if it were two.
            let found =
                find(dataset).or_else(|| find(&Dataset { measured: None, ..dataset.clone() }));
            let Some(found) = found.filter(|&found| !std::mem::replace(&mut taken[found], true))
            else {
                let vars = list(formula.names.borrowed(vars));
                return Err(Error::Design(format!(
                    "the formula needs {dataset}, with {vars}; supply it"
                )));
            };
            matched.data.push(Supplied { index, dataset, vars, data: &self.data[found].1 });
        }
        for (id, term) in formula.terms().filter(|(_, term)| term.origin == Origin::Policy) {
            let name = formula.names.name(term.head);
            let fault = |problem: String| {
                Error::Design(format!("the policy for {} {problem}", quoted(name)))
            };
            let (_, table) = self
                .policies
                .iter()
                .rfind(|(own, _)| own == name)
                .ok_or_else(|| fault("needs a table".into()))?;
            let vars = formula.expressions.free(id);
            if !formula.names.find_all(table.variables()).is_ok_and(|own| ascending(own) == vars) {
                let wanted = list(formula.names.borrowed(vars.iter().copied()));
                return Err(fault(format!(
                    "needs a table over {wanted}, not {}",
                    list(table.variables())
                )));
            }
            let totals = table.values.sum_axis(Axis(table.axis(name)?));
            if let Some(total) = totals.iter().find(|total| (*total - 1.0).abs() > TOLERANCE) {
                return Err(fault(format!(
                    "must sum to 1 for each value of its inputs, not to {total}"
                )));
            }
            matched.policies.push((term.head, table));
        }
        for (name, _) in &self.policies {
            if !formula.question.policies.iter().any(|(v, _)| formula.names.name(*v) == name) {
                return Err(Error::setting(
                    "policy",
                    format!("the query has no policy for {}", quoted(name)),
                ));
            }
        }
        for (name, values) in &self.chosen {
            let v = formula.names.find(name)?;
            if values.is_empty() || !formula.question.conditions().any(|condition| condition == v) {
                let problem = format!(
                    "{} needs at least one value, and must be set or given in the query",
                    quoted(name)
                );
                return Err(Error::setting("at", problem));
            }
            matched.chosen.push((v, values));
        }
        Ok(matched)
    }
}

/// The inputs that one formula reads, checked.
pub(super) struct Matched<'a, T> {
    pub data: Vec<Supplied<'a, T>>,
    pub policies: Vec<(Var, &'a ProbabilityTable)>,
    chosen: Vec<(Var, &'a Vec<String>)>,
}

pub(super) struct Supplied<'a, T> {
    /// The dataset's position in the formula's list.
    pub index: usize,
    pub dataset: &'a Dataset,
    /// The variables that the formula needs from it, in increasing order.
    pub vars: Vec<Var>,
    pub data: &'a T,
}

impl<'a, T> Matched<'a, T> {
    pub fn chosen(&self, v: Var) -> Option<&'a Vec<String>> {
        self.chosen.iter().rfind(|(own, _)| *own == v).map(|(_, values)| *values)
    }

    /// The position in `data` of the formula's dataset `index`.
    pub fn position(&self, index: usize) -> usize {
        self.data
            .iter()
            .position(|supplied| supplied.index == index)
            .expect("the dataset is in use")
    }

    pub fn policy(&self, v: Var) -> &'a ProbabilityTable {
        self.policies.iter().find(|(own, _)| *own == v).expect("the policy is in use").1
    }
}
