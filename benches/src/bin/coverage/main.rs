//! Measures the coverage and width of the intervals, and the size and power of the tests.

mod effects;
mod individuals;
mod metrics;
mod targeting;

use ceteris::sim::{Figure, MonteCarlo};
use ceteris::{Context, Interval, Result};
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Effects,
    Heterogeneity,
    Targeting,
    Bootstrap,
    Individuals,
    Metrics,
}

/// Prints the rows of the table in docs/inference.md.
#[derive(Parser)]
struct Arguments {
    /// The parts to run; all of them by default.
    parts: Vec<Part>,
    /// The studies drawn for each row.
    #[arg(long, default_value_t = 2_000)]
    repetitions: usize,
}

/// What one study showed of one quantity: the share of successes, and any interval's width.
type Trial = (f64, Option<f64>);

fn covers(interval: Interval, truth: f64) -> Trial {
    (interval.contains(truth).into(), Some(interval.width()))
}

fn happened(event: bool) -> Trial {
    (event.into(), None)
}

/// Repeats a study, and prints each quantity's rate and median width.
fn measure<const N: usize>(
    run: &MonteCarlo,
    design: &str,
    quantities: [&str; N],
    study: impl Fn(&Context) -> Result<[Trial; N]> + Sync,
) -> Result<()> {
    let runs = run.replicate(study)?;
    for (index, quantity) in quantities.iter().enumerate() {
        let rate = Figure::mean(runs.values.iter().map(|trials| 100.0 * trials[index].0)).value;
        let mut widths: Vec<_> = runs.values.iter().filter_map(|trials| trials[index].1).collect();
        widths.sort_unstable_by(f64::total_cmp);
        let width = widths.get(widths.len() / 2).map_or(String::new(), |w| format!("{w:.2}"));
        println!(
            "| {} | {quantity} | {rate:.1}% | {width} |",
            if index == 0 { design } else { "" }
        );
    }
    if let Some(first) = runs.failures.first {
        eprintln!(
            "{design}: {} studies were refused, the first with: {first}",
            runs.failures.count
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let Arguments { parts, repetitions } = Arguments::parse();
    let run = MonteCarlo::new(repetitions);
    println!("| Design | Quantity | Rate | Width |\n| --- | --- | ---: | ---: |");
    for part in Part::value_variants().iter().filter(|p| parts.is_empty() || parts.contains(p)) {
        match part {
            Part::Effects => effects::intervals(&run),
            Part::Heterogeneity => targeting::heterogeneity(&run),
            Part::Targeting => targeting::values(&run),
            Part::Bootstrap => individuals::bootstrap(&run),
            Part::Individuals => individuals::conformal(&run),
            Part::Metrics => metrics::means(&run),
        }?;
    }
    Ok(())
}
