//! Reading CSV, whole or in chunks.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ceteris_core::{Context, Error, Progress, Result, check};
use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::cells::Cells;
use crate::layout::{Layout, extent, is_blank};
use crate::notation::{Decimal, Notation, excerpt};
use crate::origin::Origin;
use crate::values::Values;
use crate::watched::{self, Watched};
use crate::{Table, write};

/// The bytes that the layout is judged by.
const SAMPLE: u64 = 1 << 20;
const LONGEST_ROW: u64 = 64 << 20;
const MOST_COLUMNS: usize = 1_000_000;
/// A line added after the input. It ends up inside a cell only if a quote was left open.
const END: &str = "\0";

type Input<'a> = Box<dyn Read + Send + 'a>;

/// Options for reading CSV. By default the layout is worked out from the file.
///
/// ```
/// use ceteris_table::{Csv, Decimal};
///
/// let text = "income;age\n1.250;-99\n980;41\n";
/// let table = Csv::new().decimal(Decimal::Comma).missing(["-99"]).parse(text.as_bytes())?;
/// assert_eq!(table.numbers("income")?, [1250.0, 980.0]);
/// assert!(table.numbers("age")?[0].is_nan());
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Csv {
    delimiter: Option<u8>,
    header_line: Option<u64>,
    columns: Option<Vec<String>>,
    notation: Notation,
    context: Context,
}

impl Csv {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the delimiter, instead of choosing among comma, semicolon, tab and `|`.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Sets the line of the column names, counting from 1. Lines above it are ignored.
    pub fn header_line(self, line: u64) -> Self {
        Self { header_line: Some(line), ..self }
    }

    /// Sets the decimal mark. The other mark may then group thousands.
    pub fn decimal(mut self, mark: Decimal) -> Self {
        self.notation.declared = Some(mark);
        self
    }

    /// Sets the exact spellings of missing, in place of the usual ones. An empty cell always is.
    pub fn missing(mut self, spellings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.notation.missing = Some(spellings.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps only these columns, which saves the memory of the others.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Reports the kilobytes read of a file, and lets the reading be cancelled.
    pub fn progress(self, progress: Progress) -> Self {
        Self { context: self.context.with_progress(progress), ..self }
    }

    /// Reads a whole file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        self.chunks(path, usize::MAX)?.table()
    }

    /// Reads CSV from anywhere, such as bytes in memory or standard input.
    pub fn parse(&self, input: impl Read + Send) -> Result<Table> {
        self.start(input, Path::new("the input"), usize::MAX)?.table()
    }

    /// Reads a file as tables of at most `rows` rows, holding only one at a time. A file with
    /// only a header gives one empty table.
    pub fn chunks(&self, path: impl AsRef<Path>, rows: usize) -> Result<Chunks<'static>> {
        check::within("rows", rows, 1..=usize::MAX)?;
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        self.start(Watched::new(file, self.context.clone()), path, rows)
    }

    fn start<'a>(
        &self,
        input: impl Read + Send + 'a,
        path: &Path,
        rows: usize,
    ) -> Result<Chunks<'a>> {
        let (sample, rest) = decode(input).map_err(|error| watched::fault(path, &error))?;
        if sample.contains(&0) {
            let problem = "is not text; save it as CSV in UTF-8, which may be gzipped";
            return Err(Error::file(path, problem));
        }
        let layout = Layout::of(&sample, self.delimiter);
        let end = [&[layout.terminator], END.as_bytes(), &[layout.terminator]].concat();
        let input: Input = Box::new(Cursor::new(sample).chain(rest).chain(Cursor::new(end)));
        let reader = layout.reader(input.take(LONGEST_ROW));
        let mut records =
            Records { reader, layout, path: path.into(), record: StringRecord::new(), line: 0 };
        let mut titles = 0..layout.titles;
        loop {
            if !records.advance()? {
                return Err(Error::file(path, "has no header with the columns' names"));
            }
            let above = |line| records.line < line;
            if !self.header_line.map_or_else(|| titles.next().is_some(), above) {
                break;
            }
        }
        let width = extent(&records.record);
        if width > MOST_COLUMNS {
            return Err(records.fault(format!("has more than {MOST_COLUMNS} columns")));
        }
        let mut chunks = Chunks {
            header: records.record.iter().take(width).map(|name| clean(name).into()).collect(),
            header_line: records.line,
            kept: (0..width).collect(),
            notation: Arc::new(Notation { likely: layout.decimal, ..self.notation.clone() }),
            totals: 0,
            pending: true,
            done: false,
            records,
            rows,
        };
        if let Some(names) = &self.columns {
            let empty = chunks.assemble(vec![Cells::default(); width], Vec::new());
            chunks.kept = names.iter().map(|name| empty.position(name)).collect::<Result<_>>()?;
            chunks.kept.sort_unstable();
            chunks.kept.dedup();
        }
        chunks.pending = chunks.advance()?;
        Ok(chunks)
    }
}

