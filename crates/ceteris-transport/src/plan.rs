//! Finds what to measure in the target.
//!
//! Measuring more never hurts. So the variables left out of a largest set that fails form a *need*:
//! every sufficient set holds one of them. The search meets the known needs as cheaply as it can,
//! and learns a new need whenever that proves not to be enough.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use serde::Serialize;

use crate::dataset::Evidence;
use crate::decide::decide;
use crate::error::invalid;
use crate::graph::{Var, VarSet};
use crate::names::{owned, quoted};
use crate::query::Question;
use crate::{Dataset, Query, Result, SelectionDiagram};

const MAX_CANDIDATES: usize = 500_000;

/// Searches for the sets of variables whose measurement in the target makes a query identifiable.
///
/// ```
/// use ceteris_transport::SelectionDiagram;
///
/// let diagram: SelectionDiagram = "A -> B -> Y; X -> Y; [S] -> A".parse()?;
/// let plans = diagram.planner("P*(Y | do(X))".parse()?).cost("A", 5.0).cheapest(10)?;
/// let sets: Vec<_> = plans.iter().map(|plan| plan.variables.join(" ")).collect();
/// assert_eq!(sets, ["B", "Y X", "A"]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Planner<'a> {
    diagram: &'a SelectionDiagram,
    query: Query,
    datasets: Vec<Dataset>,
    costs: Vec<(String, f64)>,
    unmeasurable: Vec<String>,
}

/// A set of variables that suffices if measured together in the target, and has none to spare.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MeasurementPlan {
    /// The variables, in the diagram's order. None, if the data in hand already suffice.
    pub variables: Vec<String>,
    /// The sum of their costs.
    pub cost: f64,
}

impl SelectionDiagram {
    /// Starts planning for `query`, with the source's observational data in hand and every variable
    /// costing 1.
    pub fn planner(&self, query: Query) -> Planner<'_> {
        Planner {
            diagram: self,
            query,
            datasets: vec![Dataset::source()],
            costs: Vec::new(),
            unmeasurable: Vec::new(),
        }
    }
}

impl Planner<'_> {
    /// Replaces the list of datasets already in hand.
    pub fn datasets(self, datasets: &[Dataset]) -> Self {
        Self { datasets: datasets.to_vec(), ..self }
    }

    /// Sets the cost of measuring `variable`.
    pub fn cost(mut self, variable: &str, cost: f64) -> Self {
        self.costs.push((variable.to_owned(), cost));
        self
    }

    /// Rules out measuring `variables` in the target.
    pub fn unmeasurable(mut self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.unmeasurable.extend(owned(variables));
        self
    }

    /// Up to `count` minimal sets, cheapest first. There are none if no measurement is enough.
    ///
    /// # Errors
    /// If the query is invalid or about the source, a name is unknown, a cost is negative or not
    /// finite, or the search passes 500,000 candidate sets.
    pub fn cheapest(&self, count: usize) -> Result<Vec<MeasurementPlan>> {
        let names = &self.diagram.names;
        self.query.require_target()?;
        let question = self.query.resolve(self.diagram)?;
        let mut costs = vec![1.0; names.len()];
        for (name, cost) in &self.costs {
            if !(cost.is_finite() && *cost >= 0.0) {
                let name = quoted(name);
                return Err(invalid(format!(
                    "the cost of {name} is {cost}; it must be finite and not negative"
                )));
            }
            costs[names.find(name)?] = *cost;
        }
        let mut measurable = self.diagram.target.ancestors(question.relevant().ones());
        names.find_all(&self.unmeasurable)?.into_iter().for_each(|v| measurable.remove(v));
        let evidence = self
            .diagram
            .evidence(&self.query, &[&self.datasets[..], &[Dataset::target()]].concat())?;

        let sets = Search { question, evidence, costs: &costs, measurable, needs: Vec::new() }
            .run(count)?;
        let plan = |set: &VarSet| MeasurementPlan {
            variables: names.owned(set.ones()),
            cost: total(&costs, set),
        };
        Ok(sets.iter().map(plan).collect())
    }
}

fn total(costs: &[f64], set: &VarSet) -> f64 {
    set.ones().fold(0.0, |total, v| total + costs[v])
}

struct Search<'a> {
    question: Question,
    /// The last is the survey being planned.
    evidence: Vec<Evidence>,
    costs: &'a [f64],
    measurable: VarSet,
    needs: Vec<Vec<Var>>,
}

