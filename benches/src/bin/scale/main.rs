//! Times the library as its input grows. RAYON_NUM_THREADS sets the threads.

mod entries;
mod inputs;

use std::path::PathBuf;
use std::time::Instant;

use ceteris::Result;
use ceteris::prelude::*;
use clap::Parser;

use inputs::Shape;

#[derive(Parser)]
enum Command {
    /// Fits a causal forest of 100 trees on 20 columns. Run it under `/usr/bin/time -v`.
    Forest { rows: usize },
    /// Scores single rows with a causal forest of 200 trees, and with the recommended learner.
    OneRow {
        /// The voters of Gerber, Green and Larimer (2008) as CSV, in place of 200,000 simulated rows.
        voters: Option<PathBuf>,
    },
    /// Times every entry point, or those whose names contain one of these words.
    Survey { only: Vec<String> },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Forest { rows } => {
            let (study, start) = (Shape::Plain.study(rows, 20)?, Instant::now());
            CausalForest::default().trees(100).fit(&study)?;
            println!("{:.1?}, on {} MB of input", start.elapsed(), rows * 22 * 8 / 1_000_000);
            Ok(())
        }
        Command::OneRow { voters } => {
            let covariates =
                ["sex", "yob", "hh_size", "g2000", "g2002", "g2004", "p2000", "p2002", "p2004"];
            let study = match voters {
                Some(file) => ceteris_benches::voters(&file, &covariates)?,
                None => Shape::Plain.study(200_000, 8)?,
            };
            one_row("causal forest", &CausalForest::default().trees(200).fit(&study)?, &study)?;
            one_row("auto", &Auto::default().fit(&study)?, &study)
        }
        Command::Survey { only } => survey(&only),
    }
}

fn one_row(name: &str, model: &impl EffectModel, study: &Study) -> Result<()> {
    let spread: Vec<_> = (0..1_000).map(|row| row * study.rows() / 1_000).collect();
    // Through a table, so that the rows come without the study's bins.
    let x = study.covariates().subset(&spread)?;
    let rows = Table::from(&x).covariates(x.schema().names())?;
    let (batch, start) = (model.predict(&rows)?, Instant::now());
    for (row, expected) in batch.only()?.iter().enumerate() {
        assert_eq!(model.predict(rows.subset(&[row])?)?.only()?[0], *expected);
    }
    println!("{name}: {:.1?} a row", start.elapsed() / 1_000);
    Ok(())
}

fn survey(only: &[String]) -> Result<()> {
    let inputs = [
        (Shape::Plain, 1_000, 10),
        (Shape::Plain, 100_000, 10),
        (Shape::Plain, 1_000_000, 10),
        (Shape::Plain, 5_000, 500),
        (Shape::Tied, 100_000, 10),
        (Shape::Categorical, 100_000, 10),
    ];
    println!("| Seconds | 1,000 | 100,000 | 1,000,000 | Wide | Tied | Categorical |");
    println!("| --- |{}", " ---: |".repeat(inputs.len()));
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|word| name.contains(word));
    for (name, entry) in entries::all().into_iter().filter(|(name, _)| is_wanted(name)) {
        print!("| {name} |");
        for (shape, rows, columns) in inputs {
            // A fresh study each time, so that no entry inherits another's bins.
            match entry(&shape.study(rows, columns)?) {
                Ok(seconds) => print!(
                    " {seconds:.*} |",
                    if seconds < 0.1 { 3 } else { 1 + usize::from(seconds < 1.0) }
                ),
                Err(error) => {
                    eprintln!("{name}: {error}");
                    print!(" refused |");
                }
            }
        }
        println!();
    }
    Ok(())
}
