//! Carries a model of who buys after which ad to a market with older customers.
//!
//! The story is Correa and Bareinboim's (2019); the numbers are simulated.

use ceteris::prelude::*;
use ceteris::{Result, Seed, TextTable};
use rand::RngExt;

/// Age decides which ad a customer tends to see, and how well it works, alike in every market.
fn market(customers: usize, share_older: f64, seed: u64) -> Result<Covariates> {
    let mut rng = Seed::from(seed).generator();
    let mut customer = || {
        let older = rng.random_bool(share_older);
        let video = rng.random_bool(if older { 0.3 } else { 0.7 });
        let buys = rng.random_bool(match (older, video) {
            (false, false) => 0.1,
            (false, true) => 0.4,
            (true, false) => 0.5,
            (true, true) => 0.2,
        });
        [
            if older { "older" } else { "young" },
            if video { "video" } else { "banner" },
            if buys { "yes" } else { "no" },
        ]
    };
    let rows: Vec<_> = (0..customers).map(|_| customer()).collect();
    let column =
        |(j, name)| Column::categorical(name, rows.iter().map(|row: &[&str; 3]| Some(row[j])));
    Covariates::new(["age", "ad", "buys"].into_iter().enumerate().map(column))
}

fn main() -> Result<()> {
    let diagram: SelectionDiagram = "age -> ad -> buys; age -> buys; [S] -> age".parse()?;
    let query: Query = "P*(buys | ad)".parse()?;
    println!("With no data from the new market:\n{}\n", diagram.transport(query.clone(), [""; 0])?);

    let plans = diagram.planner(query.clone()).cost("buys", 20.0).cheapest(5)?;
    for plan in &plans {
        println!(
            "Measuring {} would do, at a cost of {}.",
            plan.variables.join(" and "),
            plan.cost
        );
    }
    let formula = diagram.transport(query, &plans[0].variables)?.formula()?;
    println!("\n{formula}\n");

    let survey = market(1_000, 0.8, 2)?.select(["age"])?;
    let samples = Samples::new().source(market(20_000, 0.2, 1)?).target(survey);
    let transported = formula.estimate(&samples, &Bootstrap::default())?;
    let at_home = diagram.identify("P(buys | ad)".parse()?)?.formula()?;
    let naive = at_home.estimate(&samples, &Bootstrap::default())?;

    let mut table =
        TextTable::new(["share who buy", "naive", "transported", "95% interval", "truth"]);
    let truths =
        [("banner", (0.06 * 0.1 + 0.56 * 0.5) / 0.62), ("video", (0.14 * 0.4 + 0.24 * 0.2) / 0.38)];
    for (ad, truth) in truths {
        let cell = format!("buys = yes | ad = {ad}");
        let estimate = transported.get(&cell)?;
        table.row([
            ad.to_owned(),
            format!("{:.3}", naive.get(&cell)?.value),
            format!("{:.3}", estimate.value),
            format!("{:.3}", estimate.interval()),
            format!("{truth:.3}"),
        ]);
    }
    println!("{table}");
    Ok(())
}
