//! Times threshold blocking on very many points, and on tied points beside normal ones.

use std::path::PathBuf;
use std::time::Instant;

use ceteris::neighbors::Embedding;
use ceteris::prelude::*;
use ceteris::{Result, Seed, TextTable};
use clap::Parser;
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

/// Times threshold blocking. RAYON_NUM_THREADS sets the threads.
#[derive(Parser)]
enum Command {
    /// Pairs uniform points in the plane. Run it under `/usr/bin/time -v` for the peak memory.
    Large {
        #[arg(default_value_t = 100_000_000)]
        rows: usize,
    },
    /// Compares the time per row on tied points with that on normal points.
    Ties {
        /// The voters of Gerber, Green and Larimer (2008), as CSV.
        #[arg(long)]
        voters: Option<PathBuf>,
    },
}

const ROWS: usize = 1_000_000;

fn main() -> Result<()> {
    match Command::parse() {
        Command::Large { rows } => {
            let mut generator = Seed::from(1).generator();
            let points = Array2::from_shape_simple_fn((rows, 2), || generator.random::<f64>());
            let start = Instant::now();
            let blocks = ThresholdBlocking::new(2).fit(&points)?;
            println!("{:.1?}\n{blocks}", start.elapsed());
            Ok(())
        }
        Command::Ties { voters } => ties(voters),
    }
}

fn lattice(side: usize, dimension: usize) -> Array2<f64> {
    let coordinate = |(row, axis): (usize, usize)| (row / side.pow(axis as u32) % side) as f64;
    Array2::from_shape_fn((side.pow(dimension as u32), dimension), coordinate)
}

fn ties(voters: Option<PathBuf>) -> Result<()> {
    let mut cases = vec![
        ("identical", Array2::ones((ROWS, 2))),
        ("lattice", lattice(1000, 2)),
        ("lattice", lattice(100, 3)),
        ("lattice", lattice(16, 5)),
    ];
    if let Some(path) = voters {
        let names = ["sex", "yob", "g2000", "g2002", "p2000", "p2002", "p2004", "hh_size"];
        let x = Table::read_csv(path)?.covariates(names)?;
        cases.push(("voters", Embedding::fit(&x, &Distance::default())?.coordinates(&x)?));
    }
    let mut table = TextTable::new(["points", "dimension", "size", "ns per row", "normal points"]);
    let mut generator = Seed::from(1).generator();
    for (name, tied) in cases {
        let normal = tied.mapv(|_| generator.sample(StandardNormal));
        for size in 2..=6 {
            let time = |points: &Array2<f64>| {
                let start = Instant::now();
                let per_row = |_| start.elapsed().as_nanos() as usize / points.nrows();
                ThresholdBlocking::new(size).fit(points).map(per_row)
            };
            let figures = [tied.ncols(), size, time(&tied)?, time(&normal)?];
            table.row([name.to_owned()].into_iter().chain(figures.map(|n| n.to_string())));
        }
    }
    println!("{table}");
    Ok(())
}
