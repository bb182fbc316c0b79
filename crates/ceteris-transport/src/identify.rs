//! Asking a diagram whether, and how, the available data answer a query.

use std::fmt;

use serde::Serialize;

use crate::dataset::Evidence;
use crate::decide::decide;
use crate::{Dataset, Error, Formula, Query, Refusal, Result, SelectionDiagram};

/// Whether the available data determine a query. A refusal is an answer, not an error.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// They do, by this formula.
    Identified(Formula),
    /// They do not, for this reason.
    NotIdentified(Refusal),
}

impl Verdict {
    /// Whether there is a formula.
    pub fn is_identified(&self) -> bool {
        matches!(self, Self::Identified(_))
    }

    /// The formula, for a program that cannot go on without one.
    ///
    /// # Errors
    /// [`Error::Other`], holding the [`Refusal`].
    pub fn formula(self) -> Result<Formula> {
        match self {
            Self::Identified(formula) => Ok(formula),
            Self::NotIdentified(refusal) => Err(Error::other(refusal)),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identified(formula) => formula.fmt(f),
            Self::NotIdentified(refusal) => refusal.fmt(f),
        }
    }
}

impl SelectionDiagram {
    /// Answers a query from the source's observational distribution of all the variables.
    ///
    /// ```
    /// use ceteris_transport::CausalDiagram;
    ///
    /// let diagram: CausalDiagram = "X -> M -> Y; X <-> Y".parse()?;
    /// let verdict = diagram.identify("P(Y | do(X))".parse()?)?;
    /// assert_eq!(verdict.to_string(), "P(y | do(x)) = Σ_m P(m | x) Σ_x' P(y | x', m) P(x')");
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`identify_from`](Self::identify_from).
    pub fn identify(&self, query: Query) -> Result<Verdict> {
        self.identify_from(query, &[Dataset::source()])
    }

    /// Answers a query about the target from the source's observational distribution of all the
    /// variables, and the target's of those `measured` there.
    ///
    /// ```
    /// use ceteris_transport::SelectionDiagram;
    ///
    /// let diagram: SelectionDiagram = "W -> X -> Y; W -> Y; [S] -> W".parse()?;
    /// let verdict = diagram.transport("P*(Y | do(X))".parse()?, ["W"])?;
    /// assert_eq!(verdict.to_string(), "P*(y | do(x)) = Σ_w P(y | x, w) P*(w)");
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`identify_from`](Self::identify_from), and if the query is about the source.
    pub fn transport(
        &self,
        query: Query,
        measured: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Verdict> {
        query.require_target()?;
        self.identify_from(query, &[Dataset::source(), Dataset::target().measuring(measured)])
    }

    /// Answers a query from any list of datasets. A dataset that holds the whole answer is used
    /// alone; otherwise each factor comes from the first dataset that can supply it.
    ///
    /// ```
    /// use ceteris_transport::{Dataset, SelectionDiagram};
    ///
    /// let diagram: SelectionDiagram = "X -> Z -> Y; Z <-> X <-> Y; [S1] -> Z; [S2] -> Y".parse()?;
    /// let datasets = [
    ///     Dataset::named_source("a", ["S2"]).randomized(["X"]),
    ///     Dataset::named_source("b", ["S1"]).randomized(["Z"]),
    /// ];
    /// let verdict = diagram.identify_from("P*(Y | do(X))".parse()?, &datasets)?;
    /// assert_eq!(verdict.to_string(), "P*(y | do(x)) = Σ_z P[b](y | do(z)) P[a](z | do(x))");
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a name is unknown or used twice in the query, a policy makes a cycle, or the formula is
    /// too large to hold.
    pub fn identify_from(&self, query: Query, datasets: &[Dataset]) -> Result<Verdict> {
        let question = query.resolve(self)?;
        let evidence = self.evidence(&query, datasets)?;
        Ok(match decide(&question, &evidence)? {
            Ok(pieces) => {
                Verdict::Identified(Formula::new(&self.names, query, question, &evidence, &pieces)?)
            }
            Err(failure) => Verdict::NotIdentified(Refusal::new(self, query, &evidence, failure)),
        })
    }

    pub(crate) fn evidence(&self, query: &Query, datasets: &[Dataset]) -> Result<Vec<Evidence>> {
        datasets.iter().map(|dataset| dataset.resolve(self, query.in_target)).collect()
    }
}
