//! Acyclic directed mixed graphs over numbered variables, and the walks that identification needs.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex, UnGraph};

use crate::Result;
use crate::error::invalid;

/// A variable's position in its diagram's list of names.
pub(crate) type Var = usize;
pub(crate) type VarSet = FixedBitSet;
pub(crate) type Edge = (Var, Var);

/// The most edges that a diagram, or a projection of it, may have.
pub(crate) const MAX_EDGES: usize = 2_000_000;

/// The variables of a directed cycle, each a parent of the next.
#[derive(Debug)]
pub(crate) struct Cycle(pub Vec<Var>);

/// Arrows, plus a bidirected edge for each latent confounder.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    arrows: DiGraph<(), ()>,
    confounders: UnGraph<(), ()>,
    order: Vec<Var>,
    rank: Vec<usize>,
}

impl Graph {
    /// Repeated edges count once, and the order of the edges makes no difference.
    pub fn new(
        size: usize,
        arrows: impl IntoIterator<Item = Edge>,
        confounders: impl IntoIterator<Item = Edge>,
    ) -> Result<Self, Cycle> {
        let arrows: DiGraph<(), ()> = assemble(size, arrows);
        let confounders =
            assemble(size, confounders.into_iter().map(|(a, b)| (a.min(b), a.max(b))));
        let order: Vec<Var> = match toposort(&arrows, None) {
            Ok(order) => order.into_iter().map(NodeIndex::index).collect(),
            Err(cycle) => return Err(find_cycle(&arrows, cycle.node_id())),
        };
        let mut rank = vec![0; size];
        for (position, &v) in order.iter().enumerate() {
            rank[v] = position;
        }
        Ok(Self { arrows, confounders, order, rank })
    }

    pub fn size(&self) -> usize {
        self.order.len()
    }

    /// All the variables, parents first.
    pub fn order(&self) -> &[Var] {
        &self.order
    }

    pub fn rank(&self, v: Var) -> usize {
        self.rank[v]
    }

    /// `vars`, parents first.
    pub fn sorted(&self, vars: impl IntoIterator<Item = Var>) -> Vec<Var> {
        let mut vars: Vec<Var> = vars.into_iter().collect();
        vars.sort_unstable_by_key(|&v| self.rank[v]);
        vars
    }

