//! Named columns of numbers or categories, with missing values.

use std::any::Any;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{ArrayBase, ArrayView2, Axis, Data, Ix2};

use crate::{Error, Field, Kind, Result, Rows, Schema, check, gather};

/// One named covariate, on its way into [`Covariates`].
#[derive(Clone, Debug)]
pub struct Column {
    field: Field,
    values: Vec<f64>,
}

impl Column {
    /// A column of numbers, in which NaN means missing.
    pub fn numeric(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let field = Field { name: name.into(), kind: Kind::Numeric };
        Self { field, values: values.into_iter().collect() }
    }

    /// A column of unordered labels, in which `None` means missing.
    pub fn categorical<S: AsRef<str>>(
        name: impl Into<String>,
        labels: impl IntoIterator<Item = Option<S>>,
    ) -> Self {
        let mut seen = HashMap::<String, usize>::new();
        let mut code = |label: &str| {
            seen.get(label).copied().unwrap_or_else(|| {
                seen.insert(label.to_owned(), seen.len());
                seen.len() - 1
            })
        };
        let codes: Vec<_> = labels.into_iter().map(|l| l.map(|l| code(l.as_ref()))).collect();

        // Sorted levels make the codes independent of the order of the rows.
        let mut levels: Vec<_> = seen.into_iter().collect();
        levels.sort_unstable();
        let mut rank = vec![0.0; levels.len()];
        for (position, (_, code)) in levels.iter().enumerate() {
            rank[*code] = position as f64;
        }
        let kind = Kind::Categorical(levels.into_iter().map(|(label, _)| label).collect());
        let values = codes.into_iter().map(|code| code.map_or(f64::NAN, |c| rank[c])).collect();
        Self { field: Field { name: name.into(), kind }, values }
    }
}

/// The stored columns, shared by every subset of their rows.
struct Store {
    schema: Schema,
    columns: Vec<Arc<Vec<f64>>>,
    rows: usize,
    derived: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// Named columns, each numeric or categorical, any of which may have missing values.
///
/// Cloning and taking a [`subset`](Self::subset) copy no values.
#[derive(Clone)]
pub struct Covariates {
    store: Arc<Store>,
    subset: Option<Arc<[usize]>>,
}

impl Covariates {
    /// The most rows that a table may have.
    pub const MAX_ROWS: usize = i32::MAX as usize;

    /// Joins columns of one length and distinct names. Infinite values are refused.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let (fields, values): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|column| (column.field, Arc::new(column.values))).unzip();
        let Some(rows) = values.first().map(|column| column.len()) else {
            return Err(Error::TooFew("there are no covariates; name at least one".into()));
        };
        Self::checked(fields, values, rows)
    }

    /// A table of `rows` rows and no columns, for a study that needs no covariates.
    pub fn none(rows: usize) -> Self {
        Self::assemble(Schema(Arc::new([])), Vec::new(), rows)
    }

    /// Copies a matrix of either memory order into numeric columns named `x0`, `x1` and so on.
    pub fn from_array(matrix: ArrayView2<'_, f64>) -> Result<Self> {
        let field = |j| Field { name: format!("x{j}"), kind: Kind::Numeric };
        Self::from_matrix(matrix, &Schema((0..matrix.ncols()).map(field).collect()))
    }

    pub(crate) fn from_matrix(matrix: ArrayView2<'_, f64>, schema: &Schema) -> Result<Self> {
        let (rows, width) = matrix.dim();
        if width != schema.fields().len() {
            let expected = schema.fields().len();
            let problem = format!("the matrix has {width} columns, and the model takes {expected}");
            return Err(Error::column("covariates", problem));
        }
        if let Some(field) = schema.fields().iter().find(|field| field.kind != Kind::Numeric) {
            return Err(Error::column(&field.name, "is categorical; pass named columns"));
        }
        check::within("rows", rows, 0..=Self::MAX_ROWS)?;
        let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
        // A row-major matrix is transposed a cache-sized block at a time.
        for block in matrix.axis_chunks_iter(Axis(0), 512) {
            for (column, values) in columns.iter_mut().zip(block.columns()) {
                column.extend((0..values.len()).map(|row| values[row]));
            }
        }
        for (name, column) in schema.names().zip(&columns) {
            check::finite_or_missing(name, column)?;
        }
        Ok(Self::assemble(schema.clone(), columns.into_iter().map(Arc::new).collect(), rows))
    }

