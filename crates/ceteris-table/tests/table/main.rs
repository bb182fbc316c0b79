//! Tests of reading and writing tables.

#[cfg(feature = "arrow")]
mod arrow;
mod csv;
mod degenerate;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "polars")]
mod polars;
mod results;

use ceteris_core::{Arms, Covariates, EffectModel, Result, Schema, Study};
use ceteris_table::{Csv, Table};
use ndarray::Array2;

fn table(text: &str) -> Table {
    Csv::new().parse(text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_mentions<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// A model whose effect is twice the age.
struct Twice(Study);

impl Twice {
    fn new() -> Self {
        let table = table("age,arm,y\n1,0,0\n2,1,1\n");
        Self(table.study().outcome("y").treatment("arm").covariates(["age"]).build().unwrap())
    }
}

impl EffectModel for Twice {
    fn schema(&self) -> &Schema {
        self.0.covariates().schema()
    }

    fn arms(&self) -> &Arms {
        self.0.arms()
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let age = x.values(0);
        Ok(Array2::from_shape_fn((x.rows(), 1), |(row, _)| 2.0 * age[row]))
    }
}
