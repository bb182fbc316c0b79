//! Inference on public data sets, read from the folder that `CETERIS_DATA` names.

use ceteris::prelude::*;

fn table(name: &str) -> Table {
    let folder = std::env::var_os("CETERIS_DATA").expect("set CETERIS_DATA to the data folder");
    Table::read_csv(std::path::Path::new(&folder).join(name)).unwrap()
}

fn gotv() -> Study {
    let history = ["g2000", "g2002", "p2000", "p2002", "p2004"];
    let study = table("gotv.csv.gz").study().outcome("voted").treatment("treatment");
    let study = study.control("Control").covariates(["sex", "yob", "hh_size"]).covariates(history);
    study.cluster("hh_id").randomized().build().unwrap()
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_differences_in_means() {
    let effects = difference_in_means(&gotv()).unwrap();
    for (arm, expected) in [
        ("Civic Duty", "0.01790 (std. error 0.00324)"),
        ("Hawthorne", "0.02574 (std. error 0.00326)"),
        ("Self", "0.04851 (std. error 0.00330)"),
        ("Neighbors", "0.08131 (std. error 0.00337)"),
    ] {
        assert_eq!(format!("{:.5}", effects.get(arm).unwrap()), expected);
    }
}
