//! Builds sums in their simplest form, using the independences of each dataset's graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use petgraph::unionfind::UnionFind;

use super::expression::{Expressions, Id, Node, Origin, Term, ascending};
use crate::graph::{Graph, Var};

/// Removing a sum may widen a term to this many conditions. Beyond it, the cells of a sample thin
/// out faster than the formula gains in clarity.
const NARROW: usize = 3;

pub(crate) struct Simplifier {
    pub expressions: Expressions,
    /// The graph of each dataset in use.
    pub graphs: Vec<Option<Arc<Graph>>>,
}

impl Simplifier {
    pub fn graph(&self, dataset: usize) -> &Arc<Graph> {
        self.graphs[dataset].as_ref().expect("a dataset in use has its graph")
    }

    /// `P(head | given)`, less the conditions that are d-separated from `head`.
    pub fn conditional(&mut self, dataset: usize, head: Var, given: &[Var]) -> Id {
        let given = self.graph(dataset).requisite(head, given);
        self.expressions.term(Origin::Dataset(dataset), head, given)
    }

    /// The sum of a product, as a product. It goes quickest with `over` listed parents first.
    pub fn sum(&mut self, over: &[Var], factors: &[Id]) -> Vec<Id> {
        let place: HashMap<Var, usize> =
            over.iter().enumerate().map(|(place, &v)| (v, place)).collect();
        let places = |expressions: &Expressions, id: Id| -> Vec<usize> {
            expressions.free(id).iter().filter_map(|v| place.get(v).copied()).collect()
        };
        let mut slots: Vec<Option<Id>> = Vec::new();
        let mut users: Vec<Vec<usize>> = vec![Vec::new(); over.len()];
        let mut pending: BTreeSet<usize> = (0..over.len()).collect();
        let mut incoming = factors.to_vec();
        loop {
            for id in incoming.drain(..) {
                places(&self.expressions, id)
                    .into_iter()
                    .for_each(|place| users[place].push(slots.len()));
                slots.push(Some(id));
            }
            let Some(next) = pending.pop_last() else { break };
            users[next].retain(|&slot| slots[slot].is_some());
            let ids: Vec<Id> = users[next].iter().filter_map(|&slot| slots[slot]).collect();
            if let Some(replacements) = self.eliminate(over[next], &ids) {
                users[next].drain(..).for_each(|slot| slots[slot] = None);
                pending.extend(
                    ids.iter().flat_map(|&id| places(&self.expressions, id)).filter(|&p| p != next),
                );
                incoming = replacements;
            }
        }

        // Factors that share no summed variable go into separate sums, or into none.
        let mut linked = UnionFind::new(slots.len());
        for users in &mut users {
            users.retain(|&slot| slots[slot].is_some());
            for &[user, next] in users.array_windows() {
                linked.union(user, next);
            }
        }
        let mut sums: BTreeMap<usize, (Vec<Var>, Vec<Id>)> = BTreeMap::new();
        for (slot, id) in slots.iter().enumerate() {
            if let Some(id) = id {
                sums.entry(linked.find_mut(slot)).or_default().1.push(*id);
            }
        }
        for (&v, users) in over.iter().zip(&users).filter(|(_, users)| !users.is_empty()) {
            sums.entry(linked.find_mut(users[0])).or_default().0.push(v);
        }
        let finish = |(over, mut body): (Vec<Var>, Vec<Id>)| {
            body.sort_unstable();
            if over.is_empty() {
                body[0]
            } else {
                self.expressions.add(Node::Sum { over: ascending(over), body })
            }
        };
        sums.into_values().map(finish).collect()
    }

    /// Rewrites a sum whose value does not depend on `idle` so that it does not mention it, by
    /// averaging over `idle` with weights that let the new sum be eliminated.
    pub fn without_idle(&mut self, id: Id, idle: Var) -> Option<Id> {
        let Node::Sum { over, body } = self.expressions.node(id).clone() else { return None };
        let (mut users, mut others): (Vec<Id>, Vec<Id>) =
            body.iter().partition(|&&id| self.expressions.mentions(id, idle));
        let terms = users.iter().filter_map(|&id| self.expressions.as_term(id));
        let Term { origin, given, .. } = terms.min_by_key(|term| term.given.len())?.clone();
        let given = given.into_iter().filter(|v| *v != idle && !over.contains(v));
        users.push(self.expressions.term(origin, idle, given));
        others.extend(self.eliminate(idle, &users)?);
        let product = self.sum(&over, &others);
        Some(self.expressions.quotient(product, Vec::new()))
    }

    /// The sum over `v` of the product of `factors`, if it can be written without a sum.
    ///
    /// Bayes' rule turns `P(v | u) P(h | v, u)` into `P(h | u) P(v | h, u)`. Once that is done for
    /// every factor that conditions on `v`, the last `P(v | …)` sums to one.
    fn eliminate(&mut self, v: Var, factors: &[Id]) -> Option<Vec<Id>> {
        if matches!(factors, &[only] if self.expressions.head(only) == Some(v)) {
            return Some(Vec::new());
        }
        let mut terms: Vec<&Term> =
            factors.iter().map(|&id| self.expressions.as_term(id)).collect::<Option<_>>()?;
        let own = terms.swap_remove(terms.iter().position(|term| term.head == v)?);
        let Origin::Dataset(dataset) = own.origin else { return None };
        if terms.iter().any(|term| term.origin != own.origin) {
            return None;
        }
        let graph = self.graph(dataset);
        terms.sort_by_key(|term| graph.rank(term.head));
        let widest =
            terms.iter().chain([&own]).fold(NARROW, |widest, term| widest.max(term.given.len()));
        let extends = |head: Var, given: &[Var], all: &[Var]| {
            given.len() == all.len() || graph.requisite(head, all).iter().all(|g| given.contains(g))
        };

        let (mut conditions, mut reversed) = (own.given.clone(), Vec::new());
        for term in terms {
            let with_v = ascending(conditions.iter().chain(&term.given).copied());
            let mut shared: Vec<Var> = with_v.iter().copied().filter(|&g| g != v).collect();
            let licensed = shared.len() <= widest
                && term.head != v
                && !shared.contains(&term.head)
                && extends(v, &conditions, &shared)
                && extends(term.head, &term.given, &with_v);
            if !licensed {
                return None;
            }
            reversed.push((term.head, shared.clone()));
            shared.push(term.head);
            conditions = shared;
        }
        Some(reversed.iter().map(|(head, given)| self.conditional(dataset, *head, given)).collect())
    }
}
