//! The columns that a model remembers, and how new rows are matched to them.

use std::sync::Arc;

use ndarray::{ArrayBase, Data, Ix2};
use serde::{Deserialize, Serialize};

use crate::{Covariates, Result};

/// What a covariate holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Numbers.
    Numeric,
    /// One of these labels, which are sorted. A value is the position of its label.
    Categorical(Vec<String>),
}

/// The name and kind of one covariate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The column's name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// The covariates that a model was fitted on, in order. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema(pub(crate) Arc<[Field]>);

impl Schema {
    /// The columns.
    pub fn fields(&self) -> &[Field] {
        &self.0
    }

    /// The columns' names.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|field| field.name.as_str())
    }

    /// The position of the column with this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        self.names().position(|own| own == name).ok_or_else(|| self.absent(name))
    }

    pub(crate) fn absent(&self, name: &str) -> crate::Error {
        let present = crate::check::list(self.names());
        crate::Error::column(name, format!("is not among the covariates, which are {present}"))
    }
}

/// Rows that a model can be asked about.
///
/// Named columns are matched by name, in any order, and columns that the model does not use are
/// ignored. A bare matrix is matched by position. A category that the model never saw is an error;
/// [`Covariates::with_unseen_as_missing`] is the way to predict such rows.
pub trait Rows {
    /// These rows, with exactly the columns and category codes of `schema`.
    fn conform(&self, schema: &Schema) -> Result<Covariates>;
}

impl<T: Rows + ?Sized> Rows for &T {
    fn conform(&self, schema: &Schema) -> Result<Covariates> {
        (**self).conform(schema)
    }
}

impl<S: Data<Elem = f64>> Rows for ArrayBase<S, Ix2> {
    fn conform(&self, schema: &Schema) -> Result<Covariates> {
        Covariates::from_matrix(self.view(), schema)
    }
}
