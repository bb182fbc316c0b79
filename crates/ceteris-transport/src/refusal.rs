//! Why a query cannot be answered.

use std::fmt;

use serde::Serialize;

use crate::dataset::Evidence;
use crate::decide::{Failure, Fault};
use crate::graph::Var;
use crate::names::list;
use crate::{Dataset, Query, SelectionDiagram};

/// The part of a query that no dataset supplies, and what stands in the way of each.
///
/// ```
/// use ceteris_transport::SelectionDiagram;
///
/// let diagram: SelectionDiagram = "Y -> X; [S] -> Y".parse()?;
/// assert_eq!(
///     diagram.transport("P*(Y | X)".parse()?, ["X"])?.to_string(),
///     "P*(Y | X) is not identified: it needs the mechanisms of {Y}.
///   Not from the source's data: selection node S points at Y.
///   Not from the target's data: Y must be measured there too."
/// );
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refusal {
    /// What was asked.
    pub query: Query,
    /// The variables whose joint mechanism is needed and cannot be had: a district, with whatever
    /// unmeasured variables tie to it in a dataset that would otherwise serve.
    pub block: Vec<String>,
    /// Each dataset, and why it does not supply the block.
    pub obstacles: Vec<(Dataset, Obstacle)>,
}

/// Why one dataset does not supply a block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// Mechanisms in the block may differ between the populations.
    Differs {
        /// The variables that they set.
        variables: Vec<String>,
        /// The selection nodes that say so. None does for a variable that is only rewired.
        selection_nodes: Vec<String>,
    },
    /// The experiment replaced the mechanisms of these variables.
    Randomized(Vec<String>),
    /// The dataset lacks these variables.
    Unmeasured(Vec<String>),
    /// Confounding hides the effect on `inner` of the rest of `outer`: confounders connect all of
    /// `outer`, and each member is an ancestor of `inner` within it.
    Hedge {
        /// The district that is needed.
        inner: Vec<String>,
        /// The smallest district around it that the data determine.
        outer: Vec<String>,
    },
}

impl Refusal {
    pub(crate) fn new(
        diagram: &SelectionDiagram,
        query: Query,
        evidence: &[Evidence],
        failure: Failure,
    ) -> Self {
        let names = |vars: Vec<Var>| diagram.names.owned(vars);
        let mut block = diagram.source.set(failure.district);
        let mut obstacles = Vec::new();
        for (evidence, (tried, fault)) in evidence.iter().zip(failure.faults) {
            if matches!(fault, Fault::Unmeasured(_) | Fault::Hedge { .. }) {
                block.extend(tried);
            }
            let obstacle = match fault {
                Fault::Differs(vars) => {
                    let at_fault = diagram.source.set(vars.iter().copied());
                    let mut selection_nodes = evidence.selection_nodes.clone();
                    selection_nodes
                        .retain(|node| diagram.selection[node].iter().any(|&v| at_fault[v]));
                    Obstacle::Differs { variables: names(vars), selection_nodes }
                }
                Fault::Randomized(vars) => Obstacle::Randomized(names(vars)),
                Fault::Unmeasured(vars) => Obstacle::Unmeasured(names(vars)),
                Fault::Hedge { inner, outer } => {
                    Obstacle::Hedge { inner: names(inner), outer: names(outer) }
                }
            };
            obstacles.push((evidence.dataset.clone(), obstacle));
        }
        Self { query, block: diagram.names.owned(block.ones()), obstacles }
    }
}

impl std::error::Error for Refusal {}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is not identified: it needs the mechanisms of {{{}}}.",
            self.query,
            list(&self.block)
        )?;
        self.obstacles
            .iter()
            .try_for_each(|(dataset, obstacle)| write!(f, "\n  Not from {dataset}: {obstacle}."))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Differs { variables, selection_nodes } => match selection_nodes.len() {
                0 => write!(f, "the target rewires {}", list(variables)),
                1 => write!(
                    f,
                    "selection node {} points at {}",
                    list(selection_nodes),
                    list(variables)
                ),
                _ => write!(
                    f,
                    "selection nodes {} point at {}",
                    list(selection_nodes),
                    list(variables)
                ),
            },
            Self::Randomized(variables) => {
                write!(f, "it overrides the mechanism of {}", list(variables))
            }
            Self::Unmeasured(variables) => {
                write!(f, "{} must be measured there too", list(variables))
            }
            Self::Hedge { inner, outer } => write!(
                f,
                "the hedge {{{}}} confounds {{{}}} with its own causes",
                list(outer),
                list(inner)
            ),
        }
    }
}
