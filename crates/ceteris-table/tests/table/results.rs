//! Results as tables, and predicting a file in chunks.

use std::assert_matches;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use ceteris_core::{Error, Progress};
use ceteris_table::{Csv, Table};

use crate::{Twice, assert_mentions, table};

#[test]
fn serde_gets_numbers_as_numbers_and_keys_as_text() {
    let table = table("zip;income;voted;key\n02139;1,5;yes;12345678901234567\n10001;NA;;1\n");
    let expected = r#"{"zip":["02139","10001"],"income":[1.5,null],"voted":["yes",null],"key":["12345678901234567","1"]}"#;
    assert_eq!(serde_json::to_string(&table).unwrap(), expected);
}

#[test]
fn a_file_of_several_chunks_is_predicted_in_order_or_not_at_all() {
    const ROWS: usize = 400_000;
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.csv", "out.csv"].map(|name| folder.path().join(name));
    let mut text = String::from("note,AGE,id\n");
    (0..ROWS).for_each(|row| writeln!(text, "x,{},0{row}", row % 90).unwrap());
    std::fs::write(&input, &text).unwrap();

    let last = Arc::new(Mutex::new((0, 1)));
    let seen = Arc::clone(&last);
    let progress = Progress::new(move |step| *seen.lock().unwrap() = (step.done, step.total));
    let csv = Csv::new().progress(progress.clone());
    assert_eq!(csv.predict(&Twice::new(), &input, &output, &["id"]).unwrap(), ROWS);
    assert_eq!(*last.lock().unwrap(), (text.len().div_ceil(1000), text.len().div_ceil(1000)));
    let written = Table::read_csv(&output).unwrap();
    let effects = written.numbers("effect_1").unwrap();
    assert!(effects.into_iter().eq((0..ROWS).map(|row| (2 * (row % 90)) as f64)));
    assert_eq!(written.labels("id").unwrap()[ROWS - 1], "0399999");

    let same = folder.path().join(".").join("in.csv");
    assert_mentions(csv.predict(&Twice::new(), &input, same, &[]), &["also the input"]);

    std::fs::write(&input, text + "x,old,1\n").unwrap();
    assert_mentions(csv.predict(&Twice::new(), &input, &output, &["id"]), &["line 400002", "old"]);
    progress.cancel();
    assert_matches!(csv.predict(&Twice::new(), &input, &output, &[]), Err(Error::Cancelled));
    assert_eq!(Table::read_csv(&output).unwrap().rows(), ROWS);
}

#[test]
fn reading_can_be_cancelled_midway() {
    let file = tempfile::Builder::new().suffix(".csv.gz").tempfile().unwrap();
    let numbers = (0..400_000).map(|row| f64::from(row).sqrt());
    Table::new().with_numbers("x", numbers).unwrap().write_csv(&file).unwrap();
    let handle = Arc::new(std::sync::OnceLock::<Progress>::new());
    let inner = Arc::clone(&handle);
    let progress = Progress::new(move |step| {
        if 2 * step.done > step.total {
            inner.wait().cancel();
        }
    });
    handle.set(progress.clone()).unwrap();
    assert_matches!(Csv::new().progress(progress).read(&file), Err(Error::Cancelled));
}
