//! Intervals for conditional and for individual effects.

use ceteris::inference::Bootstrap;
use ceteris::prelude::*;
use ceteris::sim::{Clusters, Design, Figure, MonteCarlo, Noise, Simulator};
use ceteris::{Interval, Result};

use crate::effects::{base, confounded, learner};
use crate::{Trial, measure};

/// The new individuals that each study's intervals are tried on.
const NEWCOMERS: usize = 100;

/// The share of intervals that cover, and their mean width, each in its own `unit`.
fn share<'a>(
    intervals: impl IntoIterator<Item = Interval>,
    truths: impl IntoIterator<Item = &'a f64>,
    unit: f64,
) -> Trial {
    let trial = |(interval, &truth): (Interval, _)| (interval.contains(truth), interval.width());
    let trials: Vec<_> = intervals.into_iter().zip(truths).map(trial).collect();
    let width = trials.iter().map(|trial| trial.1).sum::<f64>() / trials.len() as f64;
    (Figure::mean(trials.iter().map(|trial| trial.0.into())).value, Some(width / unit))
}

pub fn bootstrap(run: &MonteCarlo) -> Result<()> {
    let design = base().effect(|x| 1.0 + 0.5 * x[2]);
    measure(run, "randomised, 500 rows", ["bootstrap, conditional effect"], |context| {
        let study = design.sample(500, context.seed())?.study;
        let (new, effects) = (design.units(NEWCOMERS, context.seed())?, TLearner::new(learner()));
        let found = Bootstrap::new(&effects).resamples(20).intervals(&study, new.covariates())?;
        Ok([share(found.intervals("1", 0.95)?, new.effects().values(), 1.0)])
    })
}

/// Noise of mean zero, as an increasing function of a standard normal shock.
type Shape = fn(&[f64], f64) -> f64;

pub fn conformal(run: &MonteCarlo) -> Result<()> {
    /// The standard normal's 97.5% and 98.75% quantiles.
    const QUANTILES: [f64; 2] = [1.959_963_985, 2.241_402_728];
    let report = |name: &str, rows: usize, design: Design, noise: Shape| {
        let design = design.effect(|x| 1.0 + x[2]);
        let design = design.noise(Noise::custom(move |x, mean, shock| mean + noise(x, shock)));
        measure(run, name, ["individual outcome", "individual effect"], |context| {
            let study = design.sample(rows, context.seed())?.study;
            let model = Conformal::new(learner()).fit(&study)?;
            let new = design.units(NEWCOMERS, context.seed())?;
            let x = new.covariates();
            let columns = [0, 1, 2].map(|column| x.values(column));
            // The mean width of one arm's band between its true quantiles.
            let [single, each] = QUANTILES.map(|z| {
                let rows = (0..NEWCOMERS).map(|row| columns.each_ref().map(|values| values[row]));
                Figure::mean(rows.map(|x| noise(&x, z) - noise(&x, -z))).value
            });
            let (outcomes, effects) = (model.outcomes(x, "1", 0.95)?, model.effects(x, "1", 0.95)?);
            Ok([
                share(outcomes.iter().map(|one| **one), new.potential_outcomes().column(1), single),
                share(effects.iter().map(|one| **one), &new.individual_effects(), 2.0 * each),
            ])
        })
    };
    let (normal, uneven): (Shape, Shape) = (|_, z| z, |x, z| z * (0.5 * x[0]).exp());
    let skewed: Shape = |_, z| z.exp() - 0.5_f64.exp();
    let households = Clusters::of_size(1..=4).correlation(0.5);
    report("normal noise, 4,000 rows", 4_000, base(), normal)?;
    report("uneven noise, 4,000 rows", 4_000, base(), uneven)?;
    report("log-normal noise, 4,000 rows", 4_000, base(), skewed)?;
    report("clusters of 1 to 4, 4,000 rows", 4_000, base().clusters(households), normal)?;
    report("confounded, uneven noise, 4,000 rows", 4_000, confounded(base()), uneven)
}
