//! One column's values, and reading them as numbers, categories, arms or identifiers.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ceteris_core::{Column, Error, Result, gather};
use unicode_normalization::UnicodeNormalization;

use crate::cells::Cells;
use crate::notation::{Notation, excerpt, is_formatted, is_number};

#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Known to be categories. An empty one is missing.
    Labels(Cells),
    /// As a file spelled them. The text is kept because only a column's role tells whether `007`
    /// is a number or a name.
    Text(Cells, Arc<Notation>),
    /// The length and the type of a data frame's column that is neither numbers nor labels.
    Unreadable(usize, String),
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Labels(cells) | Self::Text(cells, _) => cells.len(),
            Self::Unreadable(rows, _) => *rows,
        }
    }

    /// Fails for a column whose values are unknown, which elsewhere count as missing.
    pub fn readable(&self, name: &str) -> Result<&Self> {
        let Self::Unreadable(_, kind) = self else { return Ok(self) };
        let problem = format!("has the type {}; cast it to numbers or text", excerpt(kind));
        Err(Error::column(name, problem))
    }

    pub fn subset(&self, rows: &[usize]) -> Self {
        let pick = |cells: &Cells| rows.iter().map(|&row| cells.get(row)).collect();
        match self {
            Self::Numbers(numbers) => Self::Numbers(gather(numbers, rows)),
            Self::Labels(cells) => Self::Labels(pick(cells)),
            Self::Text(cells, notation) => Self::Text(pick(cells), Arc::clone(notation)),
            Self::Unreadable(_, kind) => Self::Unreadable(rows.len(), kind.clone()),
        }
    }

    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        match self {
            Self::Numbers(numbers) => Ok(numbers.clone()),
            Self::Labels(cells) => Notation::plain().numbers(name, cells),
            Self::Text(cells, notation) => notation.numbers(name, cells),
            Self::Unreadable(rows, _) => Ok(vec![f64::NAN; *rows]),
        }
    }

    /// The values as text, empty where missing.
    pub fn labels(&self) -> Cow<'_, Cells> {
        match self {
            Self::Labels(cells) => Cow::Borrowed(cells),
            Self::Unreadable(rows, _) => Cow::Owned(std::iter::repeat_n("", *rows).collect()),
            Self::Numbers(numbers) => Cow::Owned(numbers.iter().map(|&x| spell(x)).collect()),
            Self::Text(cells, notation) => {
                let label = |cell| if notation.is_missing(cell) { "" } else { cell };
                Cow::Owned(cells.iter().map(label).collect())
            }
        }
    }

    /// The [labels](Self::labels) as they are compared: an accent is the same whether it was saved
    /// with its letter or after it.
    pub fn composed(&self) -> Cow<'_, Cells> {
        let labels = self.labels();
        if labels.is_ascii() {
            return labels;
        }
        Cow::Owned(labels.iter().map(|label| label.nfc().to_string()).collect())
    }

    pub fn categories(&self, name: &str) -> Column {
        Column::categorical(name, self.composed().iter().map(|l| (!l.is_empty()).then_some(l)))
    }

    /// The column as a covariate of the kind that its values show.
    pub fn covariate(&self, name: &str) -> Result<Column> {
        const DECLARE: &str = "if the column holds categories, say so with `Table::categorical`";
        let Self::Text(cells, notation) = self else {
            return Ok(match self {
                Self::Numbers(numbers) => Column::numeric(name, numbers.iter().copied()),
                _ => self.categories(name),
            });
        };
        let checked = match notation.numbers(name, cells) {
            Ok(_) if notation.typed && cells.iter().any(is_number) => {
                Err(Error::column(name, "is text that spells numbers; cast it to numbers"))
            }
            Ok(numbers) => return Ok(Column::numeric(name, numbers)),
            Err(error) if looks_numeric(cells, notation) => Err(error),
            Err(_) => require_one_spelling(name, &self.composed()),
        };
        match checked {
            Err(Error::Data { column, row, problem }) => {
                Err(Error::Data { column, row, problem: format!("{problem}; {DECLARE}") })
            }
            checked => checked.map(|()| self.categories(name)),
        }
    }

    /// The labels of arms, with one spelling for each number, and for yes and for no.
    pub fn arms(&self, name: &str) -> Result<Cells> {
        let labels = self.composed();
        let Self::Text(cells, notation) = self else { return Ok(labels.into_owned()) };
        let Ok(numbers) = notation.numbers(name, cells) else {
            require_one_spelling(name, &labels)?;
            return Ok(labels.into_owned());
        };
        let flags = notation.flags(cells).is_ok();
        let mut spellings = HashMap::new();
        let mut arms = Cells::default();
        for (label, number) in labels.iter().zip(numbers) {
            let spelling = || if flags { label.to_owned() } else { spell(number) };
            if number.is_nan() {
                arms.push(label);
            } else {
                arms.push(spellings.entry(number.to_bits()).or_insert_with(spelling));
            }
        }
        Ok(arms)
    }

    /// The labels of clusters or blocks, which every row must have.
    pub fn identifiers(&self, name: &str) -> Result<Cow<'_, Cells>> {
        let labels = self.composed();
        for (row, label) in labels.iter().enumerate() {
            if label.is_empty() {
                return Err(Error::value(name, row, "is missing; fill it in or remove the row"));
            }
            if lost_digits(label) {
                let problem = format!(
                    "`{label}` is an identifier that a spreadsheet has rounded, which merges \
                     groups; export the column as text"
                );
                return Err(Error::value(name, row, problem));
            }
        }
        Ok(labels)
    }
}

