//! Estimates what a new tutoring lottery would do, from records kept under the old arrangements.
//!
//! Keen pupils both sought tutoring and passed more often, and keenness was not recorded. Tutoring
//! works only through homework, which lets the policy's effect be identified all the same.

use ceteris::prelude::*;
use ceteris::{Result, Seed};
use rand::RngExt;

fn records(pupils: usize) -> Result<Covariates> {
    let mut rng = Seed::from(1).generator();
    let mut coin = |chance: f64| f64::from(rng.random_bool(chance));
    let mut pupil = || {
        let (behind, keen) = (coin(0.4), coin(0.5));
        let tutored = coin(0.1 + 0.1 * behind + 0.5 * keen);
        let homework = coin(0.3 + 0.5 * tutored);
        [
            behind,
            tutored,
            homework,
            coin(0.4 - 0.3 * behind + (0.1 + 0.3 * behind) * homework + 0.3 * keen),
        ]
    };
    let rows: Vec<_> = (0..pupils).map(|_| pupil()).collect();
    let column = |(j, name)| Column::numeric(name, rows.iter().map(|row: &[f64; 4]| row[j]));
    Covariates::new(["behind", "tutored", "homework", "passes"].into_iter().enumerate().map(column))
}

fn main() -> Result<()> {
    let diagram: CausalDiagram = "
        behind -> tutored -> homework -> passes
        behind -> passes
        keen -> {tutored passes}
        keen [latent]"
        .parse()?;
    let formula = diagram.identify("P(passes | policy(tutored | behind))".parse()?)?.formula()?;
    println!("{formula}\n");

    let samples = Samples::new().source(records(20_000)?);
    for (name, on_track, behind) in
        [("nobody", 0.0, 0.0), ("an even lottery", 0.4, 0.4), ("a weighted lottery", 0.1, 0.85)]
    {
        let chances = [1.0 - on_track, on_track, 1.0 - behind, behind];
        let policy = ProbabilityTable::numbered(&[("behind", 2), ("tutored", 2)], chances)?;
        let estimates =
            formula.estimate(&samples.clone().policy("tutored", policy), &Bootstrap::default())?;
        let truth = 0.43 + 0.06 * (0.3 + 0.5 * on_track) + 0.16 * (0.3 + 0.5 * behind);
        println!("{name:>18}: {} pass; the truth is {truth:.4}", estimates.get("passes = 1")?);
    }
    Ok(())
}
