//! Measures how often the 95% intervals of transport formulas cover the truth.

use ceteris::prelude::*;
use ceteris::transport::Formula;
use ceteris::{Generator, Result, Seed, TextTable};
use clap::Parser;
use rand::RngExt;

/// Measures the coverage of intervals from samples.
#[derive(Parser)]
struct Settings {
    #[arg(long, default_value_t = 1000)]
    repetitions: usize,
    /// Rows from the source. The target has a quarter as many.
    #[arg(long, default_value_t = 2000)]
    rows: usize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn coin(rng: &mut Generator, chance: f64) -> f64 {
    f64::from(rng.random_bool(chance))
}

fn simulate(
    names: [&str; 3],
    rows: usize,
    mut row: impl FnMut() -> [f64; 3],
) -> Result<Covariates> {
    let rows: Vec<_> = (0..rows).map(|_| row()).collect();
    Covariates::new((0..3).map(|j| Column::numeric(names[j], rows.iter().map(|row| row[j]))))
}

fn advertising(rows: usize, rng: &mut Generator) -> Result<Samples> {
    let mut population = |rows, share| {
        simulate(["W", "X", "Y"], rows, || {
            let w = coin(rng, share);
            let x = coin(rng, 0.3 + 0.4 * w);
            [w, x, coin(rng, 0.1 + 0.2 * x + 0.5 * w)]
        })
    };
    Ok(Samples::new().source(population(rows, 0.3)?).target(population(rows / 4, 0.7)?))
}

fn front_door(rows: usize, rng: &mut Generator) -> Result<Samples> {
    let source = simulate(["X", "M", "Y"], rows, || {
        let u = coin(rng, 0.5);
        let x = coin(rng, 0.2 + 0.6 * u);
        let m = coin(rng, 0.2 + 0.5 * x);
        [x, m, coin(rng, 0.1 + 0.3 * m + 0.4 * u)]
    });
    Ok(Samples::new().source(source?))
}

/// The share of intervals that cover `P(Y = 1)` at `X = 0` and at `X = 1`, and their difference.
fn coverage(
    settings: &Settings,
    formula: &Formula,
    draw: fn(usize, &mut Generator) -> Result<Samples>,
    truth: [f64; 2],
) -> Result<[String; 3]> {
    let (labels, mut covered) = (["Y = 1 | X = 0", "Y = 1 | X = 1"], [0; 3]);
    for repetition in 0..settings.repetitions {
        let rng = &mut Seed::from(settings.seed).derive("data", repetition).generator();
        let estimates = formula
            .estimate(&draw(settings.rows, rng)?, &Bootstrap::default().seed(rng.random()))?;
        let checks = [
            (estimates.get(labels[0])?, truth[0]),
            (estimates.get(labels[1])?, truth[1]),
            (estimates.contrast(labels[1], labels[0])?, truth[1] - truth[0]),
        ];
        for (count, (estimate, truth)) in covered.iter_mut().zip(checks) {
            *count += usize::from(estimate.interval().contains(truth));
        }
    }
    Ok(covered.map(|count| format!("{:.1}%", 100.0 * count as f64 / settings.repetitions as f64)))
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    let mut table = TextTable::new(["problem", "X = 0", "X = 1", "difference"]);

    let diagram: SelectionDiagram = "W -> X -> Y; W -> Y; [S] -> W".parse()?;
    let formula = diagram.transport("P*(Y | X)".parse()?, ["W"])?.formula()?;
    let truth = [0.1 + 0.5 * 0.21 / 0.42, 0.3 + 0.5 * 0.49 / 0.58];
    table.row(["advertising".to_owned()].into_iter().chain(coverage(
        &settings,
        &formula,
        advertising,
        truth,
    )?));

    let diagram: CausalDiagram = "X -> M -> Y; X <-> Y".parse()?;
    let formula = diagram.identify("P(Y | do(X))".parse()?)?.formula()?;
    let truth = [0.3 + 0.3 * 0.2, 0.3 + 0.3 * 0.7];
    table.row(
        ["front door".to_owned()]
            .into_iter()
            .chain(coverage(&settings, &formula, front_door, truth)?),
    );

    println!("{table}");
    Ok(())
}
