//! Expressions as a graph in which equal subexpressions are one node.
//!
//! A sum binds its variables lexically, hiding any outer variable of the same number. Nodes can
//! therefore be shared without renaming; primes appear only in print.

use indexmap::IndexMap;

use crate::graph::Var;

/// A node's position. Children come before their parents, so nothing needs to recurse.
pub(crate) type Id = usize;

/// Where a conditional probability is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Dataset(usize),
    Policy,
}

/// `P(head | given)`, with `given` in increasing order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub origin: Origin,
    pub head: Var,
    pub given: Vec<Var>,
}

/// Each list of nodes is a product.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Term(Term),
    Sum { over: Vec<Var>, body: Vec<Id> },
    Quotient { numerator: Vec<Id>, denominator: Vec<Id> },
}

impl Node {
    pub fn children(&self) -> impl Iterator<Item = Id> + '_ {
        let (first, second): (&[Id], &[Id]) = match self {
            Node::Term(_) => (&[], &[]),
            Node::Sum { body, .. } => (body, &[]),
            Node::Quotient { numerator, denominator } => (numerator, denominator),
        };
        first.iter().chain(second).copied()
    }
}

#[derive(Clone, Debug)]
struct Facts {
    /// In increasing order.
    free: Vec<Var>,
    head: Option<Var>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Expressions {
    nodes: IndexMap<Node, Facts>,
    /// How many mentions of variables and nodes have been built: a measure of time and memory.
    work: usize,
}

impl Expressions {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn work(&self) -> usize {
        self.work
    }

    pub fn node(&self, id: Id) -> &Node {
        self.nodes.get_index(id).expect("ids come from `add`").0
    }

    pub fn as_term(&self, id: Id) -> Option<&Term> {
        match self.node(id) {
            Node::Term(term) => Some(term),
            _ => None,
        }
    }

    pub fn free(&self, id: Id) -> &[Var] {
        &self.nodes[id].free
    }

    pub fn mentions(&self, id: Id, v: Var) -> bool {
        self.free(id).binary_search(&v).is_ok()
    }

    /// The free variables of a product, in increasing order.
    pub fn free_in(&self, ids: impl IntoIterator<Item = Id>) -> Vec<Var> {
        ascending(ids.into_iter().flat_map(|id| self.free(id)).copied())
    }

    /// The variable over which the node is known to sum to one.
    pub fn head(&self, id: Id) -> Option<Var> {
        self.nodes[id].head
    }

    pub fn set_head(&mut self, id: Id, head: Var) {
        self.nodes[id].head = Some(head);
    }

    pub fn term(&mut self, origin: Origin, head: Var, given: impl IntoIterator<Item = Var>) -> Id {
        self.add(Node::Term(Term { origin, head, given: ascending(given) }))
    }

    /// The quotient, less the factors that cancel.
    pub fn quotient(&mut self, mut numerator: Vec<Id>, mut denominator: Vec<Id>) -> Id {
        numerator.sort_unstable();
        denominator.sort_unstable();
        denominator
            .retain(|id| numerator.binary_search(id).map(|at| numerator.remove(at)).is_err());
        match (numerator.as_slice(), denominator.is_empty()) {
            (&[only], true) => only,
            _ => self.add(Node::Quotient { numerator, denominator }),
        }
    }

    pub fn add(&mut self, node: Node) -> Id {
        let mut facts = Facts { free: self.free_in(node.children()), head: None };
        match &node {
            Node::Term(Term { head, given, .. }) => {
                facts = Facts {
                    free: ascending(given.iter().chain([head]).copied()),
                    head: Some(*head),
                };
            }
            Node::Sum { over, .. } => facts.free.retain(|v| over.binary_search(v).is_err()),
            Node::Quotient { .. } => {}
        }
        self.work +=
            facts.free.len() + node.children().map(|id| self.free(id).len()).sum::<usize>();
        let entry = self.nodes.entry(node);
        let id = entry.index();
        entry.or_insert(facts);
        id
    }

    /// `root` and all the nodes below it, children first.
    pub fn below(&self, root: Id) -> Vec<Id> {
        let mut used = vec![false; root + 1];
        used[root] = true;
        for id in (0..=root).rev() {
            if used[id] {
                self.node(id).children().for_each(|child| used[child] = true);
            }
        }
        (0..=root).filter(|&id| used[id]).collect()
    }
}

/// The distinct `items` in increasing order.
pub(crate) fn ascending(items: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut items: Vec<usize> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}
