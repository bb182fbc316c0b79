//! Writing tables as CSV.

use std::borrow::{Borrow, Cow};
use std::io::{self, Write};
use std::path::Path;

use ceteris_core::{Error, Result, check, write_atomically};
use flate2::{Compression, write::GzEncoder};

use crate::cells::Cells;
use crate::values::{Values, spell};
use crate::{Decimal, Table};

/// Whether a spreadsheet would evaluate this cell, were it not for any leading apostrophes.
fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    cell.trim_start().starts_with(['=', '+', '-', '@']) && !cell.parse().is_ok_and(f64::is_finite)
}

/// Makes a spreadsheet show a cell as text.
fn guard(cell: &str) -> Cow<'_, str> {
    if is_formula(cell) { format!("'{cell}").into() } else { cell.into() }
}

/// Undoes [`guard`], so that a label reads back as it was.
pub(crate) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// A column's cells, with numbers in the notation of a comma-separated file.
fn cells<'a>(name: &str, values: &'a Values) -> Cow<'a, Cells> {
    if let Values::Text(cells, notation) = values
        && !notation.typed
        && (cells.contain(',')
            || (cells.contain('.')
                && notation.declared.or(notation.likely) != Some(Decimal::Point)))
        && let Ok(numbers) = notation.numbers(name, cells)
    {
        return Cow::Owned(numbers.into_iter().map(spell).collect());
    }
    values.labels()
}

fn write_row<'a>(
    writer: &mut csv::Writer<impl Write>,
    cells: impl Iterator<Item = &'a str>,
) -> csv::Result<()> {
    for cell in cells {
        writer.write_field(guard(cell).as_bytes())?;
    }
    writer.write_record(None::<&[u8]>)
}

/// Writes the tables under one header, and counts their rows.
fn write_all(
    output: impl Write,
    tables: impl IntoIterator<Item = Result<impl Borrow<Table>>>,
    failed: impl Fn(io::Error) -> Error,
) -> Result<usize> {
    let mut writer = csv::Writer::from_writer(output);
    let (mut header, mut rows) = (None::<Vec<String>>, 0);
    for table in tables {
        let table = table?;
        let table = table.borrow();
        match &header {
            None => write_row(&mut writer, table.names()).map_err(|error| failed(error.into()))?,
            Some(names) if table.names().eq(names) => {}
            Some(names) => {
                let problem = format!("each must have the columns {}", check::list(names));
                return Err(Error::setting("chunks", problem));
            }
        }
        header.get_or_insert_with(|| table.names().map(str::to_owned).collect());
        let columns = table.columns.iter().map(|(name, v)| Ok(cells(name, v.readable(name)?)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        for row in 0..table.rows() {
            // A row of empty cells would be skipped as blank when the file is read.
            let blank = columns.iter().all(|cells| cells.get(row).is_empty());
            let cells = columns.iter().map(|cells| if blank { "NA" } else { cells.get(row) });
            write_row(&mut writer, cells).map_err(|error| failed(error.into()))?;
        }
        rows += table.rows();
    }
    writer.flush().map_err(failed)?;
    Ok(rows)
}

impl Table {
    /// Writes a CSV file, gzipped if its name ends in `.gz`. An earlier file is replaced only once
    /// the new one is complete.
    ///
    /// Numbers keep every digit, and missing values are empty. Text that a spreadsheet would run
    /// as a formula gets a leading apostrophe, which [`read_csv`](Self::read_csv) removes.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        Self::write_csv_chunks(path, [Ok(self)]).map(drop)
    }

    /// Writes tables with the same columns as one file, holding only one at a time, and returns
    /// the number of rows. After an error, no partial file is left.
    pub fn write_csv_chunks(
        path: impl AsRef<Path>,
        chunks: impl IntoIterator<Item = Result<impl Borrow<Table>>>,
    ) -> Result<usize> {
        let path = path.as_ref();
        let failed = |error| Error::file(path, error);
        write_atomically(path, |file| {
            if path.extension().is_none_or(|extension| extension != "gz") {
                return write_all(file, chunks, failed);
            }
            let mut gzip = GzEncoder::new(file, Compression::fast());
            let rows = write_all(&mut gzip, chunks, failed)?;
            gzip.finish().map_err(failed)?;
            Ok(rows)
        })
    }

    /// The text that [`write_csv`](Self::write_csv) would write.
    pub fn to_csv(&self) -> Result<String> {
        let mut bytes = Vec::new();
        write_all(&mut bytes, [Ok(self)], Error::other)?;
        String::from_utf8(bytes).map_err(Error::other)
    }
}
