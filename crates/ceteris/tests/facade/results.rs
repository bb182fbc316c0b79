//! What a result withholds when it is printed, it also withholds as a table, a plot or JSON.

use ceteris::inference::{Simultaneous, regression_adjusted};
use ceteris::prelude::*;
use ceteris::{Estimates, Result};
use serde_json::{Value, json};

use crate::support::experiment;

/// The experiment, with one outcome that dwarfs the rest.
fn with_a_whale(study: &Study) -> Result<Study> {
    study.with_outcome(
        study.outcome().iter().enumerate().map(|(row, &y)| if row == 7 { 1e4 } else { y }),
    )
}

fn json(result: &impl serde::Serialize) -> Value {
    serde_json::to_value(result).unwrap()
}

#[test]
fn an_unreliable_interval_is_in_no_table_plot_or_json() -> Result<()> {
    let study = experiment(400);
    let (sound, doubtful) =
        (difference_in_means(&study)?, difference_in_means(&with_a_whale(&study)?)?);

    let table = Table::from(&sound);
    assert_eq!(table.numbers("lower")?, [sound.only()?.interval().lower]);
    assert_eq!(table.labels("caution")?, [""]);
    let table = Table::from(&doubtful);
    assert_eq!(table.numbers("estimate")?, [doubtful.only()?.value]);
    assert_eq!(table.labels("caution")?, ["heavy tail"]);
    for column in ["lower", "upper", "p_value"] {
        assert!(table.numbers(column)?[0].is_nan(), "{column}");
    }

    assert!(!Plot::estimates(&sound)?.to_svg()?.contains("unreliable"));
    assert!(Plot::estimates(&doubtful)?.to_svg()?.contains("1 left out as unreliable"));

    let family = Simultaneous::of(&sound)?;
    assert_eq!(json(&family)[0]["interval"], json(&family.intervals(0.95)?[0]));
    let line = &json(&Simultaneous::of(&doubtful)?)[0];
    assert_eq!([&line["interval"], &line["caution"]], [&Value::Null, &json!("heavy tail")]);
    Ok(())
}

#[test]
fn estimates_without_a_learner_notice_a_heavy_tail_or_no_variation() -> Result<()> {
    let plain = experiment(400);
    let blocked = |size: usize| {
        let builder = Study::builder(plain.covariates(), plain.assignment(), plain.outcome());
        builder.block((0..400).map(|row| row / size)).randomized().build()
    };
    type Estimator = fn(&Study) -> Result<Estimates>;
    let matched: Estimator = |study| FullMatching::default().fit(study)?.estimate();
    for (study, estimator) in [
        (blocked(2)?, blocked_estimate as Estimator),
        (blocked(8)?, blocked_estimate),
        (plain.clone(), blocked_estimate),
        (plain.clone(), matched),
        (plain.clone(), difference_in_means),
        (plain.clone(), regression_adjusted),
    ] {
        assert_eq!(estimator(&study)?.cautions(), [None]);
        assert_eq!(estimator(&with_a_whale(&study)?)?.cautions(), [Some("heavy tail".into())]);
        for (control, effect) in [(0.0, 1.0), (0.1, 0.7)] {
            let by_arm = study.assignment().iter().map(|&arm| control + effect * f64::from(arm));
            let estimates = estimator(&study.with_outcome(by_arm)?)?;
            assert_eq!(estimates.cautions(), [Some("no variation".into())]);
            assert!((estimates.only()?.value - effect).abs() < 1e-12);
        }
    }
    Ok(())
}

#[test]
fn fits_serialise_their_findings_and_not_their_rows() -> Result<()> {
    let study = experiment(400);
    let keys = |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let (target, method) =
        (Target::rows(study.covariates())?, Generalization::entropy().covariates(["age"]));
    let carried = method.fit(&study, &target)?;
    assert_eq!(keys(&json(&carried)), ["diagnostics", "effects"]);
    assert_eq!(json(&carried)["effects"], json(carried.effects()));
    let groups = method.fit_subgroups(&study, &target, "group")?;
    assert_eq!(json(&groups)["groups"][1], json!({"label": "b", "fit": groups.get("b")?}));

    let matching = FullMatching::default().fit(&study)?;
    assert_eq!(keys(&json(&matching)), ["groups", "largest_distance", "lower_bound", "weights"]);
    assert_eq!(json(&matching)["groups"], json!(matching.groups().ids()));
    Ok(())
}

#[test]
fn a_diagram_serialises_its_formulas_and_its_refusals() -> Result<()> {
    let verdict =
        |diagram: &str| diagram.parse::<SelectionDiagram>()?.transport("P*(Y | X)".parse()?, ["X"]);
    let identified = verdict("X -> Y; [S] -> X")?;
    let (written, formula) = (json(&identified), identified.formula()?);
    let source = json!({"population": "source", "randomized": [], "measured": null});
    let expected = json!({"identified": {
        "query": "P*(Y | X)",
        "text": formula.to_string(),
        "latex": formula.to_latex(),
        "inputs": [[source, ["X", "Y"]]],
    }});
    assert_eq!(written, expected);

    let refusal = &json(&verdict("Y -> X; [S] -> Y")?)["not_identified"];
    assert_eq!(refusal["block"], json!(["Y"]));
    let differs = json!({"differs": {"variables": ["Y"], "selection_nodes": ["S"]}});
    assert_eq!(refusal["obstacles"][0], json!([source, differs]));

    let table = json(&ProbabilityTable::new(&[("ad", &["video", "print"])], [0.8, 0.2])?);
    assert_eq!(table["axes"], json!([["ad", ["video", "print"]]]));
    assert_eq!(table["values"]["data"], json!([0.8, 0.2]));
    Ok(())
}
