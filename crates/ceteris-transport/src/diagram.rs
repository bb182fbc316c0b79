//! The selection diagram, and what can be read off it without a query.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use crate::error::invalid;
use crate::graph::{Edge, Graph, Var, VarSet};
use crate::names::{Names, dot_label, quoted};
use crate::{DiagramBuilder, Result};

/// A causal diagram that also says where a target population may differ from the source.
///
/// Parse one from text, or use [`SelectionDiagram::builder`]. The text is dagitty's, with or
/// without the surrounding `dag { }`, plus selection nodes and rewiring:
///
/// | Text | Meaning |
/// | --- | --- |
/// | `X -> M -> Y`, `Y <- X` | causes |
/// | `X <-> Y` | a latent confounder |
/// | `W -> {X Y}` | an edge to each member of a group |
/// | `U [latent]` | nobody measures `U`, so it is projected out |
/// | `[S] -> W` | a selection node: the mechanism of `W` may differ in the target |
/// | `Z* <- {A B}` | in the target, `Z` has just these parents and no confounders |
/// | `"blood pressure"` | a name with more than letters, digits, `_` and `.` |
/// | `# …`, `// …` | a comment |
///
/// Semicolons between statements are optional. [`Display`](fmt::Display) writes the same syntax.
///
/// ```
/// use ceteris_transport::SelectionDiagram;
///
/// let diagram: SelectionDiagram = "W -> X -> M -> Y; X <-> Y; [S] -> W".parse()?;
/// assert!(diagram.d_separated(["W"], ["M"], ["X"])?);
/// assert!(!diagram.d_separated(["W"], ["Y"], ["X", "M"])?);
///
/// let error = "A -> B\nB -> A".parse::<SelectionDiagram>().unwrap_err();
/// assert_eq!(error.to_string(), "line 2, column 3: the diagram has the cycle A -> B -> A");
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SelectionDiagram {
    pub(crate) names: Arc<Names>,
    pub(crate) source: Arc<Graph>,
    pub(crate) target: Arc<Graph>,
    /// Each selection node, and the variables it points at.
    pub(crate) selection: IndexMap<String, Vec<Var>>,
    pub(crate) rewired: VarSet,
    /// The diagram before its declared latent variables were projected out.
    pub(crate) with_latents: Option<Arc<SelectionDiagram>>,
}

/// A diagram of one population: a [`SelectionDiagram`] that needs no selection nodes.
pub type CausalDiagram = SelectionDiagram;

/// A mechanism that is the same in the source and the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StableMechanism {
    /// The variable that the mechanism sets.
    pub variable: String,
    /// Its observed parents.
    pub parents: Vec<String>,
    /// Whether `P(variable | parents)` is the same too, so that a model of it fitted in the source
    /// holds in the target. Confounding with a variable that differs can spoil this.
    pub conditional_carries_over: bool,
}

impl SelectionDiagram {
    /// Starts a diagram with no variables.
    pub fn builder() -> DiagramBuilder {
        DiagramBuilder::default()
    }

    /// The observed variables, in order of first mention.
    pub fn variables(&self) -> Vec<&str> {
        self.names.borrowed(0..self.names.len())
    }

    /// The variables with parents before children, in the source. See [`Self::target_diagram`].
    pub fn topological_order(&self) -> Vec<&str> {
        self.names.borrowed(self.source.order().iter().copied())
    }

    /// The observed parents of `variable` in the source, or an error if there is no such variable.
    pub fn parents(&self, variable: &str) -> Result<Vec<&str>> {
        Ok(self.names.borrowed(self.source.parents(self.names.find(variable)?)))
    }

    /// The source's arrows, as `(cause, effect)`.
    pub fn edges(&self) -> Vec<(&str, &str)> {
        self.named(self.source.arrows())
    }

    /// The pairs of variables that share a latent confounder in the source.
    pub fn confounders(&self) -> Vec<(&str, &str)> {
        self.named(self.source.confounders())
    }

    /// Each selection node, with the variables it points at.
    pub fn selection_nodes(&self) -> Vec<(&str, Vec<&str>)> {
        let nodes = self.selection.iter();
        nodes
            .map(|(node, vars)| (node.as_str(), self.names.borrowed(vars.iter().copied())))
            .collect()
    }

    /// The variables whose mechanisms may differ in the target: selected or rewired.
    pub fn differing_variables(&self) -> Vec<&str> {
        self.names.borrowed(self.differing().ones())
    }

    /// The causal diagram of the target alone, with any rewiring applied.
    pub fn target_diagram(&self) -> CausalDiagram {
        Self {
            names: Arc::clone(&self.names),
            source: Arc::clone(&self.target),
            target: Arc::clone(&self.target),
            selection: IndexMap::new(),
            rewired: self.source.set([]),
            with_latents: None,
        }
    }

    /// The source's districts (c-components): the sets that confounders connect.
    pub fn districts(&self) -> Vec<Vec<&str>> {
        let districts = self.source.districts(&self.source.everything());
        districts.into_iter().map(|district| self.names.borrowed(district)).collect()
    }

