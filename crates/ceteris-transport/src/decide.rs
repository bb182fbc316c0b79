//! Decides where each factor of a query can come from. This works on sets alone; `derive` turns
//! its decision into a formula.
//!
//! The query is a ratio of sums of the c-factors `Q[C]` of its relevant districts. A dataset
//! supplies `Q[C]` if it leaves the mechanisms of `C` alone and confounding lets them be isolated. A
//! dataset that lacks some variables can still supply a whole block: the districts that those
//! variables tie together, with the variables summed out (a c*-factor).

use crate::Result;
use crate::dataset::Evidence;
use crate::graph::{Graph, Var, VarSet};
use crate::query::Question;

/// A factor of the query, and the dataset it comes from.
pub(crate) struct Piece {
    pub evidence: usize,
    pub block: Vec<Var>,
    /// How to isolate each district of the block's measured variables.
    pub routes: Vec<Route>,
}

/// The steps from a dataset's joint distribution to one c-factor. Each set has parents first.
pub(crate) struct Route {
    /// A district of an ancestral set, whose c-factor is a product of plain conditionals.
    pub start: Vec<Var>,
    pub steps: Vec<Step>,
}

/// Sums variables out of the current c-factor, and keeps one district of what is left.
pub(crate) struct Step {
    pub summed: Vec<Var>,
    pub district: Vec<Var>,
}

/// Why one dataset cannot supply a block.
pub(crate) enum Fault {
    Differs(Vec<Var>),
    Randomized(Vec<Var>),
    Unmeasured(Vec<Var>),
    Hedge { inner: Vec<Var>, outer: Vec<Var> },
}

/// A district that no dataset supplies, with the block that each was asked for and its fault.
pub(crate) struct Failure {
    pub district: Vec<Var>,
    pub faults: Vec<(Vec<Var>, Fault)>,
}

/// Finds a dataset for every relevant mechanism that no policy sets, preferring earlier datasets.
pub(crate) fn decide(
    question: &Question,
    evidence: &[Evidence],
) -> Result<Result<Vec<Piece>, Failure>> {
    let graph = &*question.graph;
    let relevant = question.relevant();
    let by_policy = graph.set(question.policies.iter().map(|(v, _)| *v));
    let mut summed = relevant.clone();
    question.axes().for_each(|v| summed.remove(v));
    let search = Search { graph, relevant: &relevant, summed: &summed, by_policy: &by_policy };

    // A block takes the place of all its districts, so single districts wait until blocks are known.
    let (mut singles, mut pieces, mut in_blocks) = (Vec::new(), Vec::new(), graph.set([]));
    'districts: for district in graph.districts(&relevant) {
        if by_policy[district[0]] || in_blocks[district[0]] {
            continue;
        }
        for (index, evidence) in evidence.iter().enumerate() {
            if let Ok(routes) = search.supply(&district, evidence, false)? {
                singles.push(Piece { evidence: index, block: district, routes });
                continue 'districts;
            }
        }
        let mut faults = Vec::new();
        for (index, evidence) in evidence.iter().enumerate() {
            let block = search.block(&district, evidence);
            let is_free = block.iter().all(|&v| !in_blocks[v]);
            match search.supply(&block, evidence, is_free)? {
                Ok(routes) => {
                    in_blocks.extend(block.iter().copied());
                    pieces.push(Piece { evidence: index, block, routes });
                    continue 'districts;
                }
                Err(fault) => faults.push((block, fault)),
            }
        }
        return Ok(Err(Failure { district, faults }));
    }
    pieces.extend(singles.into_iter().filter(|single| !in_blocks[single.block[0]]));
    Ok(Ok(pieces))
}

struct Search<'a> {
    graph: &'a Graph,
    relevant: &'a VarSet,
    /// The relevant variables that the query does not mention.
    summed: &'a VarSet,
    by_policy: &'a VarSet,
}

impl Search<'_> {
    /// `district` with all that is tied to it by variables that are summed out and unmeasured.
    fn block(&self, district: &[Var], evidence: &Evidence) -> Vec<Var> {
        let graph = self.graph;
        let hidden = |v: Var| self.summed[v] && !evidence.measured[v];
        let block = graph.reach(district.iter().copied(), |v| {
            let parents = graph.parents(v).filter(|&p| hidden(p));
            let children = graph.children(v).take(if hidden(v) { usize::MAX } else { 0 });
            parents.chain(children).chain(graph.siblings(v)).filter(|&next| self.relevant[next])
        });
        graph.sorted(block.ones())
    }

    /// How `evidence` supplies `block`, with its unmeasured members summed out if `may_sum`.
    fn supply(
        &self,
        block: &[Var],
        evidence: &Evidence,
        may_sum: bool,
    ) -> Result<Result<Vec<Route>, Fault>> {
        let members = |test: &dyn Fn(Var) -> bool| -> Option<Vec<Var>> {
            Some(block.iter().copied().filter(|&v| test(v)).collect())
                .filter(|vars: &Vec<_>| !vars.is_empty())
        };
        if let Some(vars) = members(&|v| evidence.differing[v] && !self.by_policy[v]) {
            return Ok(Err(Fault::Differs(vars)));
        }
        if let Some(vars) = members(&|v| evidence.randomized.contains(&v) && !self.by_policy[v]) {
            return Ok(Err(Fault::Randomized(vars)));
        }
        // No dataset was gathered under the policy, so none has it summed into a block.
        let may_sum = may_sum && block.iter().all(|&v| !self.by_policy[v]);
        let scope = self.graph.family(block);
        let missing: Vec<Var> = scope
            .difference(&evidence.measured)
            .filter(|&v| !(may_sum && self.summed[v]))
            .collect();
        if !missing.is_empty() {
            return Ok(Err(Fault::Unmeasured(missing)));
        }
        let graph = evidence.graph()?;
        let measured = graph.set(block.iter().copied().filter(|&v| evidence.measured[v]));
        Ok(graph
            .districts(&measured)
            .into_iter()
            .map(|district| isolate(graph, district))
            .collect())
    }
}

/// Tian's IDENTIFY: shrinks a district by turns to the ancestors of `wanted` and to their district.
fn isolate(graph: &Graph, wanted: Vec<Var>) -> Result<Route, Fault> {
    let mut current = graph.district(wanted[0], |_| true);
    if current.count_ones(..) > wanted.len() {
        let ancestors = graph.ancestors(wanted.iter().copied());
        current = graph.district(wanted[0], |v| ancestors[v]);
    }
    let mut route = Route { start: graph.sorted(current.ones()), steps: Vec::new() };
    while current.count_ones(..) > wanted.len() {
        let ancestors =
            graph.reach(wanted.iter().copied(), |v| graph.parents(v).filter(|&p| current[p]));
        if ancestors == current {
            return Err(Fault::Hedge { inner: wanted, outer: graph.sorted(current.ones()) });
        }
        let summed = current.difference(&ancestors).collect();
        current = graph.district(wanted[0], |v| ancestors[v]);
        route.steps.push(Step { summed, district: graph.sorted(current.ones()) });
    }
    Ok(route)
}
