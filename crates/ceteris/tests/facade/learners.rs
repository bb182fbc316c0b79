//! The effect learners against known truths.

use std::assert_matches;

use ceteris::learners::Candidate;
use ceteris::prelude::*;
use ceteris::sim::{Design, MonteCarlo, NieWager, Noise, Population, Simulated, Simulator};
use ceteris::{Error, Result};

use crate::support::{base_learners, experiment, meta_learners};

fn rmse(model: &impl EffectModel, design: &Design) -> Result<f64> {
    let new = design.units(2000, 99)?;
    Ok(new.rmse(&model.predict(new.covariates())?)?[0])
}

#[test]
fn every_base_learner_runs_under_every_meta_learner() -> Result<()> {
    let study = experiment(480);
    for (base_name, base) in base_learners() {
        for (name, learner) in meta_learners(base) {
            let effects = learner.fit(&study)?.predict(&study)?;
            let mean = effects.only()?.mean().unwrap();
            assert!((mean - 5.0 / 3.0).abs() < 0.2, "{name} over {base_name}: {mean}");
        }
    }
    Ok(())
}

#[test]
fn orthogonal_learners_remove_confounding_and_share_their_nuisances() -> Result<()> {
    let design = Design::new(Population::normal(2))
        .baseline(|x| 2.0 * x[0].abs() + x[0])
        .effect(|x| 1.0 + x[1])
        .propensity(|x| 0.2 + 0.6 * f64::from(x[0] > 0.0));
    let study = design.sample(6000, 1)?.study;
    let nuisances = Nuisances::cross_fit(&study, &Boosting::default())?;
    let r = RLearner::new(LeastSquares).fit_with(&nuisances)?;
    let dr = DrLearner::new(LeastSquares).fit_with(&nuisances)?;
    assert!(rmse(&r, &design)? < 0.1 && rmse(&dr, &design)? < 0.1);
    let average = Scores::from_nuisances(&nuisances)?.average_effect()?.only()?;
    assert!((average.value - 1.0).abs() < 3.0 * average.std_error, "{average}");

    // The effect's variance is 1, which is what a true model gains over a constant.
    let fresh = Nuisances::cross_fit(&design.sample(6000, 2)?.study, &Boosting::default())?;
    let flat = SLearner::new(LeastSquares).fit(&study)?;
    let comparison = Comparison::new(&fresh)?.model("R", &r)?.model("flat", &flat)?;
    let best = comparison.best("1")?;
    assert_eq!(best.model, "R");
    assert!((best.dr.gain.value - 1.0).abs() < 3.0 * best.dr.gain.std_error, "{comparison}");
    assert!(comparison.to_string().contains(Comparison::CONSTANT));
    Ok(())
}

#[test]
fn auto_beats_the_published_boosted_learners_and_covers() -> Result<()> {
    // The least mean squared error of any learner in Nie and Wager's boosting study.
    for (setup, published) in [(NieWager::B, 0.172), (NieWager::C, 0.106), (NieWager::D, 0.358)] {
        let design = Design::nie_wager(setup, 6);
        let Simulated { study, truth } = design.sample(1000, 1)?;
        let model = Auto::default().fit(&study)?;
        assert!(rmse(&model, &design)?.powi(2) < published, "{setup:?}");
        let found = model.estimate(&study)?;
        let misses = (&found.effects().values() - &truth.effects().values()).abs();
        let covered = (misses - found.margins(0.95)?).mapv(|excess| f64::from(excess <= 0.0));
        assert!(covered.mean().unwrap() > 0.85, "{setup:?}");
        let weights: f64 = model.choices("1")?.iter().map(|choice| choice.weight).sum();
        assert!((weights - 1.0).abs() < 1e-9);
    }
    Ok(())
}

#[test]
fn auto_finds_no_variation_in_noise_even_if_it_is_wild() -> Result<()> {
    let design = Design::new(Population::normal(8)).baseline(|x| x[0]).effect(|_| 1.0);
    let wild = Noise::custom(|_, mean, z| mean + z.powi(3) / 15_f64.sqrt());
    for design in [design.clone(), design.noise(wild)] {
        let study = design.sample(2000, 3)?.study;
        let model = Auto::default().fit(&study)?;
        assert!(model.predict(&study)?.only()?.std(0.0) < 0.06, "{model}");
        assert_eq!(model.choices("1")?[0].candidate, Candidate::Constant);
    }
    Ok(())
}

#[test]
fn autos_intervals_widen_where_an_arm_is_rare() -> Result<()> {
    let design = Design::new(Population::uniform(2))
        .baseline(|x| x[1])
        .effect(|x| (4.0 * x[0]).sin())
        .propensity(|x| if x[0] < 0.6 { 0.5 } else { 0.01 });
    let model = Auto::default().fit(&design.sample(2000, 1)?.study)?;
    let found = model.estimate(ndarray::array![[0.3, 0.5], [0.9, 0.5]])?;
    assert!(found.std_errors()[[1, 0]] > 2.0 * found.std_errors()[[0, 0]], "{found:?}");
    Ok(())
}

#[test]
fn a_covariate_that_records_the_arm_is_refused() -> Result<()> {
    let study = experiment(400);
    let arms = study.assignment().iter().map(|&arm| f64::from(arm));
    let x = study.covariates().with_column(Column::numeric("sent", arms))?;
    let study = Study::builder(x, study.assignment(), study.outcome()).build()?;
    assert_matches!(Auto::default().fit(&study), Err(Error::Overlap(_)));
    assert_matches!(RLearner::new(Boosting::default()).fit(&study), Err(Error::Overlap(_)));
    assert_matches!(DrLearner::new(Boosting::default()).fit(&study), Err(Error::Overlap(_)));
    Ok(())
}

#[test]
fn auto_can_be_cancelled() {
    let progress = Progress::new(|_| {});
    progress.cancel();
    let result = Auto::default().progress(progress).fit(&experiment(100));
    assert_matches!(result, Err(Error::Cancelled));
}

#[test]
fn a_forests_smoothing_leaves_little_confounding_in_a_small_study() -> Result<()> {
    let design = Design::new(Population::normal(3))
        .baseline(|x| 0.5 * x[0] + x[1].max(0.0))
        .propensity(|x| 1.0 / (1.0 + (-0.4 * (x[0] + x[1])).exp()));
    let report = MonteCarlo::new(400).average_effects(&design, 500, |study, _| {
        Scores::cross_fit(study, &Forest::default().trees(20))?.average_effect()
    })?;
    // The forests alone leave half a standard error.
    assert!(report[0].bias.value.abs() < 0.25 * report[0].rmse.value, "{report}");
    Ok(())
}
