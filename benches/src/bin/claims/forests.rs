//! What honesty and averaging do to a forest.

use ceteris::forest::Honesty;
use ceteris::prelude::*;
use ceteris::sim::{Design, MonteCarlo, Noise, Population, Report, Simulator};
use ceteris::{Result, gather};
use ndarray::{Array2, array};

pub fn honesty() -> Result<()> {
    let kinds = [("honest", Honesty::SplitSample), ("adaptive", Honesty::None)];
    let noise = Design::new(Population::uniform(10));
    let (rare, corner) =
        (noise.clone().baseline(|_| 0.05).noise(Noise::binary()), Array2::zeros((1, 10)));
    let bias = kinds.map(|(name, honesty)| {
        let forest = Forest::default().trees(50).honesty(honesty);
        let report = MonteCarlo::new(400).estimates(0.05, |context| {
            let sample = rare.sample(2_000, context.seed())?.study.outcome_sample()?;
            Ok(forest.fit(&sample, context)?.predict(&corner)?[0])
        });
        Ok(report?.named(name))
    });
    let bias: Report<_> = bias.into_iter().collect::<Result<_>>()?;
    println!("A forest at a corner, where the rate is 0.05 as everywhere\n{bias}\n");

    let leaves = kinds.map(|(name, honesty)| {
        let tree = Forest::default().trees(1).min_leaf(50).honesty(honesty);
        let report = MonteCarlo::new(2_000).estimates(0.0, |context| {
            let study = noise.sample(2_000, context.seed())?.study;
            // These have the effect as their mean, so the tree hunts for subgroups.
            let signed = |(y, &arm): (&f64, &u8)| y * (4.0 * f64::from(arm) - 2.0);
            let sample =
                study.sample(study.outcome().iter().zip(study.assignment()).map(signed))?;
            let leaf = tree.neighborhoods(&sample, context)?.weights(&corner)?.remove(0);
            let rows: Vec<_> = leaf.into_iter().map(|(row, _)| row).collect();
            let mean = ceteris::sim::Figure::mean(gather(sample.target(), &rows));
            Ok(ceteris::Estimate::normal(mean.value, mean.error))
        });
        Ok(report?.named(name))
    });
    let leaves: Report<_> = leaves.into_iter().collect::<Result<_>>()?;
    println!(
        "A test in one tree's leaf, with no effect: `power` is the false positives\n{leaves}\n"
    );
    Ok(())
}

pub fn smoothing() -> Result<()> {
    const ROWS: usize = 1_000;
    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64);
    let sample = Sample::new(&x, x.column(0))?;
    println!(
        "The largest jump between neighbouring rows' weights, as a share of the largest weight"
    );
    for trees in [1, 10, 100, 1_000] {
        let forest = Forest::default().honesty(Honesty::None).sample_fraction(1.0).random_splits();
        let forest =
            forest.min_leaf(100).trees(trees).neighborhoods(&sample, &Context::default())?;
        let mut weights = [0.0; ROWS];
        for (row, weight) in forest.weights(array![[500.0]])?.remove(0) {
            weights[row] = weight;
        }
        let jump = weights.array_windows().map(|[a, b]| (b - a).abs()).fold(0.0, f64::max);
        println!("  {trees} trees: {:.3}", jump / weights.into_iter().fold(0.0, f64::max));
    }
    Ok(())
}
