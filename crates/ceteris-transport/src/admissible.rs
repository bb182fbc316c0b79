//! Which covariates license carrying a trial's effect to the target by reweighting.

use std::fmt;

use serde::Serialize;

use crate::diagram::shifts;
use crate::graph::{Var, VarSet};
use crate::names::{list, quoted};
use crate::{Dataset, Error, Query, Result, SelectionDiagram};

/// Whether some pre-treatment covariates `Z` are S-admissible, so that
/// `P*(y | do(x)) = Σ_z P(y | do(x), z) P*(z)`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Admissibility {
    /// These are, and none of them can be left out. If there are none, the effect holds as it is.
    Admissible(Vec<String>),
    /// No set of the available covariates is.
    NotAdmissible(NoAdmissibleSet),
}

/// Why reweighting cannot transport an effect, and what would help.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NoAdmissibleSet {
    /// The variables that may differ in the target and reach the outcome past the available covariates.
    pub differing: Vec<String>,
    /// What to measure.
    pub remedy: Remedy,
}

/// What would make an effect transportable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Measuring these further covariates, in the trial and the target, licenses reweighting. Some
    /// may be declared latent.
    MeasureCovariates(Vec<String>),
    /// No pre-treatment covariates will do. With these variables measured in the target,
    /// [`SelectionDiagram::identify_from`] gives a formula of another shape.
    MeasureInTarget(Vec<String>),
    /// No observation of the target is enough.
    ExperimentInTarget,
}

impl Admissibility {
    /// The covariates, for a program that cannot go on without them.
    ///
    /// # Errors
    /// [`Error::Other`], holding the [`NoAdmissibleSet`].
    pub fn covariates(self) -> Result<Vec<String>> {
        match self {
            Self::Admissible(covariates) => Ok(covariates),
            Self::NotAdmissible(why) => Err(Error::other(why)),
        }
    }
}

impl SelectionDiagram {
    /// Picks, from the covariates `available` in both a trial and the target, a minimal set that
    /// licenses transporting the effect of the randomised `treatment` on `outcome` by reweighting.
    /// Variables that the treatment affects are never picked. Pass [`variables`](Self::variables) to
    /// consider them all.
    ///
    /// ```
    /// use ceteris_transport::SelectionDiagram;
    ///
    /// // Adjusting for `clinic` as well would open a path from S to Y.
    /// let diagram: SelectionDiagram = "{X age} -> Y <-> clinic; [S] -> {age clinic}".parse()?;
    /// let found = diagram.admissible_covariates("X", "Y", ["age", "clinic"])?;
    /// assert_eq!(found.covariates()?, ["age"]);
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a name is unknown, or the treatment is the outcome.
    pub fn admissible_covariates(
        &self,
        treatment: &str,
        outcome: &str,
        available: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Admissibility> {
        let query = Query::target([outcome]).intervene([treatment]);
        query.resolve(self)?;
        let available = self.names.borrowed(self.names.find_all(available)?);
        let whole = self.with_latents.as_deref().unwrap_or(self);
        let available = whole.source.set(whole.names.find_all(available)?);
        let observed = whole.source.set(whole.names.find_all(self.variables())?);
        let (x, y) = (whole.names.find(treatment)?, whole.names.find(outcome)?);

        let graphs = [whole.source.randomized(&[x])?, whole.target.randomized(&[x])?];
        let differing = whole.differing();
        let shifted = |covariates: &VarSet| {
            let mut given = covariates.clone();
            given.insert(x);
            shifts(graphs.each_ref(), &differing, y, &given)
        };
        // If any set of candidates separates, so does the set of all that are ancestors of the outcome.
        let mut candidates = &graphs[0].ancestors([y]) | &graphs[1].ancestors([y]);
        for graph in &graphs {
            candidates.difference_with(&graph.reach([x, y], |v| graph.children(v)));
        }
        // Dropping distant causes first leaves those nearest the outcome, which predict it best.
        let minimal = |mut set: VarSet, droppable: &dyn Fn(Var) -> bool| {
            if !shifted(&set).is_clear() {
                return None;
            }
            for v in graphs[0].sorted(set.ones().filter(|&v| droppable(v))) {
                set.remove(v);
                set.set(v, !shifted(&set).is_clear());
            }
            Some(set)
        };

        let in_hand = &candidates & &available;
        if let Some(set) = minimal(in_hand.clone(), &|_| true) {
            return Ok(Admissibility::Admissible(whole.names.owned(set.ones())));
        }
        let wider = [&candidates & &observed, candidates]
            .into_iter()
            .find_map(|set| minimal(set, &|v| !available[v]));
        let remedy = match wider {
            Some(set) => Remedy::MeasureCovariates(whole.names.owned(set.difference(&available))),
            None => match self
                .planner(query)
                .datasets(&[Dataset::source().randomized([treatment])])
                .cheapest(1)?
                .pop()
            {
                Some(plan) => Remedy::MeasureInTarget(plan.variables),
                None => Remedy::ExperimentInTarget,
            },
        };
        let differing = whole.names.owned(shifted(&in_hand).ones());
        Ok(Admissibility::NotAdmissible(NoAdmissibleSet { differing, remedy }))
    }
}

impl fmt::Display for Admissibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admissible(covariates) if covariates.is_empty() => {
                write!(f, "the effect needs no reweighting")
            }
            Self::Admissible(covariates) => {
                write!(
                    f,
                    "reweight on {}",
                    covariates.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
                )
            }
            Self::NotAdmissible(why) => why.fmt(f),
        }
    }
}

impl std::error::Error for NoAdmissibleSet {}

impl fmt::Display for NoAdmissibleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let differing = list(&self.differing);
        write!(
            f,
            "no available pre-treatment covariates shield the outcome from the differences at {differing}; "
        )?;
        match &self.remedy {
            Remedy::MeasureCovariates(names) => {
                write!(f, "measure {} in the trial and the target", list(names))
            }
            Remedy::MeasureInTarget(names) => {
                write!(
                    f,
                    "measure {} in the target and use a transport formula instead of reweighting",
                    list(names)
                )
            }
            Remedy::ExperimentInTarget => {
                write!(f, "only an experiment in the target can tell the effect")
            }
        }
    }
}
