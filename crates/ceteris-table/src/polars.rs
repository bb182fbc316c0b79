//! Polars data frames in and out.

use ceteris_core::{Error, Result};
use polars_core::prelude::{
    Column, DataFrame, DataType, Float64Chunked, IntoColumn, NewChunkedArray, StringChunked,
};

use crate::Table;
use crate::cells::Cells;
use crate::typed::{Typed, nullable_labels, nullable_numbers};
use crate::values::Values;

fn values(column: &Column) -> Result<Values> {
    let failed = |error| Error::column(column.name().as_str(), format!("{error}"));
    let numbers = || {
        let cast = column.cast(&DataType::Float64).map_err(failed)?;
        Ok(cast.f64().map_err(failed)?.iter().map(|x| x.unwrap_or(f64::NAN)).collect())
    };
    let text = || -> Result<Cells> {
        let cast = column.cast(&DataType::String).map_err(failed)?;
        Ok(cast.str().map_err(failed)?.iter().map(Option::unwrap_or_default).collect())
    };
    match column.dtype() {
        kind if kind.is_integer() || kind.is_decimal() => Values::integers(numbers()?, text),
        kind if kind.is_float() || kind.is_null() => numbers().map(Values::Numbers),
        kind if kind.is_categorical() || kind.is_enum() => text().map(Values::Labels),
        DataType::String | DataType::Boolean | DataType::Date | DataType::Datetime(..) => {
            text().map(Values::strings)
        }
        kind => Ok(Values::Unreadable(column.len(), kind.to_string())),
    }
}

impl Table {
    /// Copies a Polars data frame. Needs the `polars` feature.
    ///
    /// A column of lists, structs or bytes is an error only if used.
    pub fn from_polars(frame: &DataFrame) -> Result<Self> {
        let column = |column: &Column| Ok((column.name().to_string(), values(column)?));
        Ok(Self::assemble(frame.columns().iter().map(column).collect::<Result<Vec<_>>>()?, None))
    }

    /// The table as `Float64` and `String` columns. Needs the `polars` feature.
    pub fn to_polars(&self) -> Result<DataFrame> {
        let column = |(name, column): (&str, Typed<'_>)| match column {
            Typed::Numbers(x) => {
                Float64Chunked::from_iter_options(name.into(), nullable_numbers(&x)).into_column()
            }
            Typed::Labels(x) => {
                StringChunked::from_iter_options(name.into(), nullable_labels(&x)).into_column()
            }
        };
        DataFrame::new(self.rows(), self.typed()?.into_iter().map(column).collect())
            .map_err(Error::other)
    }
}
