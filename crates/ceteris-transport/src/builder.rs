//! Collects a diagram's statements and checks them once.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagram::SelectionDiagram;
use crate::error::{Locate, invalid};
use crate::graph::{Cycle, Edge, Graph, Var, within_edge_limit};
use crate::names::{Names, quoted};
use crate::{Error, Position, Result};

const MAX_VARIABLES: usize = 100_000;

/// Builds a [`SelectionDiagram`] in code. Mentioning a variable declares it.
///
/// ```
/// use ceteris_transport::SelectionDiagram;
///
/// let diagram = SelectionDiagram::builder()
///     .edge("age", "outcome")
///     .edge("drug", "outcome")
///     .confounder("drug", "outcome")
///     .selection("S", "age")
///     .build()?;
/// assert_eq!(diagram.parents("outcome")?, ["age", "drug"]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct DiagramBuilder {
    pub(crate) names: Names,
    /// Each edge, with its place in the text if it was parsed.
    pub(crate) arrows: Vec<(Edge, Option<Position>)>,
    pub(crate) confounders: Vec<(Edge, Option<Position>)>,
    pub(crate) selection: IndexMap<String, Vec<Var>>,
    pub(crate) rewired: IndexMap<Var, (Vec<Var>, Option<Position>)>,
    pub(crate) latent: Vec<Var>,
}

impl DiagramBuilder {
    /// Declares a variable, which need have no edges.
    pub fn variable(mut self, name: &str) -> Self {
        self.names.add(name);
        self
    }

    /// Adds the arrow `cause -> effect`.
    pub fn edge(mut self, cause: &str, effect: &str) -> Self {
        self.arrows.push(((self.names.add(cause), self.names.add(effect)), None));
        self
    }

    /// Adds `a <-> b`: a latent common cause, with the same distribution in every population.
    pub fn confounder(mut self, a: &str, b: &str) -> Self {
        self.confounders.push(((self.names.add(a), self.names.add(b)), None));
        self
    }

    /// Declares that nobody measures `name`. It is projected out of the diagram.
    pub fn latent(mut self, name: &str) -> Self {
        self.latent.push(self.names.add(name));
        self
    }

    /// Points the selection node `node` at `variable`, whose mechanism may differ in the target.
    pub fn selection(mut self, node: &str, variable: &str) -> Self {
        self.selection.entry(node.to_owned()).or_default().push(self.names.add(variable));
        self
    }

    /// Gives `variable` these parents and no confounders in the target, under an unknown mechanism.
    pub fn target_parents(
        mut self,
        variable: &str,
        parents: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        let variable = self.names.add(variable);
        let parents = parents.into_iter().map(|parent| self.names.add(parent.as_ref()));
        self.rewired.entry(variable).or_default().0.extend(parents);
        self
    }

    /// Checks the statements and makes the diagram.
    ///
    /// # Errors
    /// If the source's or the target's graph has a cycle, a variable is confounded with itself, a
    /// latent variable is rewired or is a new parent, or there are more than 100,000 variables or
    /// 2,000,000 edges.
    pub fn build(self) -> Result<SelectionDiagram> {
        self.check()?;
        let edges = |edges: &[(Edge, _)]| edges.iter().map(|(edge, _)| *edge).collect::<Vec<_>>();
        let source = Graph::new(self.names.len(), edges(&self.arrows), edges(&self.confounders))
            .map_err(|cycle| {
                self.cycle_error("the diagram", &cycle, self.arrows.iter().copied())
            })?;
        let source = Arc::new(source);

        let rewired: Vec<_> =
            self.rewired.iter().map(|(&v, (parents, _))| (v, parents.clone())).collect();
        let target = if rewired.is_empty() {
            Arc::clone(&source)
        } else {
            Arc::new(source.rewired(&rewired).map_err(|cycle| {
                let added = self.rewired.iter();
                let added = added
                    .flat_map(|(&v, (parents, at))| parents.iter().map(move |&p| ((p, v), *at)));
                self.cycle_error("the target's graph", &cycle, added)
            })?)
        };

        let mut observed = source.everything();
        self.latent.iter().for_each(|&v| observed.remove(v));
        let selection = self.selection.into_iter();
        let diagram = SelectionDiagram {
            names: Arc::new(self.names),
            selection: selection
                .map(|(node, vars)| (node, source.set(vars).ones().collect()))
                .collect(),
            rewired: source.set(self.rewired.into_keys()),
            source,
            target,
            with_latents: None,
        };
        if self.latent.is_empty() {
            return Ok(diagram);
        }
        let projection = diagram.projected(&observed)?;
        Ok(SelectionDiagram { with_latents: Some(Arc::new(diagram)), ..projection })
    }

    fn check(&self) -> Result<()> {
        if self.names.len() > MAX_VARIABLES {
            return Err(invalid(format!("the diagram has more than {MAX_VARIABLES} variables")));
        }
        within_edge_limit(self.arrows.len() + self.confounders.len())?;
        match self.confounders.iter().find(|((a, b), _)| a == b) {
            Some(&((v, _), at)) => {
                let name = quoted(self.names.name(v));
                Err(invalid(format!("{name} cannot be confounded with itself")).at(at))
            }
            None => Ok(()),
        }
    }

    /// Blames the cycle on the last of its edges to be written.
    fn cycle_error(
        &self,
        graph: &str,
        Cycle(cycle): &Cycle,
        edges: impl Iterator<Item = (Edge, Option<Position>)>,
    ) -> Error {
        let mut next = vec![None; self.names.len()];
        for (i, &v) in cycle.iter().enumerate() {
            next[v] = Some(cycle[(i + 1) % cycle.len()]);
        }
        let at = edges.filter(|&((a, b), _)| next[a] == Some(b)).filter_map(|(_, at)| at).max();
        invalid(format!("{graph} has the cycle {}", self.names.cycle(cycle))).at(at)
    }
}
