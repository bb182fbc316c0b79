//! Turns a decision into an expression.
//!
//! A c-factor is kept as one *kernel* per variable: the variable's conditional distribution, within
//! that c-factor, given those before it. Marginalising and taking a district then change only the
//! kernels that mention a summed variable.

use std::collections::HashMap;
use std::sync::Arc;

use super::expression::{Expressions, Id, Origin};
use super::simplify::Simplifier;
use crate::Result;
use crate::dataset::Evidence;
use crate::decide::{Piece, Route, Step};
use crate::error::invalid;
use crate::graph::{Graph, Var};
use crate::query::Question;

const MAX_WORK: usize = 100_000_000;

/// The expression for `question`, given the `pieces` that supply it.
pub(crate) fn derive(
    question: &Question,
    evidence: &[Evidence],
    pieces: &[Piece],
) -> Result<(Simplifier, Id)> {
    let mut algebra =
        Simplifier { expressions: Expressions::default(), graphs: vec![None; evidence.len()] };
    let relevant = question.relevant();
    let conditions = question.graph.set(question.conditions());

    // A dataset in which the same, unchanged mechanisms are relevant holds the answer as it stands.
    let holds_answer = |evidence: &Evidence| {
        question.policies.iter().all(|(v, _)| !relevant[*v])
            && evidence.randomized.iter().all(|&v| !relevant[v])
            && evidence.differing.is_disjoint(&relevant)
            && question.axes().all(|v| evidence.measured[v])
            && evidence.unprojected.relevant(&question.outcome, &conditions) == relevant
    };
    if let Some(dataset) = evidence.iter().position(holds_answer) {
        algebra.graphs[dataset] = Some(Arc::clone(evidence[dataset].graph()?));
        let mut given: Vec<Var> = conditions.ones().collect();
        let mut chain = Vec::new();
        for v in question.graph.sorted(question.outcome.iter().copied()) {
            chain.push(algebra.conditional(dataset, v, &given));
            given.push(v);
        }
        let root = algebra.expressions.quotient(chain, Vec::new());
        return Ok((algebra, root));
    }

    let mut factors = Vec::new();
    let mut unconditioned = &relevant ^ &(&relevant & &conditions);
    for (v, inputs) in question.policies.iter().filter(|(v, _)| relevant[*v]) {
        factors.push(algebra.expressions.term(Origin::Policy, *v, inputs.iter().copied()));
    }
    for piece in pieces {
        let evidence = &evidence[piece.evidence];
        algebra.graphs[piece.evidence] = Some(Arc::clone(evidence.graph()?));
        piece
            .block
            .iter()
            .filter(|&&v| !evidence.measured[v])
            .for_each(|&v| unconditioned.remove(v));
        for route in &piece.routes {
            factors.extend(follow(&mut algebra, piece.evidence, route)?);
        }
    }

    let everything = question.graph.sorted(unconditioned.ones());
    let nuisances: Vec<Var> =
        everything.iter().copied().filter(|v| !question.outcome.contains(v)).collect();
    let numerator = algebra.sum(&nuisances, &factors);
    let is_normalized = relevant.is_disjoint(&conditions);
    let denominator = if is_normalized { Vec::new() } else { algebra.sum(&everything, &factors) };
    let root = algebra.expressions.quotient(numerator, denominator);
    Ok((algebra, root))
}

/// The kernels of the c-factor at the end of `route`.
fn follow(algebra: &mut Simplifier, dataset: usize, route: &Route) -> Result<Vec<Id>> {
    let graph = Arc::clone(algebra.graph(dataset));
    let start = graph.set(route.start.iter().copied());
    let mut kernels = Vec::new();
    for &v in &route.start {
        let earlier = graph.district(v, |s| start[s] && graph.rank(s) < graph.rank(v));
        let mut given = graph.family(&earlier.ones().collect::<Vec<_>>());
        given.remove(v);
        kernels.push((v, algebra.expressions.term(Origin::Dataset(dataset), v, given.ones())));
        within_budget(algebra)?;
    }
    let Some(last) = route.steps.last() else {
        return Ok(kernels.into_iter().map(|(_, id)| id).collect());
    };
    for step in &route.steps {
        kernels = marginalize(algebra, &graph, &kernels, step)?;
    }

    // The c-factor depends only on its district and their parents, whatever else it mentions.
    let mut ids: Vec<Id> = kernels.iter().map(|(_, id)| *id).collect();
    let family = graph.family(&last.district);
    let idle = algebra.expressions.free_in(ids.iter().copied()).into_iter().filter(|&v| !family[v]);
    for v in graph.sorted(idle).into_iter().rev() {
        let users: Vec<usize> =
            (0..ids.len()).filter(|&i| algebra.expressions.mentions(ids[i], v)).collect();
        if let &[user] = users.as_slice()
            && let Some(simpler) = algebra.without_idle(ids[user], v)
        {
            algebra.expressions.set_head(simpler, kernels[user].0);
            ids[user] = simpler;
        }
    }
    Ok(ids)
}

/// The kernels of `step.district`, once `step.summed` is summed out of the product of `kernels`.
fn marginalize(
    algebra: &mut Simplifier,
    graph: &Graph,
    kernels: &[(Var, Id)],
    step: &Step,
) -> Result<Vec<(Var, Id)>> {
    let (summed, kept) =
        (graph.set(step.summed.iter().copied()), graph.set(step.district.iter().copied()));
    let mut users: HashMap<Var, Vec<Var>> = HashMap::new();
    let kernel_of: HashMap<Var, Id> = kernels.iter().copied().collect();
    let mut result = Vec::new();
    for &(v, id) in kernels {
        let expressions = &algebra.expressions;
        let summed_in =
            |v: Var| expressions.free(kernel_of[&v]).iter().copied().filter(|&s| summed[s]);
        summed_in(v).for_each(|s| users.entry(s).or_default().push(v));
        if !kept[v] {
            continue;
        }
        // Later kernels sum to one, and earlier ones cancel unless summed variables link them to v's.
        let linked = graph.reach([v], |v| {
            let later_users = users.get(&v).into_iter().flatten().copied();
            summed_in(v).chain(later_users)
        });
        let over = graph.sorted(linked.intersection(&summed));
        let mut factors: Vec<Id> =
            linked.ones().filter(|&other| other != v).map(|v| kernel_of[&v]).collect();
        let denominator = algebra.sum(&over, &factors);
        factors.push(id);
        let numerator = algebra.sum(&over, &factors);
        let kernel = algebra.expressions.quotient(numerator, denominator);
        algebra.expressions.set_head(kernel, v);
        result.push((v, kernel));
        within_budget(algebra)?;
    }
    Ok(result)
}

fn within_budget(algebra: &Simplifier) -> Result<()> {
    if algebra.expressions.work() > MAX_WORK {
        return Err(invalid(format!(
            "the query is identifiable, but its formula would mention variables over {MAX_WORK} times"
        )));
    }
    Ok(())
}
