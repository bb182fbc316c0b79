//! Variables' names: looking them up, and writing them so that they stay text.

use std::fmt::Write;

use indexmap::IndexSet;

use crate::Result;
use crate::error::invalid;
use crate::graph::Var;

/// The names of a diagram's variables, numbered in order of first mention.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(IndexSet<String>);

impl Names {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, name: &str) -> Var {
        self.get(name).unwrap_or_else(|| self.0.insert_full(name.to_owned()).0)
    }

    pub fn get(&self, name: &str) -> Option<Var> {
        self.0.get_index_of(name)
    }

    pub fn name(&self, v: Var) -> &str {
        &self.0[v]
    }

    pub fn find(&self, name: &str) -> Result<Var> {
        self.get(name).ok_or_else(|| {
            let similar = self.0.iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
            let hint = match similar {
                Some(known) => format!("did you mean {}?", quoted(known)),
                None => format!("its variables are {}", list(self.0.iter())),
            };
            invalid(format!("the diagram has no variable {}; {hint}", quoted(name)))
        })
    }

    pub fn find_all(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Var>> {
        names.into_iter().map(|name| self.find(name.as_ref())).collect()
    }

    pub fn borrowed(&self, vars: impl IntoIterator<Item = Var>) -> Vec<&str> {
        vars.into_iter().map(|v| self.name(v)).collect()
    }

    pub fn owned(&self, vars: impl IntoIterator<Item = Var>) -> Vec<String> {
        owned(self.borrowed(vars))
    }

    /// `A -> B -> A`, shortened in the middle if it is long.
    pub fn cycle(&self, cycle: &[Var]) -> String {
        let mut steps: Vec<String> =
            cycle.iter().take(SHOWN).map(|&v| quoted(self.name(v))).collect();
        steps.extend((cycle.len() > SHOWN).then(|| "…".to_owned()));
        steps.push(steps[0].clone());
        steps.join(" -> ")
    }
}

/// How many names a message lists before it says how many more there are.
const SHOWN: usize = 12;

pub(crate) fn owned(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

/// `A, B, C`, for a message.
pub(crate) fn list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether a name may hold `c` without quotation marks.
pub(crate) fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// The name as the parser reads it back.
pub(crate) fn quoted(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_plain) {
        return name.to_owned();
    }
    format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\""))
}

/// The name as a DOT label. Graphviz reads both backslash escapes and HTML entities in labels.
pub(crate) fn dot_label(name: &str) -> String {
    let escaped = name.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace(char::is_control, " "))
}

/// The name for LaTeX's math mode, in ASCII and needing no package.
pub(crate) fn latex(name: &str) -> String {
    let mut chars = name.chars();
    if let Some(letter) = chars.next().filter(char::is_ascii_alphabetic) {
        match chars.as_str() {
            "" => return letter.to_string(),
            digits if digits.bytes().all(|c| c.is_ascii_digit()) => {
                return format!("{letter}_{{{digits}}}");
            }
            _ => {}
        }
    }
    let mut text = String::new();
    for c in name.chars() {
        match c {
            c if c.is_ascii_alphanumeric() => text.push(c),
            '#' | '$' | '%' | '&' | '_' | '{' | '}' | ' ' => text.extend(['\\', c]),
            '\\' => text.push_str(r"\backslash{}"),
            '^' => text.push_str(r"\hat{\ }"),
            '~' => text.push_str(r"{\sim}"),
            '-' | '\'' => text.extend([r"\mbox{", &c.to_string(), "}"]),
            c if c.is_ascii_graphic() && c != '"' && c != '`' => text.extend(['{', c, '}']),
            // pdfLaTeX stops at most other characters, so they appear as their code points.
            c => write!(text, r"\langle{{}}U{{+}}{:04X}\rangle{{}}", u32::from(c)).unwrap_or(()),
        }
    }
    format!(r"\mathrm{{{text}}}")
}
