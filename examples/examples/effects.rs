//! Finds whom a treatment helps: in a simulated turnout experiment, or in your own file.

use std::path::PathBuf;
use std::process::ExitCode;

use ceteris::learners::drivers;
use ceteris::prelude::*;
use ceteris::sim::{Design, Simulated, Simulator, Truth};
use ceteris::{Result, TextTable, check};
use ceteris_examples::Stages;
use clap::Parser;

/// Estimates each treatment's effect, whether it varies, for whom, and whom to treat.
#[derive(Parser)]
struct Options {
    /// A CSV file, perhaps gzipped. Without one, a simulated experiment is analysed.
    #[arg(requires_all = ["outcome", "treatment", "control", "covariates"])]
    file: Option<PathBuf>,
    /// The column of outcomes, where more is better.
    #[arg(long, requires = "file")]
    outcome: Option<String>,
    /// The column that names each row's arm.
    #[arg(long, requires = "file")]
    treatment: Option<String>,
    /// The control arm's label.
    #[arg(long, requires = "file", allow_hyphen_values = true)]
    control: Option<String>,
    /// Columns measured before the treatment, separated by commas.
    #[arg(long, requires = "file", value_delimiter = ',')]
    covariates: Vec<String>,
    /// The column that names each row's cluster, such as its household.
    #[arg(long, requires = "file")]
    cluster: Option<String>,
    /// The treatment was assigned at random.
    #[arg(long, requires = "file")]
    randomized: bool,
    /// What treating one row costs, in units of the outcome.
    #[arg(long)]
    cost: Option<f64>,
    /// Writes each row's held-out effects to this CSV file, in the order of the input.
    #[arg(long)]
    out: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let (study, truth) = load(options)?;
    let stages = Stages::default();
    println!("{} rows in {} clusters\n", study.rows(), study.clusters().count());
    println!("Difference in means\n{:.4}\n", difference_in_means(&study)?);

    let cross_fit = CrossFit::new(Boosting::default()).progress(stages.progress());
    let scores = stages.run("Adjusting for the covariates", || cross_fit.fit(&study))?;
    println!("Adjusted effect (doubly robust)\n{:.4}\n", scores.average_effect()?);

    let learner = Auto::default().progress(stages.progress());
    let effects = stages.run("Learning whom it helps", || learner.cross_fit(&study))?;
    if let Some(out) = &options.out {
        Table::from(&effects).write_csv(out)?;
    }
    println!("Spread of the held-out effects\n{effects:.4}\n");

    let validation = scores.validate_held_out(&effects)?;
    let test = validation.heterogeneity()?;
    println!("Do effects vary?\n{test}\n");
    let by_quantile = validation.by_quantile(3)?;
    for treatment in study.arms().treatments() {
        let ranked = drivers(&effects, treatment, study.covariates())?;
        let shares = ranked.ranked().into_iter().take(4).filter(|&(_, share)| share >= 0.02);
        let shares: Vec<_> = shares.map(|(name, s)| format!("{name} {:.0}%", 100.0 * s)).collect();
        let shares = if shares.is_empty() { "none".into() } else { shares.join(", ") };
        println!("Covariates that drive the predicted effect of {treatment}: {shares}");
        if test.p_value_of(treatment)? < 0.05 {
            println!("{}\n", by_quantile.of(treatment)?);
        } else {
            println!("  These may be noise: the data do not show that this effect varies.\n");
        }
    }

    let cost = options.cost.unwrap_or(if truth.is_some() { 0.05 } else { 0.0 });
    let search = PolicySearch::new().targeting(Targeting::new().worth(1.0).cost(cost));
    let (policy, value) = stages.run("Choosing whom to treat", || {
        Ok((search.fit(&scores)?, search.held_out_value(&scores)?))
    })?;
    println!("Whom to treat, at a cost of {cost} each\n{policy}\n\n{value:.4}");

    if let Some(truth) = truth {
        let mut table = TextTable::new(["against the truth", "true mean effect", "error per row"]);
        let figures = truth.average_effects().into_iter().zip(truth.rmse(&effects)?);
        for (treatment, (mean, rmse)) in study.arms().treatments().iter().zip(figures) {
            table.row([treatment.clone(), format!("{mean:.4}"), format!("{rmse:.4}")]);
        }
        println!("\n{table}");
    }
    Ok(())
}

fn load(options: &Options) -> Result<(Study, Option<Truth>)> {
    let Options {
        file: Some(file),
        outcome: Some(outcome),
        treatment: Some(treatment),
        control: Some(control),
        ..
    } = options
    else {
        let Simulated { study, truth } = Design::turnout().sample(60_000, 1)?;
        return Ok((study, Some(truth)));
    };
    if let Some(out) = &options.out {
        check::spares_input(file, out)?;
    }
    let table = Table::read_csv(file)?;
    let mut study = table.study().outcome(outcome).treatment(treatment).control(control);
    study = study.covariates(&options.covariates);
    if let Some(cluster) = &options.cluster {
        study = study.cluster(cluster);
    }
    if options.randomized {
        study = study.randomized();
    }
    Ok((study.build()?, None))
}
