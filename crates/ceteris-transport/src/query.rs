//! What is asked: a distribution, perhaps conditional and perhaps under an intervention.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::error::{Locate, invalid};
use crate::graph::{Graph, Var, VarSet};
use crate::names::quoted;
use crate::{Position, Result, SelectionDiagram};

/// A distribution to be identified.
///
/// | Text | Meaning |
/// | --- | --- |
/// | `P(Y \| X)` | of `Y` given `X`, in the source |
/// | `P*(Y \| X)` | the same in the target |
/// | `P*(Y \| do(X), Z)` | of `Y` given `Z`, when `X` is set |
/// | `P(Y \| policy(X \| Z))` | of `Y`, when a known rule or lottery sets `X` from `Z` |
///
/// ```
/// use ceteris_transport::Query;
///
/// let query = Query::target(["Y"]).intervene(["X"]).given(["Z"]);
/// assert_eq!(query, "P*(Y | do(X), Z)".parse()?);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub(crate) in_target: bool,
    pub(crate) outcome: Vec<Mention>,
    pub(crate) given: Vec<Mention>,
    pub(crate) set: Vec<Mention>,
    pub(crate) policies: Vec<(Mention, Vec<Mention>)>,
}

/// A name, with its place in the text if it was parsed.
#[derive(Clone, Debug, Eq)]
pub(crate) struct Mention {
    pub name: String,
    pub at: Option<Position>,
}

impl PartialEq for Mention {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

fn mentions(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<Mention> {
    names.into_iter().map(|name| Mention { name: name.as_ref().to_owned(), at: None }).collect()
}

impl Query {
    /// The distribution of `outcome` in the source.
    pub fn source(outcome: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let outcome = mentions(outcome);
        Self { in_target: false, outcome, given: Vec::new(), set: Vec::new(), policies: Vec::new() }
    }

    /// The distribution of `outcome` in the target.
    pub fn target(outcome: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { in_target: true, ..Self::source(outcome) }
    }

    /// Conditions on `variables`, as they are after any intervention.
    pub fn given(mut self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.given.extend(mentions(variables));
        self
    }

    /// Sets `variables` to fixed values: `do(variables)`.
    pub fn intervene(mut self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.set.extend(mentions(variables));
        self
    }

    /// Sets `variable` by a known rule or lottery that looks at `inputs`. The policy's table is
    /// needed only when the formula is evaluated.
    pub fn policy(mut self, variable: &str, inputs: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.policies.push((Mention { name: variable.to_owned(), at: None }, mentions(inputs)));
        self
    }

    /// Guards the calls that are about the target against a forgotten star.
    pub(crate) fn require_target(&self) -> Result<()> {
        if self.in_target {
            return Ok(());
        }
        let starred = Self { in_target: true, ..self.clone() };
        Err(invalid(format!("{self} is about the source; write {starred} for the target")))
    }

    /// Checks the query against `diagram`.
    pub(crate) fn resolve(&self, diagram: &SelectionDiagram) -> Result<Question> {
        let find = |mention: &Mention| {
            let with_latents = diagram.with_latents.as_ref();
            let is_latent = || with_latents.is_some_and(|d| d.names.get(&mention.name).is_some());
            diagram.names.find(&mention.name).map_err(|unknown| {
                let latent = invalid(format!("{} is latent", quoted(&mention.name)));
                if is_latent() { latent } else { unknown }.at(mention.at)
            })
        };
        let distinct = |mentions: &mut dyn Iterator<Item = &Mention>| {
            let mut seen = diagram.source.set([]);
            let once = |mention: &Mention| match find(mention)? {
                v if !seen.put(v) => Ok(v),
                _ => Err(invalid(format!("the query uses {} twice", quoted(&mention.name)))
                    .at(mention.at)),
            };
            mentions.map(once).collect::<Result<Vec<Var>>>()
        };
        if self.outcome.is_empty() {
            return Err(invalid("the query has no outcome"));
        }
        distinct(&mut self.outcome.iter().chain(&self.set).chain(&self.given))?;
        distinct(&mut self.set.iter().chain(self.policies.iter().map(|(v, _)| v)))?;
        let set = distinct(&mut self.set.iter())?;
        let policies =
            self.policies.iter().map(|(v, inputs)| Ok((find(v)?, distinct(&mut inputs.iter())?)));
        let policies: Vec<(Var, Vec<Var>)> = policies.collect::<Result<_>>()?;

        let mut graph = Arc::clone(if self.in_target { &diagram.target } else { &diagram.source });
        let replaced: Vec<_> =
            set.iter().map(|&v| (v, Vec::new())).chain(policies.iter().cloned()).collect();
        if !replaced.is_empty() {
            graph = Arc::new(graph.rewired(&replaced).map_err(|cycle| {
                let mut policies = self.policies.iter().zip(&policies);
                let at =
                    policies.find(|(_, (v, _))| cycle.0.contains(v)).and_then(|((v, _), _)| v.at);
                invalid(format!("the policy makes the cycle {}", diagram.names.cycle(&cycle.0)))
                    .at(at)
            })?);
        }
        let (outcome, given) =
            (distinct(&mut self.outcome.iter())?, distinct(&mut self.given.iter())?);
        Ok(Question { in_target: self.in_target, outcome, given, set, policies, graph })
    }
}

/// As the text that it prints.
impl Serialize for Query {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |mentions: &[Mention]| {
            mentions.iter().map(|m| quoted(&m.name)).collect::<Vec<_>>().join(", ")
        };
        let conditional = |head: String, given: String| {
            if given.is_empty() { head } else { format!("{head} | {given}") }
        };
        let set = (!self.set.is_empty()).then(|| format!("do({})", list(&self.set)));
        let policies = self.policies.iter();
        let policies = policies
            .map(|(v, inputs)| format!("policy({})", conditional(quoted(&v.name), list(inputs))));
        let given = self.given.iter().map(|m| quoted(&m.name));
        let conditions: Vec<String> = set.into_iter().chain(policies).chain(given).collect();
        let star = if self.in_target { "*" } else { "" };
        write!(f, "P{star}({})", conditional(list(&self.outcome), conditions.join(", ")))
    }
}

/// A query whose names are checked and numbered.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub in_target: bool,
    pub outcome: Vec<Var>,
    pub given: Vec<Var>,
    pub set: Vec<Var>,
    pub policies: Vec<(Var, Vec<Var>)>,
    /// The graph of the population asked about, after the interventions.
    pub graph: Arc<Graph>,
}

impl Question {
    /// What is set, then what is given.
    pub fn conditions(&self) -> impl Iterator<Item = Var> + '_ {
        self.set.iter().chain(&self.given).copied()
    }

    /// The axes of the answer: the conditions, then the outcome.
    pub fn axes(&self) -> impl Iterator<Item = Var> + '_ {
        self.conditions().chain(self.outcome.iter().copied())
    }

    /// The variables whose mechanisms the answer depends on.
    pub fn relevant(&self) -> VarSet {
        self.graph.relevant(&self.outcome, &self.graph.set(self.conditions()))
    }
}