    /// Whether `given` blocks every path between `a` and `b` in the source.
    ///
    /// # Errors
    /// If a name is unknown, or is in two of the three sets.
    pub fn d_separated(
        &self,
        a: impl IntoIterator<Item: AsRef<str>>,
        b: impl IntoIterator<Item: AsRef<str>>,
        given: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<bool> {
        let a = self.source.set(self.names.find_all(a)?);
        let b = self.source.set(self.names.find_all(b)?);
        let given = self.source.set(self.names.find_all(given)?);
        let either = &a | &b;
        if let Some(v) = a.intersection(&b).chain(given.intersection(&either)).next() {
            let name = quoted(self.names.name(v));
            return Err(invalid(format!("{name} is in two of the sets to be separated")));
        }
        let conditions: Vec<Var> = given.union(&b).collect();
        Ok(a.ones().all(|v| self.source.requisite(v, &conditions).iter().all(|&met| !b[met])))
    }

    /// The diagram that remains when only `observed` is measured. The children of a hidden variable
    /// inherit its parents, its confounders and its selection nodes.
    ///
    /// # Errors
    /// If a name is unknown, a rewired variable or one of its new parents would be hidden, or the
    /// result has more than 2,000,000 edges.
    pub fn latent_projection(&self, observed: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.projected(&self.source.set(self.names.find_all(observed)?))
    }

    /// The mechanisms that no selection node touches, parents first.
    pub fn stable_mechanisms(&self) -> Vec<StableMechanism> {
        let differing = self.differing();
        let describe = |&v: &Var| {
            let parents = self.source.set(self.source.parents(v));
            let graphs = [&*self.source, &*self.target];
            StableMechanism {
                variable: self.names.name(v).to_owned(),
                parents: self.names.owned(parents.ones()),
                conditional_carries_over: shifts(graphs, &differing, v, &parents).is_clear(),
            }
        };
        self.source.order().iter().filter(|&&v| !differing[v]).map(describe).collect()
    }

    /// The diagram in Graphviz's DOT. Confounders are dashed, selection nodes are filled squares, and
    /// a rewired variable has a double outline and dotted arrows from its parents in the target.
    pub fn to_dot(&self) -> String {
        let mut lines = Vec::new();
        for v in 0..self.names.len() {
            let outline = if self.rewired[v] { ", peripheries=2" } else { "" };
            lines.push(format!("v{v} [label={}{outline}]", dot_label(self.names.name(v))));
        }
        lines.extend(self.source.arrows().map(|(a, b)| format!("v{a} -> v{b}")));
        let confounders = self.source.confounders();
        lines.extend(
            confounders
                .map(|(a, b)| format!("v{a} -> v{b} [dir=both, style=dashed, constraint=false]")),
        );
        let rewired = self.target.arrows().filter(|&(_, b)| self.rewired[b]);
        lines.extend(rewired.map(|(a, b)| format!("v{a} -> v{b} [style=dotted]")));
        for (s, (node, vars)) in self.selection.iter().enumerate() {
            lines.push(format!("s{s} [label={}, shape=square, style=filled]", dot_label(node)));
            lines.extend(vars.iter().map(|v| format!("s{s} -> v{v}")));
        }
        let body: String = lines.iter().flat_map(|line| ["  ", line, ";\n"]).collect();
        format!("digraph {{\n{body}}}\n")
    }

    pub(crate) fn differing(&self) -> VarSet {
        self.source.set(self.selection.values().flatten().copied().chain(self.rewired.ones()))
    }

    pub(crate) fn projected(&self, kept: &VarSet) -> Result<Self> {
        let name = |v| self.names.name(v);
        let mut builder = kept.ones().fold(Self::builder(), |builder, v| builder.variable(name(v)));
        for v in self.rewired.ones() {
            if let Some(hidden) = self.target.parents(v).chain([v]).find(|&v| !kept[v]) {
                return Err(invalid(format!(
                    "{} cannot be latent, because the target's parents of {} are given",
                    quoted(name(hidden)),
                    quoted(name(v)),
                )));
            }
            builder = builder.target_parents(name(v), self.target.parents(v).map(name));
        }
        let graph = self.source.projected(kept)?;
        builder = graph.arrows().fold(builder, |builder, (a, b)| builder.edge(name(a), name(b)));
        builder = graph
            .confounders()
            .fold(builder, |builder, (a, b)| builder.confounder(name(a), name(b)));
        for (node, vars) in &self.selection {
            builder.selection.entry(node.clone()).or_default();
            let reached = vars.iter().flat_map(|&v| self.source.nearest_kept(v, kept));
            builder = reached.fold(builder, |builder, v| builder.selection(node, name(v)));
        }
        builder.build()
    }

    fn named(&self, edges: impl Iterator<Item = Edge>) -> Vec<(&str, &str)> {
        edges.map(|(a, b)| (self.names.name(a), self.names.name(b))).collect()
    }
}

/// The `differing` variables that can make `P(outcome | given)` differ between the two graphs.
pub(crate) fn shifts(
    graphs: [&Graph; 2],
    differing: &VarSet,
    outcome: Var,
    given: &VarSet,
) -> VarSet {
    let [source, target] = graphs.map(|graph| graph.relevant(&[outcome], given));
    let either = &source | &target;
    // Rewiring far away can change which mechanisms matter, even if all that matter are stable.
    if either.is_disjoint(differing) && source != target {
        return differing.clone();
    }
    &either & differing
}

impl fmt::Display for SelectionDiagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |v| quoted(self.names.name(v));
        let group = |vars: Vec<Var>| vars.into_iter().map(name).collect::<Vec<_>>().join(" ");
        writeln!(f, "dag {{\n  {};", group((0..self.names.len()).collect()))?;
        self.source.arrows().try_for_each(|(a, b)| writeln!(f, "  {} -> {};", name(a), name(b)))?;
        self.source
            .confounders()
            .try_for_each(|(a, b)| writeln!(f, "  {} <-> {};", name(a), name(b)))?;
        for (node, vars) in &self.selection {
            writeln!(f, "  [{}] -> {{{}}};", quoted(node), group(vars.clone()))?;
        }
        for v in self.rewired.ones() {
            writeln!(f, "  {}* <- {{{}}};", name(v), group(self.target.parents(v).collect()))?;
        }
        write!(f, "}}")
    }
}
