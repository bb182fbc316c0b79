//! Arrow record batches in and out.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, Float64Array, LargeStringArray, RecordBatch, downcast_integer_array,
    downcast_temporal_array,
};
use arrow_schema::DataType;
use ceteris_core::{Error, Result};

use crate::Table;
use crate::cells::Cells;
use crate::typed::{Typed, nullable_labels, nullable_numbers};
use crate::values::Values;

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, read: impl Fn(T::Native) -> f64) -> Values {
    Values::Numbers(array.as_primitive::<T>().iter().map(|x| x.map_or(f64::NAN, &read)).collect())
}

fn text<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Values {
    Values::strings(cells.map(Option::unwrap_or_default).collect())
}

fn spelled<T: ToString>(array: &dyn Array, cell: impl Fn(usize) -> Option<T>) -> Cells {
    let cell = |row| array.is_valid(row).then(|| cell(row)).flatten();
    (0..array.len()).map(|row| cell(row).map(|x| x.to_string()).unwrap_or_default()).collect()
}

fn values(array: &dyn Array) -> Result<Values> {
    let unreadable = || Values::Unreadable(array.len(), array.data_type().to_string());
    let unit = |scale: &i8| 10_f64.powi((*scale).into());
    Ok(match array.data_type() {
        DataType::Null => Values::Numbers(vec![f64::NAN; array.len()]),
        DataType::Float16 => numbers::<Float16Type>(array, f64::from),
        DataType::Float32 => numbers::<Float32Type>(array, f64::from),
        DataType::Float64 => numbers::<Float64Type>(array, f64::from),
        DataType::Decimal32(_, s) => numbers::<Decimal32Type>(array, |x| f64::from(x) / unit(s)),
        DataType::Decimal64(_, s) => numbers::<Decimal64Type>(array, |x| x as f64 / unit(s)),
        DataType::Decimal128(_, 0) => {
            let array = array.as_primitive::<Decimal128Type>();
            integers(array, |row| array.value(row))?
        }
        DataType::Decimal128(_, s) => numbers::<Decimal128Type>(array, |x| x as f64 / unit(s)),
        DataType::Utf8 => text(array.as_string::<i32>().iter()),
        DataType::LargeUtf8 => text(array.as_string::<i64>().iter()),
        DataType::Utf8View => text(array.as_string_view().iter()),
        DataType::Boolean => {
            text(array.as_boolean().iter().map(|x| x.map(|x| if x { "true" } else { "false" })))
        }
        DataType::Date32 => {
            let dates = array.as_primitive::<Date32Type>();
            Values::strings(spelled(array, |row| dates.value_as_date(row)))
        }
        DataType::Date64 | DataType::Timestamp(..) => downcast_temporal_array!(
            array => Values::strings(spelled(array, |row| array.value_as_datetime(row))),
            _ => unreadable(),
        ),
        DataType::Dictionary(..) => categories(array)?.map_or_else(unreadable, Values::Labels),
        _ => downcast_integer_array!(
            array => integers(array, |row| array.value(row).into())?,
            _ => unreadable(),
        ),
    })
}

fn integers(array: &dyn Array, value: impl Fn(usize) -> i128) -> Result<Values> {
    let number = |row| if array.is_valid(row) { value(row) as f64 } else { f64::NAN };
    let numbers = (0..array.len()).map(number).collect();
    Values::integers(numbers, || Ok(spelled(array, |row| Some(value(row)))))
}

fn categories(array: &dyn Array) -> Result<Option<Cells>> {
    let dictionary = array.as_any_dictionary();
    let levels = values(dictionary.values())?;
    if matches!(levels, Values::Unreadable(..)) {
        return Ok(None);
    }
    // With no levels every row is null, and `normalized_keys` would panic.
    let keys = if levels.len() == 0 { Vec::new() } else { dictionary.normalized_keys() };
    let levels = levels.labels();
    Ok(Some(spelled(array, |row| keys.get(row).map(|&key| levels.get(key)))))
}

/// Joins the parts of a column of one type. Only some parts may have needed text for big integers.
fn join(parts: Vec<Values>) -> Values {
    if let Some(Values::Unreadable(_, kind)) = parts.first() {
        return Values::Unreadable(parts.iter().map(Values::len).sum(), kind.clone());
    }
    let (mut numbers, mut cells) = (Vec::new(), Cells::default());
    let like = parts.iter().find(|part| !matches!(part, Values::Numbers(_)));
    for part in &parts {
        match (part, like) {
            (Values::Numbers(part), None) => numbers.extend(part),
            _ => part.labels().iter().for_each(|label| cells.push(label)),
        }
    }
    match like {
        None => Values::Numbers(numbers),
        Some(Values::Text(_, notation)) => Values::Text(cells, Arc::clone(notation)),
        Some(_) => Values::Labels(cells),
    }
}

impl Table {
    /// Copies Arrow record batches with the same columns into one table. Needs the `arrow` feature.
    ///
    /// Dictionaries are categories. A column of lists, structs or bytes is an error only if used.
    pub fn from_arrow(batches: impl IntoIterator<Item = impl Borrow<RecordBatch>>) -> Result<Self> {
        let batches: Vec<_> = batches.into_iter().collect();
        let batches: Vec<&RecordBatch> = batches.iter().map(Borrow::borrow).collect();
        let Some(fields) = batches.first().map(|batch| batch.schema_ref().fields()) else {
            return Ok(Self::new());
        };
        let columns_of = |batch: &RecordBatch| {
            let fields = batch.schema_ref().fields().iter();
            fields
                .map(|field| (field.name().clone(), field.data_type().clone()))
                .collect::<Vec<_>>()
        };
        let first = columns_of(batches[0]);
        if let Some(odd) = batches.iter().position(|batch| columns_of(batch) != first) {
            let problem = format!("batch {odd} (counting from 0) has other columns than the first");
            return Err(Error::setting("batches", problem));
        }
        let column = |index: usize| {
            let parts = batches.iter().map(|batch| values(batch.column(index)));
            Ok((fields[index].name().clone(), join(parts.collect::<Result<_>>()?)))
        };
        Ok(Self::assemble((0..fields.len()).map(column).collect::<Result<Vec<_>>>()?, None))
    }

    /// The table as nullable `Float64` and `LargeUtf8` columns. Needs the `arrow` feature.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let array = |(name, column)| {
            let array: ArrayRef = match column {
                Typed::Numbers(x) => Arc::new(Float64Array::from_iter(nullable_numbers(&x))),
                Typed::Labels(x) => Arc::new(LargeStringArray::from_iter(nullable_labels(&x))),
            };
            (name, array, true)
        };
        RecordBatch::try_from_iter_with_nullable(self.typed()?.into_iter().map(array))
            .map_err(Error::other)
    }
}
