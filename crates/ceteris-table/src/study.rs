//! Declaring a study by the names of a table's columns.

use std::fmt::Display;

use ceteris_core::{Covariates, Error, Result, Study};

use crate::cells::Cells;
use crate::notation::flag;
use crate::values::folded;
use crate::{Decimal, Table};

/// Gives a [`Table`]'s columns their roles in a [`Study`]. Nothing is checked until
/// [`build`](Self::build).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableStudy {
    table: Table,
    outcome: Option<String>,
    treatment: Option<String>,
    control: Option<String>,
    covariates: Vec<String>,
    cluster: Option<String>,
    block: Option<String>,
    weights: Option<String>,
    randomized: bool,
    within_clusters: bool,
    probabilities: Vec<(String, f64)>,
    row_probabilities: Vec<(String, String)>,
}

impl TableStudy {
    pub(crate) fn new(table: Table) -> Self {
        Self { table, ..Self::default() }
    }

    /// Names the column of outcomes: numbers, or yes and no.
    pub fn outcome(self, column: impl Into<String>) -> Self {
        Self { outcome: Some(column.into()), ..self }
    }

    /// Names the column that holds each row's arm.
    pub fn treatment(self, column: impl Into<String>) -> Self {
        Self { treatment: Some(column.into()), ..self }
    }

    /// Names the arm that the others are compared with. Needed unless it is `0`, or the no of a
    /// column of yes and no.
    pub fn control(self, label: impl Display) -> Self {
        Self { control: Some(label.to_string()), ..self }
    }

    /// Adds covariates, which must have been measured before treatment.
    pub fn covariates(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.covariates.extend(columns.into_iter().map(|column| column.as_ref().to_owned()));
        self
    }

    /// Declares that rows with the same label in this column are not independent.
    pub fn cluster(self, column: impl Into<String>) -> Self {
        Self { cluster: Some(column.into()), ..self }
    }

    /// Declares that arms were randomised within blocks of rows with the same label in this column.
    pub fn block(self, column: impl Into<String>) -> Self {
        Self { block: Some(column.into()), ..self }
    }

    /// Names the column of sampling weights.
    pub fn weights(self, column: impl Into<String>) -> Self {
        Self { weights: Some(column.into()), ..self }
    }

    /// Declares that arms were assigned at random, to whole clusters if there are any.
    pub fn randomized(self) -> Self {
        Self { randomized: true, ..self }
    }

    /// Declares that arms were assigned at random to single rows, which are clustered all the same.
    pub fn randomized_within_clusters(self) -> Self {
        Self { within_clusters: true, ..self }
    }

    /// Gives each arm's known probability. One arm may be left out, and gets the remainder.
    pub fn probabilities(self, by_arm: impl IntoIterator<Item = (impl Display, f64)>) -> Self {
        let probabilities = by_arm.into_iter().map(|(arm, p)| (arm.to_string(), p)).collect();
        Self { probabilities, row_probabilities: Vec::new(), ..self }
    }

    /// Names the column of each row's known probability of `arm`. Call it for every arm, or for
    /// all but one.
    pub fn row_probabilities(mut self, arm: impl Display, column: impl Into<String>) -> Self {
        self.row_probabilities.push((arm.to_string(), column.into()));
        Self { probabilities: Vec::new(), ..self }
    }

    /// Reads the columns and checks them against the design. No row is ever dropped: one at fault
    /// is an error that names its column and line.
    pub fn build(self) -> Result<Study> {
        self.assemble().map_err(|error| self.table.locate(error))
    }

    fn assemble(&self) -> Result<Study> {
        let table = &self.table;
        let unnamed = |role| Error::setting(role, "name its column");
        let outcome = self.outcome.as_deref().ok_or_else(|| unnamed("outcome"))?;
        let treatment = self.treatment.as_deref().ok_or_else(|| unnamed("treatment"))?;
        self.require_distinct_roles(outcome, treatment)?;
        let covariates = match self.covariates[..] {
            [] => Covariates::none(table.rows()),
            _ => table.covariates(&self.covariates)?,
        };
        let arms = table.values(treatment)?.arms(treatment)?;
        let mut study = Study::builder(covariates, arms.iter(), table.numbers(outcome)?);
        if let Some(label) = &self.control {
            study = study.control(spelling(&arms, label));
        } else if arms.iter().all(|arm| flag(arm).is_some()) {
            study = study.control(spelling(&arms, "no"));
        }
        if let Some(name) = &self.cluster {
            study = study.cluster(table.values(name)?.identifiers(name)?.iter());
        }
        if let Some(name) = &self.block {
            study = study.block(table.values(name)?.identifiers(name)?.iter());
        }
        if let Some(name) = &self.weights {
            study = study.weights(table.numbers(name)?);
        }
        if self.randomized {
            study = study.randomized();
        }
        if self.within_clusters {
            study = study.randomized_within_clusters();
        }
        if !self.probabilities.is_empty() {
            let by_arm = self.probabilities.iter().map(|(arm, p)| (spelling(&arms, arm), *p));
            study = study.probabilities(by_arm);
        }
        for (arm, name) in &self.row_probabilities {
            study = study.row_probabilities(spelling(&arms, arm), table.numbers(name)?);
        }
        study.build().map_err(|error| self.name_column(error))
    }

    fn require_distinct_roles(&self, outcome: &str, treatment: &str) -> Result<()> {
        let position = |name: &str| self.table.position(name);
        let roles = [(position(outcome)?, "outcome"), (position(treatment)?, "treatment")];
        if roles[0].0 == roles[1].0 {
            return Err(Error::column(outcome, "cannot be both the outcome and the treatment"));
        }
        for name in &self.covariates {
            let index = position(name)?;
            if let Some((_, role)) = roles.iter().find(|(taken, _)| *taken == index) {
                return Err(Error::column(name, format!("is the {role}, so not a covariate")));
            }
        }
        Ok(())
    }

    /// Replaces the role in an error by the name of the column that plays it.
    fn name_column(&self, error: Error) -> Error {
        let Error::Data { column, row, problem } = error else { return error };
        let name = match (column.as_str(), &self.row_probabilities[..]) {
            ("outcome", _) => self.outcome.clone(),
            ("treatment", _) => self.treatment.clone(),
            ("weights", _) => self.weights.clone(),
            ("probabilities", [(_, name)]) => Some(name.clone()),
            _ => None,
        };
        Error::Data { column: name.unwrap_or(column), row, problem }
    }
}

/// How the column spells the arm that the user calls `label`.
fn spelling<'a>(arms: &'a Cells, label: &'a str) -> &'a str {
    let value = |text: &str| flag(text).map(|(_, value)| value).or(Decimal::Point.read(text));
    let (wanted, plain) = (value(label), folded(label.trim()));
    let alike = |arm: &&str| (wanted.is_some() && value(arm) == wanted) || folded(arm) == plain;
    arms.iter().find(|&arm| arm == label).or_else(|| arms.iter().find(alike)).unwrap_or(label)
}
