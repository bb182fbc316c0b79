//! Polars frames in and out.

use ceteris_table::Table;
use polars_core::df;
use polars_core::prelude::{NamedFrom, Series};

use crate::{assert_mentions, table};

#[test]
fn a_frame_declares_a_study() {
    let big = 1_u64 << 53;
    let frame = df!(
        "age" => [Some(34), None, Some(51), Some(27)],
        "country" => [Some("NA"), Some("DE"), None, Some("DE")],
        "mailed" => [true, false, true, false],
        "spend" => [0.5_f32, 0.0, 2.0, 1.0],
        "household" => [big, big + 1, big + 2, big + 3],
        "tags" => [(); 4].map(|()| Series::new("".into(), [1])),
    );
    let table = Table::from_polars(&frame.unwrap()).unwrap();
    let roles = table.study().outcome("spend").treatment("mailed").cluster("household");
    let study = roles.covariates(["age", "country"]).build().unwrap();
    assert_eq!(study.arms().labels(), ["false", "true"]);
    assert_eq!((study.outcome(), study.clusters().count()), (&[0.5, 0.0, 2.0, 1.0][..], 4));
    let covariates = Table::from(study.covariates()).to_csv().unwrap();
    assert_eq!(covariates, "age,country\n34,NA\n,DE\n51,\n27,DE\n");
    assert_mentions(table.numbers("tags"), &["`tags`", "list"]);
}

#[test]
fn a_table_comes_back_from_a_frame() {
    let text = "id,age,arm\n007,1.5,mail\n008,,\n";
    let frame = table(text).to_polars().unwrap();
    assert!(frame["age"].dtype().is_float() && frame["age"].null_count() == 1);
    assert_eq!(Table::from_polars(&frame).unwrap().to_csv().unwrap(), text);
}