/// The sets that hold all of `chosen` and none of `barred`. None of them suffices below `bound`.
struct Branch {
    bound: f64,
    chosen: VarSet,
    barred: VarSet,
}

impl Search<'_> {
    fn run(mut self, count: usize) -> Result<Vec<VarSet>> {
        let nothing = self.question.graph.set([]);
        let mut queue =
            BinaryHeap::from([Branch { bound: 0.0, chosen: nothing.clone(), barred: nothing }]);
        let (mut found, mut candidates) = (Vec::<VarSet>::new(), 0);
        while found.len() < count
            && let Some(Branch { bound, chosen, mut barred }) = queue.pop()
        {
            if found.iter().any(|set| set.is_subset(&chosen)) {
                continue;
            }
            let open = self.open_needs(&chosen, &barred);
            let tighter = self.bound(&chosen, &open);
            if tighter > bound {
                queue.extend(tighter.is_finite().then_some(Branch {
                    bound: tighter,
                    chosen,
                    barred,
                }));
            } else if let Some(need) = open.first() {
                candidates += need.len();
                if candidates > MAX_CANDIDATES {
                    return Err(invalid(format!(
                        "the search passed {MAX_CANDIDATES} candidate sets; ask for fewer plans, or rule out some variables"
                    )));
                }
                for &v in need {
                    let mut chosen = chosen.clone();
                    chosen.insert(v);
                    queue.push(Branch { bound, chosen, barred: barred.clone() });
                    barred.insert(v);
                }
            } else if !self.suffices(&chosen)? {
                let (rest, mut need) =
                    (self.measurable.difference(&chosen).collect::<Vec<_>>(), Vec::new());
                self.grow(&mut chosen.clone(), &rest, &mut need)?;
                self.needs.push(need);
                queue.push(Branch { bound, chosen, barred });
            } else if self.is_minimal(&chosen)? {
                found.push(chosen);
            }
        }
        Ok(found)
    }

    fn suffices(&mut self, measured: &VarSet) -> Result<bool> {
        self.evidence.last_mut().expect("the survey is listed").measure(measured.clone());
        Ok(decide(&self.question, &self.evidence)?.is_ok())
    }

    fn is_minimal(&mut self, set: &VarSet) -> Result<bool> {
        for v in set.ones() {
            let mut smaller = set.clone();
            smaller.remove(v);
            if self.open_needs(&smaller, &VarSet::new()).is_empty() && self.suffices(&smaller)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds to `failing` all of `rest` that leaves it failing, by halves. The others are the `need`.
    fn grow(&mut self, failing: &mut VarSet, rest: &[Var], need: &mut Vec<Var>) -> Result<()> {
        let mut larger = failing.clone();
        larger.extend(rest.iter().copied());
        if !self.suffices(&larger)? {
            *failing = larger;
        } else if rest.len() <= 1 {
            need.extend(rest);
        } else {
            let (first, second) = rest.split_at(rest.len() / 2);
            self.grow(failing, first, need)?;
            self.grow(failing, second, need)?;
        }
        Ok(())
    }

    /// The needs that `chosen` does not meet, less what is `barred`, shortest first.
    fn open_needs(&self, chosen: &VarSet, barred: &VarSet) -> Vec<Vec<Var>> {
        let open = self.needs.iter().filter(|need| need.iter().all(|&v| !chosen[v]));
        let mut open: Vec<Vec<Var>> =
            open.map(|need| need.iter().copied().filter(|&v| !barred[v]).collect()).collect();
        open.sort_by_key(Vec::len);
        open
    }

    /// Each need in turn takes what it can of its members' costs, so no cost is counted twice.
    fn bound(&self, chosen: &VarSet, open: &[Vec<Var>]) -> f64 {
        let mut unspent = self.costs.to_vec();
        open.iter().fold(total(self.costs, chosen), |bound, need| {
            let least = need.iter().fold(f64::INFINITY, |least, &v| least.min(unspent[v]));
            need.iter().for_each(|&v| unspent[v] -= least);
            bound + least
        })
    }
}

/// The lowest bound is the greatest, and among equals the branch that is furthest along.
impl Ord for Branch {
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .bound
            .total_cmp(&self.bound)
            .then_with(|| self.chosen.count_ones(..).cmp(&other.chosen.count_ones(..)))
    }
}

impl PartialOrd for Branch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Branch {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Branch {}
