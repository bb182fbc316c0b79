//! Times the search for a policy tree beside the fit of a causal forest on the same study.

use std::time::Instant;

use ceteris::Result;
use ceteris::prelude::*;
use ceteris::sim::{Design, NieWager, Simulator};
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100_000)]
    rows: usize,
    #[arg(long, default_value_t = 20)]
    columns: usize,
    #[arg(long, default_value_t = 2)]
    depth: usize,
}

fn timed<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let result = work()?;
    println!("{name}: {:.2} s", start.elapsed().as_secs_f64());
    Ok(result)
}

fn main() -> Result<()> {
    let Arguments { rows, columns, depth } = Arguments::parse();
    // Each gets a fresh copy of the study, so that neither inherits the other's bins.
    let study = || Design::nie_wager(NieWager::B, columns).sample(rows, 1).map(|drawn| drawn.study);
    let (for_forest, for_tree) = (study()?, study()?);
    timed("causal forest", || CausalForest::default().fit(&for_forest))?;
    let scores = timed("scores", || Scores::cross_fit(&for_tree, &Boosting::default()))?;
    println!("{}", timed("policy tree", || PolicySearch::new().depth(depth).fit(&scores))?);
    Ok(())
}
