//! Where a table's rows came from, so that errors can point into the file.

use std::path::PathBuf;

use ceteris_core::{Error, gather};

#[derive(Debug)]
pub(crate) struct Origin {
    pub path: PathBuf,
    /// `None` in a binary file, which has numbered rows in place of lines.
    pub header_line: Option<u64>,
    /// The line on which each row starts, counting from 1.
    pub lines: Vec<u64>,
}

impl Origin {
    pub fn subset(&self, rows: &[usize]) -> Self {
        Self { path: self.path.clone(), lines: gather(&self.lines, rows), ..*self }
    }

    /// Where the columns' names are.
    pub fn header(&self) -> String {
        let header = self.header_line.map(|line| format!("the header on line {line} of "));
        format!("{}{}", header.unwrap_or_default(), self.path.display())
    }

    fn unit(&self) -> &str {
        if self.header_line.is_some() { "line" } else { "row" }
    }

    /// Restates an error about rows as one about lines.
    pub fn locate(&self, error: Error) -> Error {
        match error {
            Error::Data { column, row: Some(row), problem } if row < self.lines.len() => {
                let (line, path) = (self.lines[row], self.path.display());
                Error::column(column, format!("{} {line} of {path}: {problem}", self.unit()))
            }
            Error::Design(message) => Error::Design(self.reword(&message).unwrap_or(message)),
            Error::Overlap(message) => Error::Overlap(self.reword(&message).unwrap_or(message)),
            error => error,
        }
    }

    /// Turns "rows 3 and 8 (counting from 0)" into "lines 5 and 10 of voters.csv".
    fn reword(&self, message: &str) -> Option<String> {
        let (start, end) = message.split_once(" (counting from 0)")?;
        let (start, rows) = start.rsplit_once("row")?;
        let word = |word: &str| match word.parse::<usize>() {
            Ok(row) => self.lines.get(row).map(u64::to_string),
            Err(_) => Some(word.to_owned()),
        };
        let lines = rows.split(' ').map(word).collect::<Option<Vec<_>>>()?.join(" ");
        Some(format!("{start}{}{lines} of {}{end}", self.unit(), self.path.display()))
    }
}
