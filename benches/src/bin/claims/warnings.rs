//! Three ways in which a familiar procedure answers badly.

use ceteris::inference::{Method, Metric};
use ceteris::prelude::*;
use ceteris::sim::{self, Design, Figure, MonteCarlo, Noise, Population, Simulator};
use ceteris::{Result, gather};

pub fn heavy_tails() -> Result<()> {
    let metric = sim::Metric::new(0.02, 2.0, 1e5)?;
    for rows in [1_000, 10_000, 100_000] {
        let report = MonteCarlo::new(2_000).estimates(metric.mean(), |context| {
            let mut generator = context.generator("metric", 0);
            let values: Vec<_> = (0..rows).map(|_| metric.draw(&mut generator)).collect();
            let mean = Metric::new().method(Method::Student).mean(&values)?;
            Ok((mean.value, mean.rough_interval()))
        })?;
        println!("{}\n", report.named(&format!("t interval, {rows} rows")));
    }
    Ok(())
}

fn ascending(values: &[f64]) -> Vec<usize> {
    let mut rows: Vec<_> = (0..values.len()).collect();
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    rows
}

/// Even a matched unit whose own effect was known would bring its noise along.
pub fn individual_effects() -> Result<()> {
    let units = Design::new(Population::uniform(1)).effect(|x| x[0]).units(400_000, 1)?;
    let (own, conditional) = (units.individual_effects(), units.effects().only()?);
    let floor = Figure::mean((&own.column(0) - &conditional).pow2());
    let order = ascending(&units.covariates().values(0));
    let miss = |pair: &[usize]| (own[[pair[0], 0]] - own[[pair[1], 0]]).powi(2);
    let matched = Figure::mean(order.chunks(2).map(miss));
    println!(
        "Squared error on individual effects: {floor} from the truth, {matched} from a match\n"
    );
    Ok(())
}

/// Those sure to vote and those sure not to are the hardest to move.
pub fn targeting() -> Result<()> {
    const NEW: usize = 5_000;
    let design = Design::new(Population::uniform(4)).baseline(|x| 0.05 + 0.9 * x[0]);
    let design = design.effect(|x| 0.8 * x[0] * (1.0 - x[0]) * x[1]).noise(Noise::binary());
    let runs = MonteCarlo::new(20).replicate(|context| {
        let (study, new) = (design.sample(20_000, context.seed())?.study, design.units(NEW, 0)?);
        let forest = Forest::default().trees(100).min_leaf(50);
        let outcomes = forest.fit(&study.outcome_sample()?, context)?.predict(new.covariates())?;
        let effects = XLearner::new(forest).fit_in(&study, context)?.predict(new.covariates())?;
        let truth = new.effects().only()?.to_vec();
        let gain = |priority: Vec<f64>| {
            Figure::mean(gather(&truth, &ascending(&priority)[NEW * 4 / 5..])).value
        };
        let (lowest, effects) = ((-&outcomes).to_vec(), effects.only()?.to_vec());
        Ok([outcomes.to_vec(), lowest, effects, truth.clone()].map(gain))
    })?;
    println!("The mean true effect in the fifth that is treated ({} failed)", runs.failures.count);
    let rules = ["highest outcome", "lowest outcome", "highest effect", "highest true effect"];
    for (index, rule) in rules.into_iter().enumerate() {
        println!("  {rule}: {}", Figure::mean(runs.values.iter().map(|gains| gains[index])));
    }
    Ok(())
}
