//! Average effects, subgroups and projections.

use std::f64::consts::FRAC_2_PI;

use ceteris::Result;
use ceteris::prelude::*;
use ceteris::sim::{Clusters, Design, MonteCarlo, Population, Simulator};
use rand::RngExt;

use crate::{covers, happened, measure};

/// The learner of outcomes and propensities, kept small so that studies can be repeated.
pub fn learner() -> impl Learner + Clone {
    Forest::default().trees(20)
}

/// Three standard normal covariates, and a baseline that is not linear in them.
pub fn base() -> Design {
    Design::new(Population::normal(3)).baseline(|x| 0.5 * x[0] + x[1].max(0.0))
}

/// Makes treatment depend on the two covariates that drive the baseline.
pub fn confounded(design: Design) -> Design {
    design.propensity(|x| 1.0 / (1.0 + (-0.4 * (x[0] + x[1])).exp()))
}

/// A study of exactly `count` clusters of unequal sizes, from 2/5 to 8/5 of `size`.
pub fn clustered(design: &Design, count: usize, size: usize, context: &Context) -> Result<Study> {
    let largest = size * 8 / 5;
    let clusters = Clusters::of_size(size * 2 / 5..=largest).correlation(0.3).sharing(["x1"]);
    let study = design.clone().clusters(clusters).sample(count * largest, context.seed())?.study;
    let rows = study.clusters().ids().partition_point(|&cluster| (cluster as usize) < count);
    study.subset(&(0..rows).collect::<Vec<_>>())
}

fn blocked(design: &Design, rows: usize, context: &Context) -> Result<Study> {
    let units = design.units(rows, context.seed())?;
    let blocks = ThresholdBlocking::new(4).fit(units.covariates())?;
    let seed: u64 = context.generator("assignment", 0).random();
    let assignment = blocks.assign_in_ratio([("0", 1), ("1", 1)], seed)?;
    let arm = |row| usize::from(assignment.arm_of(row) == Some("1"));
    let outcomes = (0..rows).map(|row| units.potential_outcomes()[[row, arm(row)]]);
    assignment.study(units.covariates(), outcomes)
}

pub fn intervals(run: &MonteCarlo) -> Result<()> {
    // The effect averages 1, and its projection on x0 has slope 1/2.
    let design = base().effect(|x| 0.75 + 0.5 * x[0] + 0.25 * x[2] * x[2]);
    let by_sign = [-0.5, 0.5].map(|sign| 1.0 + sign * FRAC_2_PI.sqrt());
    let report = |name: &str, draw: &(dyn Fn(&Context) -> Result<Study> + Sync)| {
        let quantities =
            ["average", "subgroup", "both subgroups jointly", "projection", "average flagged"];
        measure(run, name, quantities, |context| {
            let study = draw(context)?;
            let scores = Scores::cross_fit(&study, &learner())?;
            let average = scores.average_effect()?;
            let x0 = study.covariates().values(0);
            let groups = scores.subgroups_by("x0 > 0", x0.iter().map(|&x| x > 0.0))?;
            let joint = groups.only()?.simultaneous()?.intervals(0.95)?;
            let both = joint.iter().zip(by_sign).all(|(interval, truth)| interval.contains(truth));
            Ok([
                covers(average.only()?.interval(), 1.0),
                covers(groups.only()?.effects().get("true")?.interval(), by_sign[1]),
                (both.into(), Some(joint[1].width())),
                covers(scores.projection(["x0"])?.only()?.get("x0")?.interval(), 0.5),
                happened(average.cautions()[0].is_some()),
            ])
        })
    };
    let draw = |design: Design, rows: usize| {
        move |context: &Context| Ok(design.sample(rows, context.seed())?.study)
    };
    report("randomised, 500 rows", &draw(design.clone(), 500))?;
    report("confounded, 1,000 rows", &draw(confounded(design.clone()), 1_000))?;
    report("20 clusters of 10 to 40", &|context| clustered(&design, 20, 25, context))?;
    report("500 clusters of 1 to 4", &|context| clustered(&design, 500, 3, context))?;
    report("blocks of 4 or more, 500 rows", &|context| blocked(&design, 500, context))?;
    report("2% treated, 2,500 rows", &draw(design.clone().probability(0.02), 2_500))
}
