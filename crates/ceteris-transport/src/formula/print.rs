//! Writes a formula as a textbook would.

use super::Formula;
use super::expression::{Id, Node, Origin, Term, ascending};
use crate::dataset::Population;
use crate::graph::{Var, VarSet};
use crate::names::{latex, quoted};

/// A repeated part with more terms than this gets a name, which keeps the text polynomial in size.
const LONGEST_REPEAT: usize = 8;
/// So does a part nested this deep, which bounds the printer's recursion.
const DEEPEST: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    Text,
    Latex,
}

pub(super) fn print(formula: &Formula, notation: Notation) -> String {
    let mut printer = Printer::new(formula, notation);
    let idle = formula.idle();
    let outermost: Vec<Var> = formula.question.axes().chain(idle.iter().copied()).collect();
    let mut first =
        printer.binding(&outermost, |printer| (printer.query(), printer.expand(formula.root())));
    if !idle.is_empty() {
        let idle = printer.symbols(&idle);
        first.1 +=
            &printer.pick(format!(", for any {idle}"), format!(r"\quad \mbox{{for any }} {idle}"));
    }
    let mut lines = vec![first];
    for id in printer.named.clone() {
        let free = formula.expressions.free(id);
        lines.push(printer.binding(free, |printer| (printer.factor(id), printer.expand(id))));
    }
    let join = |equals: &str, between: &str| {
        lines
            .iter()
            .map(|(left, right)| format!("{left} {equals} {right}"))
            .collect::<Vec<_>>()
            .join(between)
    };
    match notation {
        Notation::Latex if lines.len() > 1 => {
            format!("\\begin{{aligned}}\n{}\n\\end{{aligned}}", join("&=", " \\\\\n"))
        }
        _ => join("=", "\n  where "),
    }
}

struct Printer<'a> {
    formula: &'a Formula,
    notation: Notation,
    /// How many binders of each variable enclose the place being written.
    binders: Vec<usize>,
    in_query: VarSet,
    /// The nodes that are written on lines of their own, in increasing order.
    named: Vec<Id>,
}

impl<'a> Printer<'a> {
    fn new(formula: &'a Formula, notation: Notation) -> Self {
        let expressions = &formula.expressions;
        let mut uses = vec![0; expressions.len()];
        formula
            .nodes
            .iter()
            .flat_map(|&id| expressions.node(id).children())
            .for_each(|child| uses[child] += 1);
        let (mut length, mut depth) = (vec![1; expressions.len()], vec![0; expressions.len()]);
        let mut named = Vec::new();
        for &id in formula.nodes.iter().filter(|&&id| id != formula.root()) {
            let children = || expressions.node(id).children();
            let own_length = children().map(|child| length[child]).sum::<usize>().max(1);
            let own_depth = children().map(|child| depth[child] + 1).max().unwrap_or(0);
            if (uses[id] > 1 && own_length > LONGEST_REPEAT) || own_depth >= DEEPEST {
                named.push(id);
            } else {
                (length[id], depth[id]) = (own_length, own_depth);
            }
        }
        let in_query = formula.question.graph.set(formula.question.axes());
        Self { formula, notation, binders: vec![0; formula.names.len()], in_query, named }
    }

    fn pick<T>(&self, text: T, latex: T) -> T {
        if self.notation == Notation::Text { text } else { latex }
    }

    fn binding<T>(&mut self, vars: &[Var], write: impl FnOnce(&mut Self) -> T) -> T {
        vars.iter().for_each(|&v| self.binders[v] += 1);
        let written = write(self);
        vars.iter().for_each(|&v| self.binders[v] -= 1);
        written
    }

    fn name(&self, name: &str) -> String {
        self.pick(quoted as fn(&str) -> String, latex)(name)
    }

    /// A value of `X` or `X1` is `x` or `x1`, unless that is another variable's name.
    fn symbol(&self, v: Var) -> String {
        let names = &self.formula.names;
        let (name, lower) = (names.name(v), names.name(v).to_ascii_lowercase());
        let is_letter =
            name.chars().skip(1).all(|c| c.is_ascii_digit()) && names.get(&lower).is_none();
        self.name(if is_letter { &lower } else { name })
            + &"'".repeat(self.binders[v].saturating_sub(1))
    }

    /// The query's own variables come first.
    fn symbols(&self, vars: &[Var]) -> String {
        let mut vars = vars.to_vec();
        vars.sort_by_key(|&v| (!self.in_query[v], v));
        vars.iter().map(|&v| self.symbol(v)).collect::<Vec<_>>().join(", ")
    }

    fn probability(&self, letter: &str, heads: &[Var], set: &[Var], given: &[Var]) -> String {
        let set = (!set.is_empty())
            .then(|| format!("{}({})", self.pick("do", r"\mathrm{do}"), self.symbols(set)));
        let conditions: Vec<String> =
            set.into_iter().chain((!given.is_empty()).then(|| self.symbols(given))).collect();
        let bar = if conditions.is_empty() { "" } else { self.pick(" | ", r" \mid ") };
        format!("{letter}({}{bar}{})", self.symbols(heads), conditions.join(", "))
    }

    fn letter(&self, population: &Population) -> String {
        match population {
            Population::Source => "P".to_owned(),
            Population::Target => self.pick("P*", "P^{*}").to_owned(),
            Population::Named { name, .. } => {
                self.pick(format!("P[{}]", quoted(name)), format!("P^{{{}}}", latex(name)))
            }
        }
    }

    fn query(&self) -> String {
        let question = &self.formula.question;
        let letter =
            self.letter(if question.in_target { &Population::Target } else { &Population::Source });
        let mut query =
            self.probability(&letter, &question.outcome, &question.set, &question.given);
        if !question.policies.is_empty() {
            query.insert_str(query.len() - 1, self.pick("; σ", r"; \sigma"));
        }
        query
    }

