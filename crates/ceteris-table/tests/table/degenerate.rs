//! Empty, constant, NaN, huge and ragged input gives an error or a table that reads back.

use ceteris_core::{EffectModel, Rows};
use ceteris_table::{Csv, Table};
use proptest::prelude::*;
use proptest::sample::select;

use crate::Twice;

fn exercise(table: &Table) {
    let names: Vec<_> = table.names().collect();
    for name in names.iter().chain(&["absent"]) {
        assert!(table.numbers(name).map_or(true, |numbers| numbers.len() == table.rows()));
        let _ = (table.covariates([name]), table.clone().categorical([name]));
        assert_eq!(table.filter(name, |_| false).map_or(0, |none| none.rows()), 0);
    }
    let study = || table.study().outcome("y").treatment("arm").covariates(["age"]);
    for study in [study(), study().cluster("age").randomized(), study().weights("y").block("arm")] {
        assert!(study.build().map_or(true, |study| study.outcome().iter().all(|y| y.is_finite())));
    }
    let model = Twice::new();
    let _ = (table.conform(model.schema()), table.with_unseen_as_missing(model.schema()));
    assert!(model.predict(table).map_or(true, |e| Table::from(&e).rows() == table.rows()));
    assert!(table.subset(&[usize::MAX]).is_err());
    let _ = (table.to_string(), table.to_csv().unwrap(), serde_json::to_string(table).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1024)
    })]

    #[test]
    fn text(
        cells in prop::collection::vec(select(vec![
            "0", "1", "0", "1", "", "NaN", "inf", "1e400", "-1e308", "1,5", "yes", "\"", "é", "total", "\r", "=1",
        ]), 0..16),
        delimiter in select(vec![",", ";", "\t", " "]),
        header_line in select(vec![None, None, Some(0), Some(2), Some(u64::MAX)]),
    ) {
        let rows = cells.chunks(3).map(|row| row.join(delimiter) + "\n");
        let text = ["age", "arm", "y\n"].join(delimiter) + &rows.collect::<String>();
        let csv = header_line.into_iter().fold(Csv::new(), Csv::header_line);
        csv.parse(text.as_bytes()).iter().for_each(exercise);
    }

    #[test]
    fn bytes(gzipped: bool, bytes in prop::collection::vec(any::<u8>(), 0..40), delimiter: u8) {
        let bytes = [if gzipped { &[0x1f, 0x8b][..] } else { &[] }, &bytes].concat();
        for csv in [Csv::new(), Csv::new().delimiter(delimiter)] {
            csv.parse(&bytes[..]).iter().for_each(exercise);
        }
    }

    #[test]
    fn numbers(values in prop::collection::vec(select(vec![0.0, 1.0, 1e300, 5e-324, f64::NAN, f64::NEG_INFINITY]), 0..12)) {
        let mut columns = ["age", "arm", "y"].into_iter().zip(values.chunks(values.len().div_ceil(3).max(1)));
        let table = columns.try_fold(Table::new(), |table, (name, x)| table.with_numbers(name, x));
        table.iter().for_each(exercise);
    }
}