/// A name without its case, and with one form of each accent.
pub(crate) fn folded(name: &str) -> String {
    name.nfc().to_string().to_lowercase()
}

/// The shortest text that reads back as `number`, which is empty if it is missing.
pub(crate) fn spell(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => String::new(),
        0.0 => "0".into(),
        1e-5..1e16 => number.to_string(),
        _ => format!("{number:e}"),
    }
}

/// Whether a label has the form `1.23457E+11`.
fn lost_digits(label: &str) -> bool {
    label.contains('+')
        && label.split_once("E+").is_some_and(|(digits, exponent)| {
            is_number(digits) && exponent.parse().is_ok_and(|e: usize| e >= digits.len().max(11))
        })
}

/// Whether a column that is not all numbers was meant to be. Only one in which words outnumber
/// quantities, both by rows and by distinct values, is taken for categories.
fn looks_numeric(cells: &Cells, notation: &Notation) -> bool {
    let mut counts = HashMap::<&str, usize>::new();
    cells.iter().for_each(|cell| *counts.entry(cell).or_default() += 1);
    let (mut rows, mut distinct) = ([0; 2], [0; 2]);
    for (cell, count) in counts.into_iter().filter(|(cell, _)| !notation.is_missing(cell)) {
        let quantity = usize::from(is_formatted(cell));
        rows[quantity] += count;
        distinct[quantity] += 1;
    }
    rows[1] >= rows[0] || distinct[1] >= distinct[0]
}

/// Refuses labels that differ only in case, width or spacing: they may be one category or two.
fn require_one_spelling(name: &str, labels: &Cells) -> Result<()> {
    let (mut seen, mut spellings) = (HashSet::new(), HashMap::new());
    for (row, label) in labels.iter().enumerate().filter(|(_, label)| seen.insert(*label)) {
        let key = label.nfkc().to_string().to_lowercase().replace(char::is_whitespace, "");
        if let Some(earlier) = spellings.insert(key, label) {
            let (label, earlier) = (excerpt(label), excerpt(earlier));
            let problem = format!(
                "`{label}` differs from `{earlier}` only in case, width or spacing; keep to one"
            );
            return Err(Error::value(name, row, problem));
        }
    }
    Ok(())
}
