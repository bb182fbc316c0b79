//! Arrow's types as a table's columns.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use ceteris_table::Table;

use crate::{assert_mentions, table};

/// Three rows of each kind of column, the middle one null.
pub fn batch() -> RecordBatch {
    fn gapped<T>(first: T, last: T) -> Vec<Option<T>> {
        vec![Some(first), None, Some(last)]
    }
    let cents = Decimal128Array::from(gapped(1999, -5)).with_precision_and_scale(9, 2).unwrap();
    let lists = gapped(vec![Some(1)], vec![]);
    let columns: [(_, ArrayRef); 11] = [
        ("age", Arc::new(UInt8Array::from(gapped(34, 51)))),
        ("score", Arc::new(Float32Array::from(gapped(0.5, -2.0)))),
        ("price", Arc::new(cents)),
        ("voted", Arc::new(BooleanArray::from(gapped(true, false)))),
        ("country", Arc::new(StringViewArray::from(gapped("NA", "DE")))),
        ("zip", Arc::new(StringArray::from(gapped("02139", "10001")))),
        ("size", Arc::new(DictionaryArray::<Int8Type>::from_iter(gapped("8", "10")))),
        ("key", Arc::new(Int64Array::from(gapped(7, (1 << 53) + 1)))),
        ("day", Arc::new(Date32Array::from(gapped(0, 366)))),
        ("at", Arc::new(TimestampMillisecondArray::from(gapped(0, 61_000)).with_timezone("UTC"))),
        ("tags", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn assert_is_the_batch(table: &Table) {
    let expected = "age,score,price,voted,country,zip,size,key,day,at\n\
        34,0.5,19.99,true,NA,02139,8,7,1970-01-01,1970-01-01 00:00:00\n\
        51,-2,-0.05,false,DE,10001,10,9007199254740993,1971-01-02,1970-01-01 00:01:01\n";
    let readable = table.select(table.names().take(10)).unwrap();
    assert_eq!(readable.subset(&[0, 2]).unwrap().to_csv().unwrap(), expected);
    let x = table.covariates(["age", "voted", "country", "size"]).unwrap();
    assert_eq!(
        format!("{:?}", [0, 1, 2, 3].map(|column| x.values(column))),
        "[[34.0, NaN, 51.0], [1.0, NaN, 0.0], [1.0, NaN, 0.0], [1.0, NaN, 0.0]]"
    );
    assert_mentions(table.covariates(["zip"]), &["`zip`", "spells numbers", "Table::categorical"]);
    assert_mentions(table.numbers("tags"), &["`tags`", "List"]);
    assert_mentions(table.to_csv(), &["`tags`"]);
}

#[test]
fn every_type_is_read_from_one_batch_or_several() {
    let batch = batch();
    assert_is_the_batch(&Table::from_arrow([&batch]).unwrap());
    let parts = [batch.slice(0, 0), batch.slice(0, 2), batch.slice(2, 1)];
    assert_is_the_batch(&Table::from_arrow(parts).unwrap());
    assert_mentions(Table::from_arrow([&batch, &batch.project(&[0]).unwrap()]), &["batch 1"]);
}

#[test]
fn a_dictionary_of_nulls_is_missing() {
    let nulls: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter([None::<&str>; 2]));
    let table = Table::from_arrow([RecordBatch::try_from_iter([("x", nulls)]).unwrap()]).unwrap();
    assert_eq!(table.labels("x").unwrap(), ["", ""]);
}

#[test]
fn a_table_comes_back_from_a_batch() {
    let text = "id,age,arm\n007,1.5,mail\n008,,\n";
    let batch = table(text).to_arrow().unwrap();
    assert!(batch["age"].data_type().is_floating() && batch["age"].is_null(1));
    assert_eq!(Table::from_arrow([batch]).unwrap().to_csv().unwrap(), text);
}
