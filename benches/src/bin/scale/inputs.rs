//! Experiments with covariates of several shapes.

use ceteris::prelude::*;
use ceteris::{Result, Seed};
use rand::RngExt;
use rand_distr::StandardNormal;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Independent and normal.
    Plain,
    /// Zeros and ones.
    Tied,
    /// Of 3 levels, except that the last has 100.
    Categorical,
}

impl Shape {
    pub fn covariates(self, rows: usize, columns: usize, seed: u64) -> Result<Covariates> {
        let mut generator = Seed::from(seed).generator();
        Covariates::new((0..columns).map(|index| {
            let (name, rows) = (format!("x{index}"), 0..rows);
            let levels = if index + 1 == columns { 100 } else { 3 };
            match self {
                Self::Plain => {
                    Column::numeric(name, rows.map(|_| generator.sample(StandardNormal)))
                }
                Self::Tied => {
                    Column::numeric(name, rows.map(|_| generator.random_bool(0.3).into()))
                }
                Self::Categorical => {
                    let label = |_| Some(format!("level {}", generator.random_range(0..levels)));
                    Column::categorical(name, rows.map(label))
                }
            }
        }))
    }

    pub fn study(self, rows: usize, columns: usize) -> Result<Study> {
        let (x, mut generator) = (self.covariates(rows, columns, 1)?, Seed::from(0).generator());
        let (a, b) = (x.values(0), x.values(1));
        let outcome = |row: usize| {
            let effect = a[row].max(0.0) * (row % 2) as f64;
            a[row] * b[row] + effect + generator.sample::<f64, _>(StandardNormal)
        };
        Study::builder(&x, (0..rows).map(|row| row % 2), (0..rows).map(outcome))
            .randomized()
            .build()
    }
}
