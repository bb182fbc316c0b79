//! From a selection diagram to the covariates that carry a trial to a population.

use ceteris::prelude::*;
use ceteris::sim::StructuralModel;
use ceteris::{Generator, Result};
use rand::RngExt;
use rand_distr::StandardNormal;

fn normal(generator: &mut Generator) -> f64 {
    generator.sample(StandardNormal)
}

/// The target is older, which matters, and its clinics score frailty higher, which does not.
/// Weighting on the score therefore picks out the frail for no reason.
#[test]
fn the_licensed_covariates_are_right_where_all_of_them_are_wrong() -> Result<()> {
    let model = StructuralModel::new()
        .variable("age", [], |[], g| normal(g))
        .in_target("age", [], |[], g| 0.5 + normal(g))
        .variable("frailty", [], |[], g| normal(g))
        .latent("frailty")
        .variable("score", ["frailty"], |[frailty], g| frailty + normal(g))
        .in_target("score", ["frailty"], |[frailty], g| 1.0 + frailty + normal(g))
        .variable("drug", [], |[], g| g.random_bool(0.5).into())
        .variable("y", ["drug", "age", "frailty"], |[drug, age, frailty], g| {
            drug * (1.0 + age + frailty) + normal(g)
        });
    let (source, measured) = (model.sample(20_000, 1)?, ["age", "score"]);
    let trial =
        Study::builder(source.select(measured)?, &*source.column("drug")?, &*source.column("y")?);
    let trial = trial.randomized().build()?;
    let target = Target::rows(model.target().sample(20_000, 2)?.select(measured)?)?;

    let licensed = model.diagram()?.admissible_covariates("drug", "y", measured)?.covariates()?;
    assert_eq!(licensed, ["age"]);
    let method = Generalization::doubly_robust(Lasso::default());
    let right = method.clone().covariates(licensed).fit(&trial, &target)?.effects().only()?;
    let wrong = method.fit(&trial, &target)?.effects().only()?;
    assert!((right.value - 1.5).abs() < 2.0 * right.std_error && right.std_error < 0.03, "{right}");
    assert!((wrong.value - 2.0).abs() < 0.1, "{wrong}");
    Ok(())
}
