//! Faults in a diagram or a query, which travel inside the shared error type.

use std::fmt;

use ceteris_core::Error;

/// A place in a text. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

/// A syntax error, an unknown name, a cycle, or a problem beyond a stated limit of size.
///
/// ```
/// use ceteris_transport::{DiagramError, Position, SelectionDiagram};
///
/// let error = "X -> ;".parse::<SelectionDiagram>().unwrap_err();
/// let position = DiagramError::within(&error).and_then(|fault| fault.position);
/// assert_eq!(position, Some(Position { line: 1, column: 6 }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiagramError {
    /// What is wrong.
    pub problem: String,
    /// Where, if the diagram or query was parsed from text.
    pub position: Option<Position>,
}

impl DiagramError {
    /// The fault that `error` carries, if it is of this kind.
    pub fn within(error: &Error) -> Option<&Self> {
        match error {
            Error::Other(inner) => inner.downcast_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for DiagramError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.problem)
    }
}

impl std::error::Error for DiagramError {}

pub(crate) fn invalid(problem: impl Into<String>) -> Error {
    Error::other(DiagramError { problem: problem.into(), position: None })
}

pub(crate) trait Locate {
    /// Says where in the text a [`DiagramError`] arose.
    fn at(self, position: Option<Position>) -> Self;
}

impl Locate for Error {
    fn at(self, position: Option<Position>) -> Self {
        match DiagramError::within(&self) {
            Some(fault) => Error::other(DiagramError { position, ..fault.clone() }),
            None => self,
        }
    }
}
