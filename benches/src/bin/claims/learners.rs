//! No meta-learner wins everywhere.

use std::path::Path;

use ceteris::Result;
use ceteris::prelude::*;
use ceteris::sim::{Accuracy, Design, Kunzel, MonteCarlo, Report, Resampled, Simulator};

fn compare(
    runs: &MonteCarlo,
    simulator: &impl Simulator,
    rows: usize,
    base: impl Learner + Clone,
) -> Result<Report<Accuracy>> {
    let reports = [
        runs.conditional_effects(simulator, rows, &SLearner::new(base.clone()))?.named("S"),
        runs.conditional_effects(simulator, rows, &TLearner::new(base.clone()))?.named("T"),
        runs.conditional_effects(simulator, rows, &XLearner::new(base))?.named("X"),
    ];
    Ok(reports.into_iter().collect())
}

pub fn six_designs() -> Result<()> {
    let runs = MonteCarlo::new(6).test_rows(2_000);
    println!("design, rows, and the mean squared errors of S, T and X over forests, then BART");
    for which in Kunzel::ALL {
        let design = Design::kunzel(which, 1);
        for rows in [1_000, 4_000, 16_000] {
            let forests = compare(&runs, &design, rows, Forest::default().trees(200))?;
            let barts = compare(&runs, &design, rows, Bart::default())?;
            print!("| {which:?} | {rows} |");
            for Accuracy { estimation, failures, .. } in forests.iter().chain(barts.iter()) {
                let failed = if failures.count > 0 { " (with failures)" } else { "" };
                print!(" {estimation:.4}{failed} |");
            }
            println!();
        }
    }
    Ok(())
}

pub fn turnout(voters: &Path) -> Result<()> {
    let covariates = ["sex", "yob", "g2000", "g2002", "p2000", "p2002", "p2004"];
    let study = ceteris_benches::voters(voters, &covariates)?;
    let forest = Forest::default().trees(100);
    let simulator = Resampled::new(&study, &TLearner::new(forest.clone()).fit(&study)?)?;
    println!("The effects declared true\n{}\n", simulator.population().effects());
    for rows in [5_000, 20_000, 80_000] {
        let runs = MonteCarlo::new(20);
        let auto = runs.conditional_effects(&simulator, rows, &Auto::default())?.named("Auto");
        let report: Report<_> =
            [compare(&runs, &simulator, rows, &forest)?, auto].into_iter().collect();
        println!("{rows} rows\n{report}\n");
    }
    Ok(())
}
