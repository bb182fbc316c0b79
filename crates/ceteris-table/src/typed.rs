//! Columns to and from formats that have types, unlike CSV.

use std::borrow::Cow;

use ceteris_core::Result;
use serde::{Serialize, Serializer};

use crate::Table;
use crate::cells::Cells;
use crate::notation::is_number;
use crate::values::Values;

/// A column as a typed format stores it.
pub(crate) enum Typed<'a> {
    Numbers(Cow<'a, [f64]>),
    Labels(Cow<'a, Cells>),
}

impl Typed<'_> {
    /// A file's text is numbers unless that would lose digits, as it would of `007` or a long key.
    pub fn of<'a>(name: &str, values: &'a Values) -> Result<Typed<'a>> {
        let is_key = |cell: &str| {
            cell.bytes().all(|byte| byte.is_ascii_digit())
                && (cell.len() > 15 || (cell.len() > 1 && cell.starts_with('0')))
        };
        Ok(match values.readable(name)? {
            Values::Numbers(numbers) => Typed::Numbers(numbers.into()),
            Values::Text(cells, notation)
                if !notation.typed && cells.iter().any(is_number) && !cells.iter().any(is_key) =>
            {
                let numbers = notation.numbers(name, cells);
                numbers
                    .map_or_else(|_| Typed::Labels(values.labels()), |x| Typed::Numbers(x.into()))
            }
            _ => Typed::Labels(values.labels()),
        })
    }
}

pub(crate) fn nullable_numbers(numbers: &[f64]) -> impl Iterator<Item = Option<f64>> {
    numbers.iter().map(|&number| (!number.is_nan()).then_some(number))
}

pub(crate) fn nullable_labels(labels: &Cells) -> impl Iterator<Item = Option<&str>> {
    labels.iter().map(|label| (!label.is_empty()).then_some(label))
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Numbers(numbers) => serializer.collect_seq(nullable_numbers(numbers)),
            Self::Labels(labels) => serializer.collect_seq(nullable_labels(labels)),
        }
    }
}

impl Table {
    pub(crate) fn typed(&self) -> Result<Vec<(&str, Typed<'_>)>> {
        self.columns.iter().map(|(name, values)| Ok((&**name, Typed::of(name, values)?))).collect()
    }
}

/// A map from each column's name to its numbers or labels, with nulls where they are missing.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.typed().map_err(serde::ser::Error::custom)?)
    }
}

#[cfg(any(feature = "arrow", feature = "polars"))]
impl Values {
    /// Strings, booleans or dates, of which only nulls and empty strings are missing.
    pub fn strings(cells: Cells) -> Self {
        let plain = crate::notation::Notation::plain();
        let notation = crate::notation::Notation { typed: true, missing: Some(vec![]), ..plain };
        Self::Text(cells, notation.into())
    }

    /// Integers past 2⁵³ are kept as text, since rounding identifiers would merge their groups.
    pub fn integers(numbers: Vec<f64>, spell: impl FnOnce() -> Result<Cells>) -> Result<Self> {
        if numbers.iter().any(|number| number.abs() >= (1_u64 << 53) as f64) {
            return Ok(Self::Text(spell()?, crate::notation::Notation::plain().into()));
        }
        Ok(Self::Numbers(numbers))
    }
}
