//! What is known: which population each body of data comes from, and how it was gathered.

use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::error::invalid;
use crate::graph::{Graph, Var, VarSet};
use crate::names::{list, owned, quoted};
use crate::{Result, SelectionDiagram};

/// Describes a distribution that is available, without holding its numbers.
///
/// Unless told otherwise it is observational and covers every variable.
///
/// ```
/// use ceteris_transport::Dataset;
///
/// let trial = Dataset::source().randomized(["X"]);
/// let census = Dataset::target().measuring(["age", "sex"]);
/// let other_city = Dataset::named_source("Lyon", ["S2"]);
/// assert_eq!(trial.to_string(), "the source's experiment on X");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Dataset {
    pub(crate) population: Population,
    pub(crate) randomized: Vec<String>,
    pub(crate) measured: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Population {
    Source,
    Named { name: String, selection_nodes: Vec<String> },
    Target,
}

fn as_set(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let mut names = owned(names);
    names.sort_unstable();
    names.dedup();
    names
}

impl Dataset {
    /// Data from the source, which may differ from the target wherever any selection node points.
    pub fn source() -> Self {
        Self { population: Population::Source, randomized: Vec::new(), measured: None }
    }

    /// Data from one of several sources. It may differ from the target only where these selection
    /// nodes point, and at rewired variables.
    pub fn named_source(name: &str, selection_nodes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let population =
            Population::Named { name: name.to_owned(), selection_nodes: as_set(selection_nodes) };
        Self { population, ..Self::source() }
    }

    /// Data from the target.
    pub fn target() -> Self {
        Self { population: Population::Target, ..Self::source() }
    }

    /// Says that `variables` were assigned at random, with chances that depend on no other variable.
    pub fn randomized(self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { randomized: as_set(variables), ..self }
    }

    /// Says that only `variables` were recorded, besides any that were randomised.
    pub fn measuring(self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { measured: Some(as_set(variables)), ..self }
    }

    /// Checks the description against `diagram`, for a query about the target or else the source.
    pub(crate) fn resolve(&self, diagram: &SelectionDiagram, for_target: bool) -> Result<Evidence> {
        let is_target = self.population == Population::Target;
        let graph = Arc::clone(if is_target { &diagram.target } else { &diagram.source });
        let mut selection_nodes = owned(diagram.selection.keys());
        if let Population::Named { selection_nodes: own, .. } = &self.population {
            if let Some(unknown) = own.iter().find(|node| !diagram.selection.contains_key(*node)) {
                return Err(invalid(format!(
                    "the diagram has no selection node {}",
                    quoted(unknown)
                )));
            }
            // The diagram compares each source with the target, so two sources may differ anywhere.
            if for_target {
                selection_nodes.clone_from(own);
            }
        }
        let mut differing = diagram.rewired.clone();
        differing.extend(selection_nodes.iter().flat_map(|node| &diagram.selection[node]).copied());
        if self.population == if for_target { Population::Target } else { Population::Source } {
            differing.clear();
        }

        let randomized = diagram.names.find_all(&self.randomized)?;
        let mut measured = match &self.measured {
            Some(names) => graph.set(diagram.names.find_all(names)?),
            None => graph.everything(),
        };
        measured.extend(randomized.iter().copied());
        let unprojected =
            if randomized.is_empty() { graph } else { Arc::new(graph.randomized(&randomized)?) };
        let (dataset, observed) = (self.clone(), OnceCell::new());
        Ok(Evidence {
            dataset,
            selection_nodes,
            differing,
            randomized,
            measured,
            unprojected,
            observed,
        })
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.population {
            Population::Source => write!(f, "the source's ")?,
            Population::Named { name, .. } => write!(f, "{}'s ", quoted(name))?,
            Population::Target => write!(f, "the target's ")?,
        }
        match self.randomized.as_slice() {
            [] => write!(f, "data"),
            treatments => write!(f, "experiment on {}", list(treatments)),
        }
    }
}

/// A dataset whose names are checked and numbered.
#[derive(Debug)]
pub(crate) struct Evidence {
    pub dataset: Dataset,
    /// The selection nodes that stand between this population and the one asked about.
    pub selection_nodes: Vec<String>,
    pub differing: VarSet,
    pub randomized: Vec<Var>,
    pub measured: VarSet,
    /// The graph of all the variables, measured or not, as the data were gathered.
    pub unprojected: Arc<Graph>,
    observed: OnceCell<Arc<Graph>>,
}

impl Evidence {
    /// The graph of the measured variables as they were gathered.
    pub fn graph(&self) -> Result<&Arc<Graph>> {
        if let Some(graph) = self.observed.get() {
            return Ok(graph);
        }
        let mut graph = Arc::clone(&self.unprojected);
        if !self.measured.is_full() {
            graph = Arc::new(graph.projected(&self.measured)?);
        }
        Ok(self.observed.get_or_init(|| graph))
    }

    /// Changes what is measured.
    pub fn measure(&mut self, variables: VarSet) {
        self.measured = variables;
        self.observed.take();
    }
}
