//! Means of metrics that are heavy-tailed and mostly zero.

use ceteris::inference::{Method, Metric};
use ceteris::sim::{self, MonteCarlo};
use ceteris::{Context, Generator, Interval, Result};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::{happened, measure};

type Draw = fn(&mut Generator) -> f64;

fn sample(context: &Context, draw: impl Fn(&mut Generator) -> f64) -> Vec<f64> {
    let mut generator = context.generator("sample", 0);
    (0..1_000).map(|_| draw(&mut generator)).collect()
}

pub fn means(run: &MonteCarlo) -> Result<()> {
    for (share, spread, cap) in [(0.2, 1.0, 100.0), (0.05, 2.0, 1e4), (0.02, 3.0, 2e5)] {
        let metric = sim::Metric::new(share, spread, cap)?;
        let name = format!("p = {share}, s = {spread}, cap {cap}");
        let quantities = [
            "t",
            "bootstrap-t",
            "default with bounds (betting)",
            "default without: flagged",
            "default without: misses unflagged",
        ];
        measure(run, &name, quantities, |context| {
            let (values, truth) = (sample(context, |rng| metric.draw(rng)), metric.mean());
            let trial = |settings: Metric| {
                let Interval { lower, upper } = settings.mean(&values)?.rough_interval();
                let width = (upper.min(cap) - lower.max(0.0)) / truth;
                Result::<_>::Ok(((lower..=upper).contains(&truth).into(), Some(width)))
            };
            let default = Metric::new().mean(&values)?.interval();
            Ok([
                trial(Metric::new().method(Method::Student))?,
                trial(Metric::new().method(Method::BootstrapT))?,
                trial(Metric::new().bounded(0.0, cap))?,
                happened(default.is_none()),
                happened(default.is_some_and(|interval| !interval.contains(truth))),
            ])
        })?;
    }
    let ordinary: [(&str, Draw); 3] = [
        ("normal", |rng| rng.sample(StandardNormal)),
        ("exponential", |rng| rng.sample(Exp1)),
        ("Bernoulli(0.1)", |rng| rng.random_bool(0.1).into()),
    ];
    ordinary.into_iter().try_for_each(|(name, draw)| {
        measure(run, name, ["default without: flagged"], |context| {
            Ok([happened(Metric::new().mean(&sample(context, draw))?.interval().is_none())])
        })
    })
}
