//! The whole life of an experiment: block, assign, learn the effects, carry them to another
//! population, and pick a policy for it.

use ceteris::Result;
use ceteris::prelude::*;
use ceteris::sim::{Design, Population, Simulator};

fn main() -> Result<()> {
    let world = Design::new(Population::normal(3)).baseline(|x| x[0] + x[1].abs());
    let pilot = world.effect(|x| 0.5 + x[0]).units(4_000, 1)?;
    let x = pilot.covariates();

    let blocks = ThresholdBlocking::new(4).fit(x)?;
    let assignment = blocks.assign_in_ratio([("usual", 1), ("offer", 1)], 7)?;
    let arm = |row| usize::from(assignment.arm_of(row) == Some("offer"));
    let outcomes = (0..x.rows()).map(|row| pilot.potential_outcomes()[[row, arm(row)]]);
    let study = assignment.study(x, outcomes)?;
    println!("In the pilot (the truth is 0.5)\n{}\n", blocked_estimate(&study)?);

    let model = Auto::default().fit(&study)?;
    println!("{model}\n");

    // The country differs from the pilot in x0 and x2, and the diagram says which of them matters.
    let country = Design::new(Population::normal(3)).units(10_000, 2)?;
    let shifted = |(index, shift): (usize, f64)| {
        let values = country.covariates().values(index);
        Column::numeric(format!("x{index}"), values.iter().map(|value| value + shift))
    };
    let country = Covariates::new([-0.4, 0.0, 1.0].into_iter().enumerate().map(shifted))?;
    let diagram: SelectionDiagram = "{offer x0 x1} -> y; [S] -> {x0 x2}".parse()?;
    let licensed = diagram.admissible_covariates("offer", "y", ["x0", "x1", "x2"])?.covariates()?;
    println!("Reweighting on {licensed:?}");
    let carried =
        Generalization::default().covariates(licensed).fit(&study, &Target::rows(&country)?)?;
    println!("In the country (the truth is 0.1)\n{}\n", carried.effects());

    let search = PolicySearch::new().depth(1).targeting(Targeting::new().worth(1.0).cost(0.3));
    let policy = search.fit_effects(&country, &model.predict(&country)?)?;
    println!("At a cost of 0.3, an offer truly pays above x0 = -0.2\n{policy}");
    Ok(())
}
