//! Named columns of one length.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ceteris_core::{Column, Covariates, Error, Kind, Result, Rows, Schema, TextTable, check};
use rayon::prelude::*;

use crate::notation::excerpt;
use crate::origin::Origin;
use crate::values::{Values, folded};
use crate::{Csv, TableStudy};

/// Named columns of numbers or labels, with missing values. Clones share the values.
///
/// A column of a file is checked when it is used, so a fault in an unused one does no harm.
///
/// ```
/// use ceteris_table::Table;
///
/// let table = Table::new()
///     .with_labels("region", ["north", "south"])?
///     .with_numbers("age", [34.0, f64::NAN])?;
/// assert_eq!(table.to_csv()?, "region,age\nnorth,34\nsouth,\n");
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table {
    pub(crate) columns: Vec<(String, Arc<Values>)>,
    /// The columns under each [`folded`] name.
    positions: HashMap<String, Vec<usize>>,
    pub(crate) origin: Option<Arc<Origin>>,
}

impl Table {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a CSV file, gzipped or not, in whichever layout it was saved. [`Csv`] has options.
    pub fn read_csv(path: impl AsRef<Path>) -> Result<Self> {
        Csv::new().read(path)
    }

    /// Joins columns of one length.
    pub(crate) fn assemble(
        columns: impl IntoIterator<Item = (String, impl Into<Arc<Values>>)>,
        origin: Option<Arc<Origin>>,
    ) -> Self {
        let mut table = Self { origin, ..Self::default() };
        columns.into_iter().for_each(|(name, values)| table.push(name, values.into()));
        table
    }

    fn push(&mut self, name: String, values: Arc<Values>) {
        self.positions.entry(folded(&name)).or_default().push(self.columns.len());
        self.columns.push((name, values));
    }

    fn with(mut self, name: String, values: Arc<Values>) -> Result<Self> {
        if !self.columns.is_empty() {
            check::length(&name, values.len(), self.rows())?;
        }
        if self.named_like(&name).iter().any(|&index| self.columns[index].0 == name) {
            return Err(Error::column(name, "is already in the table"));
        }
        self.push(name, values);
        Ok(self)
    }

    /// Adds a column of numbers, in which NaN means missing.
    pub fn with_numbers(
        self,
        name: impl Into<String>,
        numbers: impl IntoIterator<Item = impl std::borrow::Borrow<f64>>,
    ) -> Result<Self> {
        let numbers = numbers.into_iter().map(|number| *number.borrow()).collect();
        self.with(name.into(), Values::Numbers(numbers).into())
    }

    /// Adds a column of categories or identifiers, in which an empty label means missing.
    pub fn with_labels(
        self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Result<Self> {
        let labels = labels.into_iter().map(|label| label.to_string()).collect();
        self.with(name.into(), Values::Labels(labels).into())
    }

    /// Adds the columns of another table of the same rows.
    pub fn with_columns(self, other: impl Into<Self>) -> Result<Self> {
        let mut columns = other.into().columns.into_iter();
        columns.try_fold(self, |table, (name, values)| table.with(name, values))
    }

    /// Declares that these columns hold categories, even where their labels look like numbers.
    pub fn categorical(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        for name in names {
            let index = self.position(name.as_ref())?;
            let values = &mut self.columns[index].1;
            *values = Values::Labels(values.readable(name.as_ref())?.labels().into_owned()).into();
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, values)| values.len())
    }

    /// The columns' names.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }

    fn named_like(&self, name: &str) -> &[usize] {
        self.positions.get(&folded(name)).map_or(&[], Vec::as_slice)
    }

