//! Reads diagrams and queries from text.

mod diagram;
mod query;
mod tokens;
