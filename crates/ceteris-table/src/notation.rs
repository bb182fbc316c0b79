//! How people write numbers, yes and no, and missing values.

use ceteris_core::{Error, Result};

use crate::cells::Cells;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

impl Decimal {
    fn mark(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub(crate) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// Reads a number whose thousands may be grouped.
    pub(crate) fn read(self, cell: &str) -> Option<f64> {
        if (self == Self::Point || !cell.contains('.'))
            && let Ok(number) = cell.parse()
        {
            return Some(number);
        }
        let digits = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == self.mark()) {
            return None;
        }
        let (whole, fraction) = digits.split_once(self.mark()).unwrap_or((digits, ""));
        let separators = [self.other().mark(), ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        if let Some((first, rest)) = whole.split_once(separators)
            && (first.len() > 3
                || first.starts_with('0')
                || rest.split(separators).any(|group| group.len() != 3))
        {
            return None;
        }
        let sign = if cell.starts_with(['-', '−']) { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        [sign, &whole.replace(separators, ""), point, fraction].concat().parse().ok()
    }
}

/// Spellings of missing that are nobody's label.
const MISSING: [&str; 12] =
    ["NA", "N/A", "N.A.", "#N/A", "#NV", "<NA>", "NaN", "-NaN", "null", "\\N", ".", "?"];
/// Spellings that mean missing among numbers, but may be the name of an arm or a category.
const NO_NUMBER: [&str; 7] = ["none", "nil", "missing", "-", "--", "–", "—"];
/// A column keeps to one of these, so that the labels `N` and `F` are never both read as no.
const FLAGS: [[&str; 4]; 2] = [["no", "yes", "n", "y"], ["false", "true", "f", "t"]];

fn position(spellings: &[&str], cell: &str) -> Option<usize> {
    spellings.iter().position(|spelling| spelling.eq_ignore_ascii_case(cell))
}

/// The family in [`FLAGS`] of a yes or a no, and its value.
pub(crate) fn flag(cell: &str) -> Option<(usize, f64)> {
    (0..FLAGS.len()).find_map(|family| Some((family, (position(&FLAGS[family], cell)? % 2) as f64)))
}

pub(crate) fn is_number(cell: &str) -> bool {
    // Words such as `Inf` and `Nan` parse too, but are no sign of a numeric column.
    cell.contains(|c: char| c.is_ascii_digit())
        && Decimal::Point.read(cell).or_else(|| Decimal::Comma.read(cell)).is_some()
}

/// Whether a cell is a quantity in a form that is not read: `$12`, `5%`, `(3.5)` or a date.
pub(crate) fn is_formatted(cell: &str) -> bool {
    let decoration = |c: char| c.is_whitespace() || "$€£¥₹%()'=\"".contains(c);
    let date = cell.split([' ', 'T']).next().unwrap_or(cell);
    let parts = || date.split(['-', '/', '.']);
    is_number(&cell.replace(decoration, ""))
        || (date.len() >= 6
            && parts().count() == 3
            && parts().all(|part| part.len() <= 4 && part.parse::<u16>().is_ok()))
}

/// What is known of how one file's cells were written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notation {
    /// The decimal mark that the user declared.
    pub declared: Option<Decimal>,
    /// The one that the file's first rows suggest.
    pub likely: Option<Decimal>,
    /// The user's spellings of missing, in place of the usual ones.
    pub missing: Option<Vec<String>>,
    /// Whether the source has types, and calls these cells text.
    pub typed: bool,
}

impl Notation {
    /// The notation of text that a program wrote.
    pub fn plain() -> Self {
        Self { likely: Some(Decimal::Point), ..Self::default() }
    }

    pub fn is_missing(&self, cell: &str) -> bool {
        cell.is_empty()
            || match &self.missing {
                Some(spellings) => spellings.iter().any(|spelling| spelling == cell),
                None => position(&MISSING, cell).is_some(),
            }
    }

    pub fn is_missing_number(&self, cell: &str) -> bool {
        self.is_missing(cell) || (self.missing.is_none() && position(&NO_NUMBER, cell).is_some())
    }

    /// Reads every cell, or finds the first row that cannot be read.
    fn read_all(
        &self,
        cells: &Cells,
        mut read: impl FnMut(&str) -> Option<f64>,
    ) -> Result<Vec<f64>, usize> {
        let value = |(row, cell)| {
            if self.missing.is_some() && self.is_missing(cell) {
                return Ok(f64::NAN);
            }
            read(cell).or_else(|| self.is_missing_number(cell).then_some(f64::NAN)).ok_or(row)
        };
        cells.iter().enumerate().map(value).collect()
    }

    /// Reads a column of yes and no as 1 and 0.
    pub fn flags(&self, cells: &Cells) -> Result<Vec<f64>, usize> {
        let mut first = None;
        self.read_all(cells, |cell| {
            let (family, value) = flag(cell)?;
            (*first.get_or_insert(family) == family).then_some(value)
        })
    }

    /// Reads a column of numbers, or of yes and no. NaN stands for missing.
    pub fn numbers(&self, name: &str, cells: &Cells) -> Result<Vec<f64>> {
        let read = |mark: Decimal| self.read_all(cells, |cell| mark.read(cell));
        let mark = self.declared.or(self.likely).unwrap_or(Decimal::Point);
        let trusted = self.declared.or(self.likely).is_some();
        let first = read(mark);
        let settled = self.declared.is_some() || (trusted && !cells.contain(mark.other().mark()));
        let second = if settled { Err(0) } else { read(mark.other()) };
        let twofold = || {
            let differ = |cell| match (mark.read(cell), mark.other().read(cell)) {
                (Some(one), Some(other)) => one.to_bits() != other.to_bits(),
                _ => false,
            };
            cells.iter().position(differ)
        };
        let (values, doubtful) = match (first, second) {
            (Ok(values), Err(_)) => (values, None),
            (Ok(values), Ok(_)) => (values, twofold()),
            (Err(_), Ok(values)) => (values, trusted.then(twofold).flatten()),
            (Err(one), Err(other)) => {
                return self.flags(cells).map_err(|row| {
                    let row = row.max(one).max(other);
                    Error::value(name, row, not_a_number(cells.get(row)))
                });
            }
        };
        match doubtful {
            None => Ok(values),
            Some(row) => {
                let problem = format!(
                    "`{}` may have a decimal mark or a thousands separator; save the file \
                     without separators, or name the mark with `Csv::decimal`",
                    cells.get(row)
                );
                Err(Error::value(name, row, problem))
            }
        }
    }
}

/// The start of a cell, for a message.
pub(crate) fn excerpt(cell: &str) -> String {
    let mut shown: String = cell.chars().take(60).collect();
    if shown.len() < cell.len() {
        shown.push('…');
    }
    shown.replace(char::is_control, " ")
}

fn not_a_number(cell: &str) -> String {
    let mend = if is_number(cell) {
        "is not written like the rest of the column; keep to one decimal mark, and to either \
         numbers or yes and no"
    } else if is_formatted(cell) {
        "is a date or a formatted amount; save it as a plain number"
    } else {
        "is not a number; correct it, or list it in `Csv::missing`"
    };
    format!("`{}` {mend}", excerpt(cell))
}
