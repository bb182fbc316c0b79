//! The grammar of diagrams: dagitty's, with selection nodes and rewiring.

use std::str::FromStr;

use super::tokens::Tokens;
use crate::error::{Locate, invalid};
use crate::graph::{Var, within_edge_limit};
use crate::{DiagramBuilder, Error, Result, SelectionDiagram};

const MAX_NESTING: usize = 64;
const LATENT: [&str; 4] = ["latent", "unobserved", "l", "u"];
/// Roles that dagitty records in the graph, and that a query states here.
const ROLES: [&str; 8] = ["exposure", "outcome", "adjusted", "source", "target", "e", "o", "a"];

impl FromStr for SelectionDiagram {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { tokens: Tokens::new(text)?, builder: Self::builder(), edges: 0 };
        parser.diagram()?;
        parser.builder.build()
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    builder: DiagramBuilder,
    edges: usize,
}

/// What stands at one end of an edge.
enum End {
    Variables(Vec<Var>),
    Selection(String),
    /// `Z*`: a variable as it is in the target.
    InTarget(Var),
}

impl Parser<'_> {
    fn diagram(&mut self) -> Result<()> {
        let opens = |ahead| self.tokens.symbol_at(ahead) == Some("{");
        let is_titled = self.tokens.name_at(1).is_some() && opens(2);
        if opens(1) || is_titled {
            match self.tokens.name_at(0).map(str::to_lowercase).as_deref() {
                Some("dag" | "digraph") => {
                    while self.tokens.name_at(0).is_some() {
                        self.tokens.name()?;
                    }
                }
                Some(kind @ ("pdag" | "mag" | "pag" | "graph")) => {
                    return Err(self
                        .tokens
                        .error(format!("only a `dag` can be read, not a `{kind}`")));
                }
                _ => {}
            }
        }
        self.statements(0)?;
        self.tokens.finish()
    }

    /// Reads up to a closing brace or the end, and returns the variables mentioned.
    fn statements(&mut self, depth: usize) -> Result<Vec<Var>> {
        let mut mentioned = Vec::new();
        while !self.tokens.is_done() && self.tokens.symbol_at(0) != Some("}") {
            if self.tokens.symbol_at(1) == Some("=") {
                self.tokens.name()?;
                self.value()?;
            } else if !self.tokens.eat(";") && !self.tokens.eat(",") {
                self.path(depth, &mut mentioned)?;
            }
        }
        mentioned.sort_unstable();
        mentioned.dedup();
        Ok(mentioned)
    }

    fn path(&mut self, depth: usize, mentioned: &mut Vec<Var>) -> Result<()> {
        let mut left = self.end(depth, mentioned)?;
        let mut has_edges = false;
        while let Some(arrow @ ("->" | "<-" | "<->")) = self.tokens.symbol_at(0) {
            let at = self.tokens.position();
            self.tokens.eat(arrow);
            let right = self.end(depth, mentioned)?;
            let (from, to) = if arrow == "<-" { (&right, &left) } else { (&left, &right) };
            self.connect(from, to, arrow == "<->", at).map_err(|error| error.at(Some(at)))?;
            (left, has_edges) = (right, true);
        }
        match left {
            End::Variables(vars) if !has_edges => self.attributes(Some(&vars)),
            _ if has_edges => self.attributes(None),
            _ => Err(self.tokens.expected("an arrow, as in `[S] -> W` or `Z* <- {A B}`")),
        }
    }

    fn end(&mut self, depth: usize, mentioned: &mut Vec<Var>) -> Result<End> {
        if self.tokens.eat("[") {
            let node = self.tokens.name()?;
            self.tokens.expect("]")?;
            return Ok(End::Selection(node));
        }
        let vars = if self.tokens.eat("{") {
            if depth == MAX_NESTING {
                return Err(self
                    .tokens
                    .error(format!("groups may be nested {MAX_NESTING} deep at most")));
            }
            let vars = self.statements(depth + 1)?;
            self.tokens.expect("}")?;
            vars
        } else {
            let v = self.builder.names.add(&self.tokens.name()?);
            if self.tokens.eat("*") {
                return Ok(End::InTarget(v));
            }
            vec![v]
        };
        mentioned.extend(&vars);
        Ok(End::Variables(vars))
    }

    fn connect(
        &mut self,
        from: &End,
        to: &End,
        bidirected: bool,
        at: crate::Position,
    ) -> Result<()> {
        let builder = &mut self.builder;
        match (from, to) {
            (End::Variables(from), End::Variables(to)) => {
                self.edges += from.len() * to.len();
                within_edge_limit(self.edges)?;
                let edges = if bidirected { &mut builder.confounders } else { &mut builder.arrows };
                edges
                    .extend(from.iter().flat_map(|&a| to.iter().map(move |&b| ((a, b), Some(at)))));
            }
            (End::Selection(node), End::Variables(to)) if !bidirected => {
                builder.selection.entry(node.clone()).or_default().extend(to);
            }
            (End::Variables(from), End::InTarget(v)) if !bidirected => {
                builder.rewired.entry(*v).or_insert((Vec::new(), Some(at))).0.extend(from);
            }
            (End::Selection(_), _) | (_, End::Selection(_)) => {
                return Err(invalid(
                    "a selection node can only point at variables, as in `[S] -> W`",
                ));
            }
            _ => {
                return Err(invalid(
                    "a starred variable can only be given parents, as in `Z* <- {A B}`",
                ));
            }
        }
        Ok(())
    }

    /// Reads any `[…]` after a statement that declares `variables`, or else edges.
    fn attributes(&mut self, variables: Option<&[Var]>) -> Result<()> {
        if self.tokens.symbol_at(0) != Some("[") || self.selection_node_follows()? {
            return Ok(());
        }
        self.tokens.eat("[");
        while !self.tokens.eat("]") {
            let at = Some(self.tokens.position());
            let key = self.tokens.name()?.to_lowercase();
            let has_value = self.tokens.symbol_at(0) == Some("=");
            let fault = match (key.as_str(), variables) {
                (key, Some(variables)) if LATENT.contains(&key) && !has_value => {
                    self.builder.latent.extend(variables);
                    None
                }
                (key, _) if LATENT.contains(&key) => {
                    Some("declare a latent variable on its own, as `U [latent]`".into())
                }
                ("selected", _) => Some(
                    "a sample selected on a variable is not supported; \
                     write `[S] -> W` where the populations differ"
                        .into(),
                ),
                ("dir", _) => Some("write an edge's direction as `->`, `<-` or `<->`".into()),
                (key, _) if has_value || ROLES.contains(&key) => None,
                (key, _) => Some(format!("unknown attribute `{key}`")),
            };
            if let Some(message) = fault {
                return Err(invalid(message).at(at));
            }
            if has_value {
                self.value()?;
            }
            let _ = self.tokens.eat(",") || self.tokens.eat(";");
        }
        Ok(())
    }

    /// `[name]` before an arrow starts a new statement, since attributes never come before one.
    fn selection_node_follows(&self) -> Result<bool> {
        let tokens = &self.tokens;
        let follows = tokens.symbol_at(2) == Some("]")
            && matches!(tokens.symbol_at(3), Some("->" | "<-" | "<->"));
        let word = tokens.name_at(1).unwrap_or_default().to_lowercase();
        if follows && LATENT.iter().chain(&ROLES).any(|known| *known == word) {
            return Err(tokens.error(format!(
                "`[{word}]` is ambiguous here; give attributes in a statement of their own, \
                 or put `;` before a selection node"
            )));
        }
        Ok(follows)
    }

    /// Skips `= value`. Layouts, labels and coefficients play no part in identification.
    fn value(&mut self) -> Result<()> {
        self.tokens.expect("=")?;
        self.tokens.eat("-");
        self.tokens.name().map(drop)
    }
}