    fn checked(fields: Vec<Field>, columns: Vec<Arc<Vec<f64>>>, rows: usize) -> Result<Self> {
        check::within("rows", rows, 0..=Self::MAX_ROWS)?;
        let mut names = HashSet::new();
        for (field, values) in fields.iter().zip(&columns) {
            if !names.insert(&field.name) {
                return Err(Error::column(&field.name, "is listed twice"));
            }
            check::length(&field.name, values.len(), rows)?;
            check::finite_or_missing(&field.name, values)?;
        }
        Ok(Self::assemble(Schema(fields.into()), columns, rows))
    }

    fn assemble(schema: Schema, columns: Vec<Arc<Vec<f64>>>, rows: usize) -> Self {
        let store = Store { schema, columns, rows, derived: Mutex::default() };
        Self { store: Arc::new(store), subset: None }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.subset.as_ref().map_or(self.store.rows, |subset| subset.len())
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.store.columns.len()
    }

    /// The columns' names and kinds.
    pub fn schema(&self) -> &Schema {
        &self.store.schema
    }

    /// The values of column `index`: numbers or positions among the levels, NaN where missing.
    ///
    /// # Panics
    /// If `index` is not below [`width`](Self::width).
    pub fn values(&self, index: usize) -> Cow<'_, [f64]> {
        let column = &self.store.columns[index];
        match &self.subset {
            Some(rows) => Cow::Owned(gather(column, rows)),
            None => Cow::Borrowed(column),
        }
    }

    /// The [`values`](Self::values) of the column with this name.
    pub fn column(&self, name: &str) -> Result<Cow<'_, [f64]>> {
        Ok(self.values(self.schema().position(name)?))
    }

    fn shared(&self, index: usize) -> Arc<Vec<f64>> {
        match self.values(index) {
            Cow::Owned(values) => Arc::new(values),
            Cow::Borrowed(_) => Arc::clone(&self.store.columns[index]),
        }
    }

    /// These rows, in this order. A row may be repeated.
    pub fn subset(&self, rows: &[usize]) -> Result<Self> {
        check::indices(rows, self.rows())?;
        let subset = match &self.subset {
            Some(own) => rows.iter().map(|&row| own[row]).collect(),
            None => rows.into(),
        };
        Ok(Self { store: Arc::clone(&self.store), subset: Some(subset) })
    }

    /// The named columns, in this order.
    pub fn select<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut kept = (Vec::new(), Vec::new());
        for name in names {
            let index = self.schema().position(name.as_ref())?;
            kept.extend([(self.schema().fields()[index].clone(), self.shared(index))]);
        }
        Self::checked(kept.0, kept.1, self.rows())
    }

    /// These columns and one more.
    pub fn with_column(&self, column: Column) -> Result<Self> {
        let fields = self.schema().fields().iter().cloned().chain([column.field]).collect();
        let own = (0..self.width()).map(|index| self.shared(index));
        Self::checked(fields, own.chain([Arc::new(column.values)]).collect(), self.rows())
    }

    /// Matches these rows to a model's `schema`, reading a category that it never saw as missing.
    pub fn with_unseen_as_missing(&self, schema: &Schema) -> Result<Self> {
        self.matched(schema, true)
    }

    fn matched(&self, schema: &Schema, allow_unseen: bool) -> Result<Self> {
        if self.schema() == schema {
            return Ok(self.clone());
        }
        let positions: HashMap<_, _> = self.schema().names().zip(0..).collect();
        let column = |Field { name, kind }: &Field| {
            let &index = positions.get(name.as_str()).ok_or_else(|| self.schema().absent(name))?;
            let values = self.shared(index);
            match (&self.schema().fields()[index].kind, kind) {
                (own, wanted) if own == wanted => Ok(values),
                (Kind::Categorical(own), Kind::Categorical(wanted)) => {
                    recode(name, &values, own, wanted, allow_unseen).map(Arc::new)
                }
                _ if values.iter().all(|value| value.is_nan()) => Ok(values),
                (_, Kind::Numeric) => Err(Error::column(name, "holds categories, not numbers")),
                _ => Err(Error::column(name, "holds numbers, not categories")),
            }
        };
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self::assemble(schema.clone(), columns, self.rows()))
    }

    /// The table that these rows are a subset of, and their positions in it (`None` for all rows).
    pub fn source(&self) -> (Self, Option<&[usize]>) {
        (Self { store: Arc::clone(&self.store), subset: None }, self.subset.as_deref())
    }

    /// The value of type `T` kept with the [`source`](Self::source) table, if there is one.
    pub fn cached<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let derived = self.store.derived.lock().unwrap_or_else(PoisonError::into_inner);
        derived.iter().find_map(|value| Arc::clone(value).downcast().ok())
    }

    /// A value computed from the [`source`](Self::source) table and kept with it, so that every
    /// fold and stage can share it. `derive` must depend on nothing else.
    pub fn derived<T: Any + Send + Sync>(&self, derive: impl FnOnce(&Self) -> T) -> Arc<T> {
        // Computed outside the lock: a worker that waited for it could be holding up its own task.
        self.cached().unwrap_or_else(|| {
            let value = Arc::new(derive(&self.source().0));
            let mut derived = self.store.derived.lock().unwrap_or_else(PoisonError::into_inner);
            derived.iter().find_map(|kept| Arc::clone(kept).downcast().ok()).unwrap_or_else(|| {
                derived.push(value.clone());
                value
            })
        })
    }
}

