//! Evaluation on probability tables.

use super::factor::Factor;
use super::grid::{Grid, Levels};
use super::inputs::Supplied;
use super::{ProbabilityTable, TOLERANCE, Tables};
use crate::formula::expression::ascending;
use crate::graph::Var;
use crate::{Error, Formula, Result};

/// A joint distribution: one [`ProbabilityTable`], or a list of tables whose product it is.
///
/// The tables may mention variables that are not in the diagram, such as latent confounders. An
/// experiment's distribution may be given conditionally on its treatments.
#[derive(Clone, Debug)]
pub struct Distribution(Vec<ProbabilityTable>);

impl From<ProbabilityTable> for Distribution {
    fn from(joint: ProbabilityTable) -> Self {
        Self(vec![joint])
    }
}

impl From<Vec<ProbabilityTable>> for Distribution {
    fn from(factors: Vec<ProbabilityTable>) -> Self {
        Self(factors)
    }
}

impl Formula {
    /// Evaluates the formula exactly, by variable elimination.
    ///
    /// The axes of the answer are what the query sets, then what it is given, then the outcome.
    ///
    /// # Errors
    /// If a dataset, variable or policy is missing; a distribution does not sum to 1; the answer
    /// depends on a conditional probability whose condition has probability zero; or a table of
    /// more than 2²⁵ cells is needed.
    pub fn evaluate(&self, tables: &Tables) -> Result<ProbabilityTable> {
        let inputs = tables.matched(self)?;
        let mut levels = Levels::new(self);
        inputs
            .data
            .iter()
            .flat_map(|supplied| &supplied.data.0)
            .for_each(|table| levels.add_table(table));
        // A condition that the answer ignores may be only in a dataset that the formula does not read.
        let unread: Vec<_> = self.question.axes().filter(|&v| !levels.has(v)).collect();
        for table in tables.all().flat_map(|distribution| &distribution.0) {
            for &v in &unread {
                let own = table.levels(self.names.name(v)).unwrap_or_default();
                own.iter().for_each(|level| _ = levels.code(v, level));
            }
        }
        let grid = Grid::new(self, &inputs, levels)?;
        let joints = inputs
            .data
            .iter()
            .map(|supplied| factors(supplied, &grid.levels))
            .collect::<Result<Vec<_>>>()?;
        let values =
            grid.evaluate(|index, vars| marginal(&joints[inputs.position(index)], vars))?;
        Ok(ProbabilityTable { axes: grid.axes(), values })
    }
}

fn marginal(factors: &[Factor], kept: &[Var]) -> Result<Factor> {
    let others = factors.iter().flat_map(|factor| &factor.vars).filter(|v| !kept.contains(v));
    Factor::eliminate(factors.to_vec(), &ascending(others.copied()))
}

/// The tables of a dataset, checked to be a distribution of the variables needed.
fn factors(supplied: &Supplied<'_, Distribution>, levels: &Levels) -> Result<Vec<Factor>> {
    let dataset = supplied.dataset;
    let factors =
        supplied.data.0.iter().map(|table| levels.factor(table)).collect::<Result<Vec<_>>>()?;
    let present = ascending(factors.iter().flat_map(|factor| &factor.vars).copied());
    if let Some(&v) = supplied.vars.iter().find(|v| present.binary_search(v).is_err()) {
        return Err(Error::column(levels.names.name(v), format!("is in no table of {dataset}")));
    }
    let arms = marginal(&factors, &levels.names.find_all(&dataset.randomized)?)?.cells;
    let is_one = |total: f64| (total - 1.0).abs() <= TOLERANCE;
    let total = arms.sum();
    if is_one(total) || (total > 0.0 && arms.iter().all(|&arm| arm == 0.0 || is_one(arm))) {
        return Ok(factors);
    }
    Err(Error::Design(format!("the probabilities of {dataset} sum to {total}, not 1")))
}
