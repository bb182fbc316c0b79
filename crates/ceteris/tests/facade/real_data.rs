//! Published figures on public data sets, read from the folder that `CETERIS_DATA` names.

use ceteris::prelude::*;
use ceteris::{Result, Seed};
use rand::RngExt;

#[expect(clippy::disallowed_methods, reason = "the data are not in the repository")]
fn table(name: &str) -> Table {
    let folder = std::env::var_os("CETERIS_DATA").expect("set CETERIS_DATA to the data folder");
    Table::read_csv(std::path::Path::new(&folder).join(name)).unwrap()
}

fn gotv() -> Study {
    turnout(&table("gotv.csv.gz"))
}

fn neighbors() -> Study {
    let keep = |arm: &str| ["Neighbors", "Control"].contains(&arm);
    turnout(&table("gotv.csv.gz").filter("treatment", keep).unwrap())
}

fn turnout(voters: &Table) -> Study {
    let history = ["g2000", "g2002", "p2000", "p2002", "p2004"];
    let study = voters.study().outcome("voted").treatment("treatment");
    let study = study.control("Control").covariates(["sex", "yob", "hh_size"]).covariates(history);
    study.cluster("hh_id").randomized().build().unwrap()
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_differences_in_means() {
    let effects = difference_in_means(&gotv()).unwrap();
    for (arm, expected) in [
        ("Civic Duty", "0.01790 (std. error 0.00324)"),
        ("Hawthorne", "0.02574 (std. error 0.00326)"),
        ("Self", "0.04851 (std. error 0.00330)"),
        ("Neighbors", "0.08131 (std. error 0.00337)"),
    ] {
        assert_eq!(format!("{:.5}", effects.get(arm).unwrap()), expected);
    }
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_adjusted_effect_and_projection_match_grf() -> Result<()> {
    let scores = Scores::cross_fit(&neighbors(), &Boosting::default())?;
    let (effect, slopes) = (scores.average_effect()?, scores.projection(["p2004", "g2002"])?);
    println!("{effect}\n{slopes}");
    assert!((effect.only()?.value - 0.0801).abs() < 0.003);
    for (covariate, expected) in [("p2004", 0.0257), ("g2002", 0.0249)] {
        let slope = slopes.only()?.get(covariate)?;
        assert!((slope.value - expected).abs() < slope.std_error);
    }
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_held_out_effects_of_auto_are_calibrated() -> Result<()> {
    let study = neighbors();
    let (scores, effects) =
        (Scores::cross_fit(&study, &Boosting::default())?, Auto::default().cross_fit(&study)?);
    // The plain regression of every row's score on its held-out effect.
    let centered = &effects.only()? - effects.only()?.mean().unwrap();
    let slope = centered.dot(&scores.values()?.column(0)) / centered.dot(&centered);
    println!("slope {slope:.2}\n{}", scores.validate_held_out(&effects)?.calibration()?);
    assert!((0.7..1.3).contains(&slope));
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_causal_forest_saves_small() -> Result<()> {
    let bytes = CausalForest::default().trees(200).fit(&neighbors())?.to_bytes()?.len();
    println!("{bytes} bytes");
    assert!(bytes < 17_000_000);
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn gotv_skewed_sample_is_carried_to_the_other_households() -> Result<()> {
    let study = neighbors();
    let x = study.covariates();
    let (born, primary, general) = (x.column("yob")?, x.column("p2004")?, x.column("g2002")?);
    let (mut generator, mut sides) = (Seed::from(1).generator(), [Vec::new(), Vec::new()]);
    for household in study.clusters().iter() {
        let rows = household.iter().map(|&row| row as usize);
        // The young and those who stayed at home are far likelier to be drawn.
        let lean =
            |row: usize| 1.0 + (born[row] - 1956.0) / 25.0 - 1.5 * (primary[row] + general[row]);
        let odds = (rows.clone().map(lean).sum::<f64>() / household.len() as f64).exp();
        sides[usize::from(generator.random_bool(odds / (1.0 + odds)))].extend(rows);
    }
    let (rest, trial) = (study.subset(&sides[0])?, study.subset(&sides[1])?);
    let (truth, naive) =
        (difference_in_means(&rest)?.only()?, difference_in_means(&trial)?.only()?);
    let carried =
        Generalization::default().fit(&trial, &Target::everyone(&rest)?)?.effects().only()?;
    println!("{} rows: naive {naive}, carried {carried}, the rest {truth}", trial.rows());
    let gap =
        |it: ceteris::Estimate| (it.value - truth.value) / it.std_error.hypot(truth.std_error);
    assert!(gap(naive).abs() > 3.0 && gap(carried).abs() < 2.0);
    assert!((carried.value - truth.value).abs() < 0.5 * (naive.value - truth.value).abs());
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn hillstrom_spend() -> Result<()> {
    let study = table("hillstrom.csv.gz").study().outcome("spend").treatment("segment");
    let effects = difference_in_means(&study.control("No E-Mail").randomized().build()?)?;
    assert_eq!(format!("{:.4}", effects.get("Mens E-Mail")?), "0.7698 (std. error 0.1452)");
    assert_eq!(format!("{:.4}", effects.get("Womens E-Mail")?), "0.4244 (std. error 0.1303)");
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn rhc_runs_from_the_file_as_it_is() -> Result<()> {
    let patients = table("rhc.csv.gz");
    let other = [
        "swang1", "dth30", "death", "t3d30", "dschdte", "dthdte", "lstctdte", "ptid", "sadmdte",
        "adld3p", "urin1",
    ];
    let covariates: Vec<_> = patients.names().filter(|name| !other.contains(name)).collect();
    let study = patients.study().outcome("dth30").treatment("swang1").control("No RHC");
    let study = study.covariates(covariates).build()?;
    assert_eq!(
        format!("{:.4}", difference_in_means(&study)?.only()?),
        "0.0736 (std. error 0.0130)"
    );
    let scores = Scores::cross_fit(&study, &Forest::default())?;
    let effect = scores.average_effect_on(Estimand::Overlap)?.only()?;
    // Overlap weights from a main-effects logit give 0.0641, and grf with 500 trees 0.0457.
    assert!((0.0457..0.0641).contains(&effect.value), "{effect}");
    Ok(())
}

#[test]
#[ignore = "needs CETERIS_DATA"]
fn lalonde_survey_controls_cannot_bias_the_experiment() -> Result<()> {
    let names = ["age", "education", "black", "hispanic", "married", "nodegree", "re74", "re75"];
    let trial = table("lalonde_nsw.csv").study().outcome("re78").treatment("treat");
    let trial = trial.covariates(names).randomized().build()?;
    let treated = trial.outcome_sample()?.subset(&trial.rows_in(1))?.mean();
    for (file, pooled) in [("lalonde_cps.csv", -8_498.0), ("lalonde_psid.csv", -15_205.0)] {
        let survey = table(file);
        let outside = Sample::new(survey.covariates(names)?, survey.numbers("re78")?)?;
        assert_eq!((treated - outside.mean()).round(), pooled);
        let score = PrognosticScore::fit(&Boosting::default(), &outside, &Context::default())?;
        let effect = score.adjusted_effect(&trial)?.only()?;
        println!("{file}: {effect:.0}");
        assert!((effect.value - 1_794.0).abs() < effect.std_error);
    }
    Ok(())
}
