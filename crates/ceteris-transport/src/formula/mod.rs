//! The answer to an identifiable query.

mod derive;
pub(crate) mod expression;
mod print;
mod simplify;

use std::fmt;
use std::sync::Arc;

use expression::{Expressions, Id, Origin, Term, ascending};
use print::Notation;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::dataset::Evidence;
use crate::decide::Piece;
use crate::graph::{Graph, Var};
use crate::names::Names;
use crate::query::Question;
use crate::{Dataset, Query, Result};

/// A query written in terms of the available distributions.
///
/// It prints as text or [LaTeX](Self::to_latex), and gives numbers by [`evaluate`](Self::evaluate),
/// [`estimate`](Self::estimate) or [`estimate_mean`](Self::estimate_mean).
///
/// In print, `P` is the source, `P*` the target, `P[name]` a named source and `σ` a policy. A sum
/// reaches to the end of its bracket, and a primed variable is a summed copy of the plain one.
#[derive(Clone, Debug)]
pub struct Formula {
    pub(crate) names: Arc<Names>,
    pub(crate) query: Query,
    pub(crate) question: Question,
    pub(crate) datasets: Vec<Dataset>,
    /// The graph of each dataset in use.
    pub(crate) graphs: Vec<Option<Arc<Graph>>>,
    pub(crate) expressions: Arc<Expressions>,
    /// The nodes in use, children first, ending with the root.
    pub(crate) nodes: Vec<Id>,
}

impl Formula {
    pub(crate) fn new(
        names: &Arc<Names>,
        query: Query,
        question: Question,
        evidence: &[Evidence],
        pieces: &[Piece],
    ) -> Result<Self> {
        let (algebra, root) = derive::derive(&question, evidence, pieces)?;
        Ok(Self {
            names: Arc::clone(names),
            query,
            question,
            datasets: evidence.iter().map(|evidence| evidence.dataset.clone()).collect(),
            graphs: algebra.graphs,
            nodes: algebra.expressions.below(root),
            expressions: Arc::new(algebra.expressions),
        })
    }

    /// The formula for LaTeX's math mode. It needs no package unless it is long enough to name its
    /// parts, when it uses `aligned` from amsmath.
    pub fn to_latex(&self) -> String {
        print::print(self, Notation::Latex)
    }

    /// The datasets that the formula reads, each with the variables it needs from them.
    pub fn inputs(&self) -> Vec<(&Dataset, Vec<&str>)> {
        let inputs = self.used_datasets().into_iter();
        inputs.map(|(index, vars)| (&self.datasets[index], self.names.borrowed(vars))).collect()
    }

    pub(crate) fn root(&self) -> Id {
        *self.nodes.last().expect("a formula has a root")
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = (Id, &Term)> {
        self.nodes.iter().filter_map(|&id| Some((id, self.expressions.as_term(id)?)))
    }

    pub(crate) fn used_datasets(&self) -> Vec<(usize, Vec<Var>)> {
        let needs = |index| {
            let terms = self.terms().filter(|(_, term)| term.origin == Origin::Dataset(index));
            (index, self.expressions.free_in(terms.map(|(id, _)| id)))
        };
        (0..self.datasets.len()).map(needs).filter(|(_, vars)| !vars.is_empty()).collect()
    }

    /// The variables that the formula mentions although neither the query nor its value depends on them.
    pub(crate) fn idle(&self) -> Vec<Var> {
        let axes = ascending(self.question.axes());
        let free = self.expressions.free(self.root()).iter().copied();
        free.filter(|v| axes.binary_search(v).is_err()).collect()
    }
}

/// As its `query`, its `text`, its `latex` and its [`inputs`](Formula::inputs).
impl Serialize for Formula {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Formula", 4)?;
        fields.serialize_field("query", &self.query)?;
        fields.serialize_field("text", &self.to_string())?;
        fields.serialize_field("latex", &self.to_latex())?;
        fields.serialize_field("inputs", &self.inputs())?;
        fields.end()
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&print::print(self, Notation::Text))
    }
}