    pub fn parents(&self, v: Var) -> impl Iterator<Item = Var> + '_ {
        self.arrows.neighbors_directed(NodeIndex::new(v), Incoming).map(NodeIndex::index)
    }

    pub fn children(&self, v: Var) -> impl Iterator<Item = Var> + '_ {
        self.arrows.neighbors_directed(NodeIndex::new(v), Outgoing).map(NodeIndex::index)
    }

    /// The variables that share a latent confounder with `v`.
    pub fn siblings(&self, v: Var) -> impl Iterator<Item = Var> + '_ {
        self.confounders.neighbors(NodeIndex::new(v)).map(NodeIndex::index)
    }

    pub fn arrows(&self) -> impl Iterator<Item = Edge> + '_ {
        self.arrows.raw_edges().iter().rev().map(|e| (e.source().index(), e.target().index()))
    }

    pub fn confounders(&self) -> impl Iterator<Item = Edge> + '_ {
        self.confounders.raw_edges().iter().rev().map(|e| (e.source().index(), e.target().index()))
    }

    pub fn set(&self, vars: impl IntoIterator<Item = Var>) -> VarSet {
        let mut set = VarSet::with_capacity(self.size());
        set.extend(vars);
        set
    }

    pub fn everything(&self) -> VarSet {
        let mut set = VarSet::with_capacity(self.size());
        set.insert_range(..);
        set
    }

    /// `starts` and whatever repeated `step`s lead to.
    pub fn reach<I: Iterator<Item = Var>>(
        &self,
        starts: impl IntoIterator<Item = Var>,
        step: impl Fn(Var) -> I,
    ) -> VarSet {
        let mut seen = self.set([]);
        let mut stack: Vec<Var> = starts.into_iter().filter(|&v| !seen.put(v)).collect();
        while let Some(v) = stack.pop() {
            stack.extend(step(v).filter(|&next| !seen.put(next)));
        }
        seen
    }

    /// `vars` with their ancestors.
    pub fn ancestors(&self, vars: impl IntoIterator<Item = Var>) -> VarSet {
        self.reach(vars, |v| self.parents(v))
    }

    /// `vars` with their parents.
    pub fn family(&self, vars: &[Var]) -> VarSet {
        self.set(vars.iter().flat_map(|&v| self.parents(v).chain([v])))
    }

    /// The district of `v` in the subgraph of the variables that are `inside`.
    pub fn district(&self, v: Var, inside: impl Fn(Var) -> bool) -> VarSet {
        self.reach([v], |v| self.siblings(v).filter(|&s| inside(s)))
    }

    /// The districts of the subgraph on `inside`, each with parents first.
    pub fn districts(&self, inside: &VarSet) -> Vec<Vec<Var>> {
        let mut seen = self.set([]);
        let mut districts = Vec::new();
        for v in self.sorted(inside.ones()) {
            if !seen[v] {
                let district = self.district(v, |s| inside[s]);
                seen.union_with(&district);
                districts.push(self.sorted(district.ones()));
            }
        }
        districts
    }

    /// The variables whose mechanisms `P(outcome | given)` depends on. All others cancel.
    pub fn relevant(&self, outcome: &[Var], given: &VarSet) -> VarSet {
        let ancestors = self.ancestors(given.ones().chain(outcome.iter().copied()));
        self.reach(outcome.iter().copied(), |v| {
            let parents = self.parents(v).filter(|&p| !given[p]);
            let children = self.children(v).take(if given[v] { 0 } else { usize::MAX });
            parents.chain(children).chain(self.siblings(v)).filter(|&next| ancestors[next])
        })
    }

    /// The members of `given` that `P(v | given)` depends on; the rest are d-separated from `v`.
    pub fn requisite(&self, v: Var, given: &[Var]) -> Vec<Var> {
        let observed = self.set(given.iter().copied());
        // Nothing later in the order than all of these can be an ancestor of any of them.
        let last = given.iter().fold(self.rank[v], |last, &g| last.max(self.rank[g]));
        let (mut ascended, mut descended, mut met) = (self.set([]), self.set([]), self.set([]));
        let mut stack = vec![(v, false)];
        while let Some((v, by_arrowhead)) = stack.pop() {
            if self.rank[v] > last {
                continue;
            }
            met.insert(v);
            if observed[v] == by_arrowhead && !ascended.put(v) {
                stack.extend(self.parents(v).map(|p| (p, false)));
                stack.extend(self.siblings(v).map(|s| (s, true)));
            }
            if !observed[v] && !descended.put(v) {
                stack.extend(self.children(v).map(|c| (c, true)));
            }
        }
        given.iter().copied().filter(|&g| met[g]).collect()
    }

    /// Gives each listed variable new parents, and no confounders.
    pub fn rewired(&self, new_parents: &[(Var, Vec<Var>)]) -> Result<Self, Cycle> {
        let cut = self.set(new_parents.iter().map(|(v, _)| *v));
        let added = new_parents.iter().flat_map(|(v, parents)| parents.iter().map(|&p| (p, *v)));
        Self::new(
            self.size(),
            self.arrows().filter(|&(_, child)| !cut[child]).chain(added),
            self.confounders().filter(|&(a, b)| !cut[a] && !cut[b]),
        )
    }

    /// The graph of an experiment on `treatments`, which may be assigned jointly.
    pub fn randomized(&self, treatments: &[Var]) -> Result<Self> {
        within_edge_limit(treatments.len().pow(2) / 2)?;
        let cut = self.set(treatments.iter().copied());
        let confounders = self.confounders().filter(|&(a, b)| !cut[a] && !cut[b]);
        let arrows = self.arrows().filter(|&(_, child)| !cut[child]);
        let graph =
            Self::new(self.size(), arrows, confounders.chain(pairs(treatments, treatments)));
        Ok(graph.expect("removing arrows makes no cycle"))
    }

    /// The first `kept` variables on the directed paths that start at `v`: `v` itself, if kept.
    pub fn nearest_kept(&self, v: Var, kept: &VarSet) -> Vec<Var> {
        if kept[v] {
            return vec![v];
        }
        let below =
            self.reach([v], |v| self.children(v).take(if kept[v] { 0 } else { usize::MAX }));
        below.intersection(kept).collect()
    }

    /// The latent projection onto `kept`. The other variables keep their numbers but no edges.
    pub fn projected(&self, kept: &VarSet) -> Result<Self> {
        let (mut arrows, mut confounders) = (BTreeSet::new(), BTreeSet::new());
        for (parent, child) in self.arrows().filter(|&(parent, _)| kept[parent]) {
            arrows.extend(self.nearest_kept(child, kept).into_iter().map(|v| (parent, v)));
            within_edge_limit(arrows.len())?;
        }
        // A hidden variable confounds what it reaches, and one with a hidden parent adds nothing.
        let hidden_roots = kept.zeroes().filter(|&v| self.parents(v).all(|p| kept[p]));
        let mut ends = BTreeSet::new();
        for (a, b) in hidden_roots.map(|v| (v, v)).chain(self.confounders()) {
            let (a, b) = (self.nearest_kept(a, kept), self.nearest_kept(b, kept));
            within_edge_limit(a.len() * b.len() / 2)?;
            if ends.insert((a.clone(), b.clone())) {
                confounders.extend(pairs(&a, &b).map(|(a, b)| (a.min(b), a.max(b))));
                within_edge_limit(confounders.len())?;
            }
        }
        Ok(Self::new(self.size(), arrows, confounders).expect("projection makes no cycle"))
    }
}