    fn term(&self, origin: Origin, heads: &[Var], given: &[Var]) -> String {
        let Origin::Dataset(index) = origin else {
            return self.probability(self.pick("σ", r"\sigma"), heads, &[], given);
        };
        let dataset = &self.formula.datasets[index];
        let set: Vec<Var> =
            dataset.randomized.iter().filter_map(|name| self.formula.names.get(name)).collect();
        let given: Vec<Var> = given.iter().copied().filter(|v| !set.contains(v)).collect();
        self.probability(&self.letter(&dataset.population), heads, &set, &given)
    }

    /// Whether the node is written with no sum or bar of its own.
    fn is_atom(&self, id: Id) -> bool {
        self.formula.expressions.as_term(id).is_some() || self.named.binary_search(&id).is_ok()
    }

    fn factor(&mut self, id: Id) -> String {
        let Ok(index) = self.named.binary_search(&id) else { return self.expand(id) };
        let name = self.pick(format!("f{}", index + 1), format!("f_{{{}}}", index + 1));
        format!("{name}({})", self.symbols(self.formula.expressions.free(id)))
    }

    fn expand(&mut self, id: Id) -> String {
        match self.formula.expressions.node(id) {
            Node::Term(Term { origin, head, given }) => self.term(*origin, &[*head], given),
            Node::Sum { over, body } => self.binding(over, |printer| printer.product(over, body)),
            Node::Quotient { numerator, denominator } if denominator.is_empty() => {
                self.product(&[], numerator)
            }
            Node::Quotient { numerator, denominator } => {
                let [top, bottom] = [numerator, denominator].map(|ids| {
                    let product = self.product(&[], ids);
                    let is_bare = self.notation == Notation::Latex
                        || matches!(ids[..], [id] if self.is_atom(id));
                    if is_bare { product } else { self.bracket(&product) }
                });
                self.pick(format!("{top} / {bottom}"), format!(r"\frac{{{top}}}{{{bottom}}}"))
            }
        }
    }

    fn bracket(&self, inside: &str) -> String {
        self.pick(format!("[{inside}]"), format!(r"\left[ {inside} \right]"))
    }

    fn sigma(&self, over: &[Var]) -> String {
        let over = self.symbols(over);
        let text = if over.contains(' ') { format!("Σ_{{{over}}}") } else { format!("Σ_{over}") };
        self.pick(text, format!(r"\sum_{{{over}}}"))
    }

    /// A product of terms alone reads from effects back to causes, after one Σ. With inner sums it
    /// reads forwards, and each Σ stands just before the first factor that needs it.
    fn product(&mut self, over: &[Var], factors: &[Id]) -> String {
        let (expressions, graph) = (&self.formula.expressions, &self.formula.question.graph);
        let is_summed = |v: &Var| over.binary_search(v).is_ok();
        let mut words = Vec::new();
        let terms: Option<Vec<&Term>> = factors.iter().map(|&id| expressions.as_term(id)).collect();
        if let Some(mut terms) = terms {
            words.extend((!over.is_empty()).then(|| self.sigma(over)));
            terms.sort_by_key(|term| (term.given.len(), graph.rank(term.head)));
            let joints = joints(terms, |v| over.is_empty() || is_summed(&v));
            words.extend(
                joints
                    .iter()
                    .rev()
                    .map(|(first, heads)| self.term(first.origin, heads, &first.given)),
            );
        } else {
            // Terms that wait for no sum lead, and among them those measured in the target.
            let lateness = |term: &Term| {
                let is_target = matches!(term.origin, Origin::Dataset(index)
                    if self.formula.datasets[index].population == Population::Target);
                if term.given.iter().any(is_summed) { 2 } else { u8::from(!is_target) }
            };
            let mut factors = factors.to_vec();
            factors.sort_by_key(|&id| {
                let lateness = expressions.as_term(id).map_or(2, lateness);
                (!self.is_atom(id), lateness, expressions.head(id).map(|v| graph.rank(v)))
            });
            let mut waiting = graph.set(over.iter().copied());
            for (position, &id) in factors.iter().enumerate() {
                let opened: Vec<Var> =
                    expressions.free(id).iter().copied().filter(|&v| waiting[v]).collect();
                opened.iter().for_each(|&v| waiting.remove(v));
                words.extend((!opened.is_empty()).then(|| self.sigma(&opened)));
                let is_bare = match expressions.node(id) {
                    _ if self.is_atom(id) => true,
                    Node::Quotient { denominator, .. } if !denominator.is_empty() => {
                        self.notation == Notation::Latex
                    }
                    _ => position + 1 == factors.len(),
                };
                let factor = self.factor(id);
                words.push(if is_bare { factor } else { self.bracket(&factor) });
            }
        }
        words.join(" ")
    }
}

/// Joins `P(a | g) P(b | a, g)` into `P(a, b | g)`: the first term of each run, and the run's heads.
fn joints(terms: Vec<&Term>, may_join: impl Fn(Var) -> bool) -> Vec<(&Term, Vec<Var>)> {
    let mut joints: Vec<(&Term, Vec<Var>)> = Vec::new();
    for term in terms {
        let continues = |(first, heads): &&mut (&Term, Vec<Var>)| {
            first.origin == term.origin
                && term.origin != Origin::Policy
                && first.given.len() + heads.len() == term.given.len()
                && may_join(first.head)
                && may_join(term.head)
                && ascending(first.given.iter().chain(heads).copied()) == term.given
        };
        match joints.iter_mut().rev().find(continues) {
            Some((_, heads)) => heads.push(term.head),
            None => joints.push((term, vec![term.head])),
        }
    }
    joints
}