fn recode(
    name: &str,
    values: &[f64],
    own: &[String],
    wanted: &[String],
    allow_unseen: bool,
) -> Result<Vec<f64>> {
    let codes: Vec<_> = own.iter().map(|label| wanted.binary_search(label).ok()).collect();
    let code = |(row, &value): (usize, &f64)| {
        if value.is_nan() {
            return Ok(value);
        }
        match codes[value as usize] {
            Some(code) => Ok(code as f64),
            None if allow_unseen => Ok(f64::NAN),
            None => {
                let (label, known) = (&own[value as usize], check::list(wanted));
                let problem = format!(
                    "the model never saw `{label}`, only {known}; \
                     correct it, or use `with_unseen_as_missing`"
                );
                Err(Error::value(name, row, problem))
            }
        }
    };
    values.iter().enumerate().map(code).collect()
}

impl Rows for Covariates {
    fn conform(&self, schema: &Schema) -> Result<Covariates> {
        self.matched(schema, false)
    }
}

impl fmt::Debug for Covariates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Covariates({} rows of {})", self.rows(), check::list(self.schema().names()))
    }
}

/// Covariates to fit on: named columns, or a matrix of either memory order.
pub trait IntoCovariates {
    /// Converts, checking the values.
    fn into_covariates(self) -> Result<Covariates>;
}

impl IntoCovariates for Covariates {
    fn into_covariates(self) -> Result<Covariates> {
        Ok(self)
    }
}

impl IntoCovariates for &Covariates {
    fn into_covariates(self) -> Result<Covariates> {
        Ok(self.clone())
    }
}

impl<S: Data<Elem = f64>> IntoCovariates for ArrayBase<S, Ix2> {
    fn into_covariates(self) -> Result<Covariates> {
        Covariates::from_array(self.view())
    }
}

impl<S: Data<Elem = f64>> IntoCovariates for &ArrayBase<S, Ix2> {
    fn into_covariates(self) -> Result<Covariates> {
        Covariates::from_array(self.view())
    }
}