pub(crate) fn within_edge_limit(edges: usize) -> Result<()> {
    if edges > MAX_EDGES {
        return Err(invalid(format!(
            "the diagram has more than {MAX_EDGES} edges, counting those that stand for \
             unmeasured variables"
        )));
    }
    Ok(())
}

fn pairs<'a>(left: &'a [Var], right: &'a [Var]) -> impl Iterator<Item = Edge> + 'a {
    left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b))).filter(|(a, b)| a != b)
}

fn assemble<Kind: petgraph::EdgeType>(
    size: usize,
    edges: impl IntoIterator<Item = Edge>,
) -> petgraph::Graph<(), (), Kind> {
    let mut edges: Vec<Edge> = edges.into_iter().collect();
    edges.sort_unstable();
    edges.dedup();
    let mut graph = petgraph::Graph::with_capacity(size, edges.len());
    for _ in 0..size {
        graph.add_node(());
    }
    // petgraph lists the newest neighbour first.
    graph.extend_with_edges(edges.iter().rev().map(|&(a, b)| (a as u32, b as u32)));
    graph
}

/// Walks inside a strongly connected component until a variable repeats.
fn find_cycle(arrows: &DiGraph<(), ()>, self_loop: NodeIndex) -> Cycle {
    let Some(component) = kosaraju_scc(arrows).into_iter().find(|c| c.len() > 1) else {
        return Cycle(vec![self_loop.index()]);
    };
    let component: BTreeSet<NodeIndex> = component.into_iter().collect();
    let mut seen = VarSet::with_capacity(arrows.node_count());
    let mut path: Vec<Var> = std::iter::successors(component.first().copied(), |&v| {
        let repeated = seen.put(v.index());
        arrows.neighbors(v).find(|next| !repeated && component.contains(next))
    })
    .map(NodeIndex::index)
    .collect();
    let repeated = path.pop();
    Cycle(path.into_iter().skip_while(|&v| Some(v) != repeated).collect())
}
