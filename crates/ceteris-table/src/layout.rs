//! Working out a file's delimiter, header and decimal mark from its first lines.

use std::collections::BTreeMap;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord, Terminator};

use crate::Decimal;

/// The records that a layout is judged by.
const SAMPLED: usize = 500;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub delimiter: u8,
    /// `\n`, or `\r` in a file without any. The `\r` of `\r\n` is trimmed as padding, which keeps
    /// the reader's count of lines exact.
    pub terminator: u8,
    /// The records above the header, blank ones aside.
    pub titles: usize,
    pub decimal: Option<Decimal>,
}

pub(crate) fn is_blank(record: &StringRecord) -> bool {
    record.iter().all(|cell| cell.trim().is_empty())
}

/// The number of cells up to the last that is filled.
pub(crate) fn extent(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

/// The commonest number of cells, and how many records have it.
fn usual_width(records: &[StringRecord]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    records.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}

impl Layout {
    pub fn reader<R: Read>(&self, input: R) -> csv::Reader<R> {
        ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .terminator(Terminator::Any(self.terminator))
            .buffer_capacity(1 << 16)
            .from_reader(input)
    }

    pub fn of(start: &[u8], delimiter: Option<u8>) -> Self {
        let start = String::from_utf8_lossy(start);
        let bare_returns = start.matches('\r').count() > 2 * start.matches('\n').count();
        let terminator = if bare_returns { b'\r' } else { b'\n' };
        let split = |delimiter| {
            let layout = Self { delimiter, terminator, titles: 0, decimal: None };
            let records = layout.reader(start.as_bytes()).into_records().map_while(Result::ok);
            (layout, records.filter(|record| !is_blank(record)).take(SAMPLED).collect::<Vec<_>>())
        };
        // The delimiter that splits the most lines alike wins. A comma loses a tie, because it
        // may be a decimal mark.
        let agreement = |records: &[StringRecord]| match usual_width(records) {
            (0 | 1, _) => 0,
            (_, count) => count,
        };
        let mut best = split(delimiter.unwrap_or(b','));
        if delimiter.is_none() {
            for rival in b"|;\t".map(split) {
                if agreement(&rival.1) >= agreement(&best.1).max(1) {
                    best = rival;
                }
            }
        }
        let (layout, records) = best;
        let titles = titles(&records);
        Self { titles, decimal: decimal(&records[titles..], layout.delimiter), ..layout }
    }
}

/// The header is the first record that reaches as far right as most do, and is mostly filled.
fn titles(records: &[StringRecord]) -> usize {
    let mut extents: Vec<_> = records.iter().map(extent).collect();
    extents.sort_unstable();
    let usual = extents.get(extents.len() / 2).copied().unwrap_or(0);
    let width = usual_width(records).0;
    let is_header = |record: &StringRecord| {
        let filled = record.iter().filter(|cell| !cell.trim().is_empty()).count();
        let comment = record[0].starts_with('#') && record.len() != width;
        extent(record) >= usual && 2 * filled >= usual && !comment
    };
    records.iter().position(is_header).unwrap_or(0)
}

/// The mark of most numbers that can be read only one way.
fn decimal(records: &[StringRecord], delimiter: u8) -> Option<Decimal> {
    let votes = |mark: Decimal| {
        let cells = records.iter().flatten().map(str::trim);
        cells.filter(|cell| mark.read(cell).is_some() && mark.other().read(cell).is_none()).count()
    };
    match votes(Decimal::Comma).cmp(&votes(Decimal::Point)) {
        std::cmp::Ordering::Greater => Some(Decimal::Comma),
        // Semicolons come from places that write decimal commas.
        std::cmp::Ordering::Equal if delimiter == b';' => None,
        _ => Some(Decimal::Point),
    }
}
