//! Is a heart catheter worth its cost for the patients who get it in practice? A simulated trial
//! and registry, in the manner of Hartman, Grieve, Ramsahai and Sekhon (2015).

use ceteris::prelude::*;
use ceteris::sim::StructuralModel;
use ceteris::{Generator, Result};
use rand::RngExt;
use rand_distr::StandardNormal;

const BASELINE: [&str; 3] = ["surgery", "severity", "age"];

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

/// Catheters help after elective surgery and harm the sickest, whom the trial favoured.
fn patients() -> StructuralModel {
    StructuralModel::new()
        .variable("surgery", [], |[], g| g.random_bool(0.25).into())
        .in_target("surgery", [], |[], g| g.random_bool(0.45).into())
        .labels("surgery", ["emergency or none", "elective"])
        .variable("severity", [], |[], g| 22.0 + 6.0 * normal(g))
        .in_target("severity", [], |[], g| 19.0 + 5.0 * normal(g))
        .variable("age", [], |[], g| 65.0 + 12.0 * normal(g))
        .variable("catheter", [], |[], g| g.random_bool(0.5).into())
        .variable(
            "qalys",
            ["catheter", "surgery", "severity", "age"],
            |[c, elective, s, age], g| {
                let gain = 0.9 * elective - 0.06 * (s - 18.0);
                12.0 - 0.07 * age - 0.1 * s + c * gain + 1.2 * normal(g)
            },
        )
        .variable("cost", ["catheter", "severity"], |[c, s], g| {
            8_000.0 + 400.0 * s + 1_500.0 * c + 3_000.0 * normal(g)
        })
}

fn main() -> Result<()> {
    let enrolled = patients().sample(1_000, 1)?;
    let arms = enrolled.column("catheter")?;
    let qalys = Study::builder(enrolled.select(BASELINE)?, &*arms, &*enrolled.column("qalys")?);
    let qalys = qalys.randomized().build()?;
    let costs = qalys.with_outcome(enrolled.column("cost")?.into_owned())?;
    println!("Quality-adjusted life years in the trial\n{}\n", difference_in_means(&qalys)?);

    // The registry's outcomes serve only to test the reweighting.
    let treated = patients().target().intervene("catheter", 1.0).sample(1_050, 3)?;
    let registry = Target::rows(treated.select(BASELINE)?)?;
    let registry = registry.with_outcomes(1, &*treated.column("qalys")?)?;
    let method = Generalization::entropy();
    let benefit = method.fit(&qalys, &registry)?;
    println!("In the registry's patients (the truth is 0.345)\n{benefit}\n");
    println!("{}\n", benefit.placebo(0.3)?);

    let by_surgery = method.fit_subgroups(&qalys, &registry, "surgery")?;
    println!("{}\n\n{}\n", by_surgery.effects("1")?, by_surgery.placebos(0.3)?);

    let net = benefit.net_benefit(&method.fit(&costs, &registry)?, "1")?;
    println!("Net benefit at £20,000 a year: {:.0}", net.at(20_000.0)?);
    for (price, confidence) in net.curve([0.0, 5_000.0, 10_000.0, 20_000.0])? {
        println!("  worth it at £{price}: {:.0}% confident", 100.0 * confidence);
    }
    Ok(())
}