/// Undoes gzip and any byte-order mark's encoding, and splits off the first bytes.
fn decode<'a>(input: impl Read + Send + 'a) -> io::Result<(Vec<u8>, Input<'a>)> {
    let mut input = BufReader::new(input);
    let gzipped = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Input = if gzipped { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut sample = Vec::new();
    text.by_ref().take(SAMPLE).read_to_end(&mut sample)?;
    Ok((sample, Box::new(text)))
}

fn clean(cell: &str) -> &str {
    let invisible = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}');
    write::unguard(cell.trim_matches(invisible))
}

/// The records of a file that are not blank, each with its line.
struct Records<'a> {
    reader: csv::Reader<Take<Input<'a>>>,
    layout: Layout,
    path: PathBuf,
    record: StringRecord,
    line: u64,
}

impl Records<'_> {
    fn fault(&self, problem: impl fmt::Display) -> Error {
        Error::file(&self.path, format!("line {} {problem}", self.line))
    }

    fn advance(&mut self) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(LONGEST_ROW);
            let before = self.reader.position().line();
            let read = self.reader.read_record(&mut self.record);
            let (position, text) = (self.reader.position(), self.record.as_slice());
            self.line = match self.layout.terminator {
                b'\r' => position.record(),
                _ if position.line() <= before + 1 => before,
                _ => position.line() - 1 - text.matches('\n').count() as u64,
            };
            let unclosed = text.ends_with(['\n', '\r']) && text.trim_end().ends_with(END);
            if unclosed || self.reader.get_ref().limit() == 0 {
                self.line = before;
                let longest = LONGEST_ROW >> 20;
                return Err(self.fault(if unclosed {
                    "opens a quote that is never closed".into()
                } else {
                    format!("starts a row of over {longest} MB; is a quote left open?")
                }));
            }
            match read {
                Ok(true) if text == END || is_blank(&self.record) => {}
                Ok(more) => return Ok(more),
                Err(error) => {
                    return Err(match error.kind() {
                        csv::ErrorKind::Io(error) => watched::fault(&self.path, error),
                        _ => self.fault("is not UTF-8; save the file as CSV in UTF-8"),
                    });
                }
            }
        }
    }
}

/// The consecutive parts of a CSV file, from [`Csv::chunks`]. It ends at the first error.
pub struct Chunks<'a> {
    records: Records<'a>,
    header: Vec<String>,
    header_line: u64,
    kept: Vec<usize>,
    notation: Arc<Notation>,
    rows: usize,
    /// The rows so far that start with the word "total".
    totals: usize,
    /// Whether the current record is a row that no table has yet.
    pending: bool,
    done: bool,
}

impl Chunks<'_> {
    /// Moves to the next row of data, if there is one.
    fn advance(&mut self) -> Result<bool> {
        let mut total_line = None;
        if self.totals == 1 && is_total(&self.records.record) {
            total_line = Some(self.records.line);
        }
        while self.records.advance()? {
            let (record, width) = (&self.records.record, self.header.len());
            if record.len() < width || (record.len() > width && extent(record) > width) {
                return Err(self.records.fault(format!(
                    "(starting `{}`) has {} cells, and the header on line {} has {width}; remove \
                     notes, quote cells that hold the delimiter, and name every column",
                    excerpt(&record[0]),
                    record.len(),
                    self.header_line
                )));
            }
            // Files that were joined end to end repeat their header.
            if width == 1 || !record.iter().zip(&self.header).all(|(a, b)| clean(a) == b) {
                self.totals += usize::from(is_total(record));
                return Ok(true);
            }
        }
        total_line.map_or(Ok(false), |line| {
            self.records.line = line;
            Err(self.records.fault("is a row of totals, which would count as data; remove it"))
        })
    }

    fn table(&mut self) -> Result<Table> {
        let (mut columns, mut lines) = (vec![Cells::default(); self.kept.len()], Vec::new());
        while self.pending && lines.len() < self.rows {
            for (cells, &index) in columns.iter_mut().zip(&self.kept) {
                cells.push(clean(&self.records.record[index]));
            }
            lines.push(self.records.line);
            self.pending = self.advance()?;
        }
        Ok(self.assemble(columns, lines))
    }

    fn assemble(&self, columns: Vec<Cells>, lines: Vec<u64>) -> Table {
        let names = self.kept.iter().map(|&index| self.header[index].clone());
        let values = columns.into_iter().map(|cells| Values::Text(cells, self.notation.clone()));
        let origin =
            Origin { path: self.records.path.clone(), header_line: Some(self.header_line), lines };
        Table::assemble(names.zip(values), Some(origin.into()))
    }
}

fn is_total(record: &StringRecord) -> bool {
    let first = record.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
    let first = first.trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first))
}

impl Iterator for Chunks<'_> {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Result<Table>> {
        let table = (!self.done).then(|| self.table())?;
        self.done = table.is_err() || !self.pending;
        Some(table)
    }
}

impl fmt::Debug for Chunks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunks({} at line {})", self.records.path.display(), self.records.line)
    }
}
