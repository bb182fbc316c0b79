//! Structural models against closed forms, and against the transport formulas.

use ceteris_core::Covariates;
use ceteris_sim::{Figure, StructuralModel};
use ceteris_transport::{Bootstrap, Samples};
use rand::RngExt;

/// The front door, with a target in which the mediator responds more strongly.
fn front_door() -> StructuralModel {
    StructuralModel::new()
        .variable("U", [], |[], rng| rng.random_bool(0.5).into())
        .variable("X", ["U"], |[u], rng| rng.random_bool(0.2 + 0.6 * u).into())
        .variable("M", ["X"], |[x], rng| rng.random_bool(0.2 + 0.4 * x).into())
        .variable("Y", ["M", "U"], |[m, u], rng| rng.random_bool(0.1 + 0.3 * m + 0.4 * u).into())
        .latent("U")
        .in_target("M", ["X"], |[x], rng| rng.random_bool(0.2 + 0.7 * x).into())
}

fn assert_mean(sample: &Covariates, name: &str, expected: f64) {
    let mean = Figure::mean(sample.column(name).unwrap().iter().copied());
    assert!((mean.value - expected).abs() < 4.0 * mean.error, "{mean} against {expected}");
}

#[test]
fn interventions_policies_and_shifts_have_their_closed_forms() {
    let draw = |model: StructuralModel| model.sample(50_000, 1).unwrap();
    let model = front_door();
    assert_mean(&draw(model.clone()), "Y", 0.3 + 0.3 * 0.4);
    assert_mean(&draw(model.intervene("X", 1.0)), "Y", 0.3 + 0.3 * 0.6);
    assert_mean(&draw(model.intervene("X", 1.0).target()), "Y", 0.3 + 0.3 * 0.9);
    assert_mean(&draw(model.intervene("M", 0.0).target()), "Y", 0.3);
    assert_mean(&draw(model.under_policy("M", ["X"], |[x], _| x)), "Y", 0.3 + 0.3 * 0.5);
}

#[test]
fn its_diagram_and_samples_transport_to_its_own_truth() {
    let model = front_door().labels("X", ["off", "on"]).labels("Y", ["no", "yes"]);
    let diagram = model.diagram().unwrap();
    assert_eq!(diagram.confounders(), [("X", "Y")]);
    let verdict = diagram.transport("P*(Y | do(X))".parse().unwrap(), ["X", "M"]).unwrap();
    let source = model.sample(40_000, 1).unwrap();
    assert!(source.schema().names().eq(["X", "M", "Y"]));
    let target = model.target().sample(40_000, 2).unwrap().select(["X", "M"]).unwrap();
    let samples = Samples::new().source(source).target(target);
    let answer = verdict.formula().unwrap().estimate(&samples, &Bootstrap::default()).unwrap();
    let cell = answer.labels().iter().find(|l| l.contains("yes") && l.contains("= on")).unwrap();
    let estimate = answer.get(cell).unwrap();
    assert!((estimate.value - 0.57).abs() < 4.0 * estimate.std_error, "{estimate:?}");
}

#[test]
fn a_seed_gives_the_same_units_under_every_intervention() {
    // The treated use more random numbers, which must not shift any other unit's.
    let model =
        StructuralModel::new().variable("X", [], |[], _| 0.0).variable("Y", ["X"], |[x], rng| {
            rng.random::<f64>() + if x > 0.0 { rng.random_range(2.0..2.001) } else { 0.0 }
        });
    let [off, on] = [0.0, 1.0].map(|x| model.intervene("X", x).sample(10_000, 3).unwrap());
    let (off, on) = (off.column("Y").unwrap(), on.column("Y").unwrap());
    assert!(on.iter().zip(&*off).all(|(on, off)| (on - off - 2.0).abs() < 0.002));
}

#[test]
fn faults_name_the_variable() {
    let faults = [
        (front_door().variable("Z", ["Q"], |[q], _| q), "`Q`: is not among"),
        (front_door().variable("X", [], |[], _| 0.0), "`X`: is defined twice"),
        (front_door().in_target("X", ["Y"], |[y], _| y), "`Y`: must be defined before"),
        (front_door().labels("X", ["only"]), "is not the position"),
        (front_door().intervene("Y", f64::NAN), "`Y`, row 0"),
    ];
    for (model, words) in faults {
        let message = model.sample(100, 1).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