    /// Finds a column by its exact name or, failing that, in another case.
    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let alike = self.named_like(name);
        let exact: Vec<_> = alike.iter().filter(|&&index| self.columns[index].0 == name).collect();
        match (&exact[..], alike) {
            (&[&index], _) | (_, &[index]) => Ok(index),
            (_, []) => {
                let place = self.origin.as_ref().map_or("the table".into(), |o| o.header());
                let present = check::list(self.names().map(excerpt));
                Err(Error::column(name, format!("is not in {place}, which has {present}")))
            }
            _ => Err(Error::column(name, "names several columns; rename all but one")),
        }
    }

    pub(crate) fn values(&self, name: &str) -> Result<&Values> {
        self.columns[self.position(name)?].1.readable(name)
    }

    /// Points an error about a row to its line, if the table came from a file.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match &self.origin {
            Some(origin) => origin.locate(error),
            None => error,
        }
    }

    /// A column as numbers: NaN where missing, and 1 and 0 for yes and no.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        self.values(name)?.numbers(name).map_err(|error| self.locate(error))
    }

    /// A column as text, empty where missing.
    pub fn labels(&self, name: &str) -> Result<Vec<String>> {
        Ok(self.values(name)?.labels().iter().map(str::to_owned).collect())
    }

    /// The named columns, in this order.
    pub fn select(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let column = |name: &str| Ok(self.columns[self.position(name)?].clone());
        let columns: Result<Vec<_>> = names.into_iter().map(|name| column(name.as_ref())).collect();
        Ok(Self::assemble(columns?, self.origin.clone()))
    }

    /// These rows, in this order.
    pub fn subset(&self, rows: &[usize]) -> Result<Self> {
        check::indices(rows, self.rows())?;
        let columns = self.columns.iter().map(|(name, values)| (name.clone(), values.subset(rows)));
        Ok(Self::assemble(columns, self.origin.as_ref().map(|origin| origin.subset(rows).into())))
    }

    /// The rows whose label in the column `name` passes `keep`. A missing label is empty.
    pub fn filter(&self, name: &str, mut keep: impl FnMut(&str) -> bool) -> Result<Self> {
        let labels = self.values(name)?.composed();
        self.subset(&(0..self.rows()).filter(|&row| keep(labels.get(row))).collect::<Vec<_>>())
    }

    /// The named columns as covariates.
    ///
    /// Numbers, and yes and no, are numeric; words are categories. A column of numbers with a
    /// stray word is an error.
    pub fn covariates(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Covariates> {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        self.convert(&names, |name| self.values(name)?.covariate(name))
    }

    fn convert<T: Sync>(
        &self,
        wanted: &[T],
        column: impl Fn(&T) -> Result<Column> + Send + Sync,
    ) -> Result<Covariates> {
        // Collected in order first, so that the error reported does not depend on the threads.
        let columns: Vec<_> = wanted.par_iter().map(column).collect();
        let columns: Result<Vec<_>> = columns.into_iter().collect();
        columns.and_then(Covariates::new).map_err(|error| self.locate(error))
    }

    /// The columns of `schema`, each read as the kind that the model knows it to be.
    fn read_as(&self, schema: &Schema) -> Result<Covariates> {
        if schema.fields().is_empty() {
            return Ok(Covariates::none(self.rows()));
        }
        self.convert(schema.fields(), |field| {
            let values = self.values(&field.name)?;
            Ok(match field.kind {
                Kind::Numeric => Column::numeric(&field.name, values.numbers(&field.name)?),
                Kind::Categorical(_) => values.categories(&field.name),
            })
        })
    }

    /// Matches these rows to a model's `schema`, reading a category that it never saw as missing.
    pub fn with_unseen_as_missing(&self, schema: &Schema) -> Result<Covariates> {
        self.read_as(schema)?.with_unseen_as_missing(schema)
    }

    /// Starts a study whose roles are played by this table's columns.
    pub fn study(&self) -> TableStudy {
        TableStudy::new(self.clone())
    }
}

impl Rows for Table {
    fn conform(&self, schema: &Schema) -> Result<Covariates> {
        self.read_as(schema)?.conform(schema).map_err(|error| self.locate(error))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({} rows of {})", self.rows(), check::list(self.names()))
    }
}

/// Shows the first twenty rows.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = (0..self.rows().min(20)).collect();
        let head = |values: &Values| values.subset(&shown).labels().into_owned();
        let columns: Vec<_> = self.columns.iter().map(|(_, values)| head(values)).collect();
        let mut table = TextTable::new(self.names());
        shown.iter().for_each(|&row| table.row(columns.iter().map(|cells| cells.get(row))));
        match self.rows() - shown.len() {
            0 => write!(f, "{table}"),
            more => write!(f, "{table}\nand {more} more rows"),
        }
    }
}
