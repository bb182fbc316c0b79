//! The files in `models/` were saved by an earlier process, and every later release must open them.
//! Never replace one. With `CETERIS_KEEP_MODELS` set, a run writes those that are missing.

use std::path::Path;

use ceteris::forest::{CausalForestModel, ForestModel, RidgeForest};
use ceteris::prelude::*;
use ceteris::{ClassModel, Result};

use crate::support::{experiment, short};

/// Checks that the kept model predicts what it did when it was saved, and that a fresh one
/// survives a save and a load.
#[expect(clippy::disallowed_methods, reason = "writing a kept file is asked for by hand")]
fn check<M: Saved>(name: &str, fresh: M, predict: impl Fn(&M) -> Result<Vec<f64>>) -> Result<()> {
    assert_eq!(predict(&M::from_bytes(&fresh.to_bytes()?)?)?, predict(&fresh)?, "{name}");
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/format-1").join(name);
    let (model, record) = (file.with_extension("ceteris"), file.with_extension("json"));
    if !model.exists() && std::env::var_os("CETERIS_KEEP_MODELS").is_some() {
        fresh.save(&model)?;
        std::fs::write(&record, serde_json::to_string(&predict(&fresh)?).unwrap()).unwrap();
    }
    let recorded: Vec<f64> = serde_json::from_slice(&std::fs::read(record).unwrap()).unwrap();
    assert_eq!(predict(&M::load(&model)?)?, recorded, "{name}");
    Ok(())
}

fn rows() -> Result<Covariates> {
    Covariates::new([
        Column::numeric("income", [0.3, f64::NAN, 7.0]),
        Column::numeric("age", [0.1, 0.5, 0.9]),
        Column::categorical("group", [Some("c"), Some("b"), None]),
    ])
}

fn base(name: &str, learner: impl Learner<Model: Saved>, sample: &Sample) -> Result<()> {
    let model = learner.fit(sample, &Context::default())?;
    check(name, model, |model| {
        Ok(model.predict(&rows()?.select(["age", "group", "income"])?)?.to_vec())
    })
}

fn effects(name: &str, learner: impl EffectLearner<Model: Saved>) -> Result<()> {
    check(name, learner.fit(&experiment(120))?, |model| {
        Ok(model.predict(rows()?)?.only()?.to_vec())
    })
}

fn forest() -> Forest {
    Forest::default().trees(30)
}

#[test]
fn regressions_open() -> Result<()> {
    let (study, context) = (experiment(120), Context::default());
    let sample = study.outcome_sample()?;
    let binary = sample.with_target(study.outcome().iter().map(|&y| f64::from(y > 1.2)))?;
    base("linear", Lasso::default(), &sample)?;
    base("logistic", Logistic::default().penalty(0.01), &binary)?;
    base("splines", Splines::default(), &sample)?;
    base("neighbors", NearestNeighbors::default(), &sample)?;
    base("network", NeuralNetwork::default().hidden([4]), &sample)?;
    base("boosting", Boosting::default().trees(10), &binary)?;
    base("bart", Bart::default().trees(5).schedule(short()), &sample)?;
    base("forest", forest(), &sample)?;
    base("ridge-forest", RidgeForest::new(forest()), &sample)?;
    check("quantiles", forest().fit_quantiles(&sample, &context)?, |model| {
        Ok(model.predict(rows()?, &[0.1, 0.9])?.into_iter().collect())
    })?;
    let classes = ClassModel::fit(&forest(), &sample, study.assignment(), &context)?;
    check("classes", classes, |model| Ok(model.predict(&rows()?)?.into_iter().collect()))?;
    let score = PrognosticScore::fit(&LeastSquares, &sample, &context)?;
    base("prognostic-learner", score.learner(forest()), &sample)?;
    check("prognostic-score", score, |score| Ok(score.predict(rows()?)?.to_vec()))
}

#[test]
fn effect_models_open() -> Result<()> {
    effects("s", SLearner::new(forest()))?;
    effects("t", TLearner::new(forest()).treated(LeastSquares))?;
    effects("x", XLearner::new(forest()))?;
    effects("r", RLearner::new(forest()))?;
    effects("causal-forest", CausalForest::default().trees(40))?;
    effects("bayesian-causal-forest", BayesianCausalForest::default().schedule(short()))?;
    let study = experiment(120);
    check("auto", Auto::default().fit(&study)?, |model| {
        let found = model.estimate(rows()?)?;
        Ok(found.effects().values().iter().chain(found.std_errors()).copied().collect())
    })?;
    check("conformal", Conformal::new(LeastSquares).fit(&study)?, |model| {
        Ok(model.effects(rows()?, "1", 0.5)?.iter().flat_map(|it| [it.lower, it.upper]).collect())
    })?;
    let search = PolicySearch::new().targeting(Targeting::new().worth(1.0).cost(2.0));
    check("policy", search.fit(&Scores::cross_fit(&study, &forest())?)?, |tree| {
        Ok(tree.assign(rows()?)?.into_iter().map(f64::from).collect())
    })
}

#[test]
fn parts_and_neighborhoods_open() -> Result<()> {
    let (study, context) = (experiment(120), Context::default());
    let sample = study.outcome_sample()?;
    check("forest-part", forest().fit_part(&sample, &context, 0..30)?, |part| {
        Ok(ForestModel::merge([part.clone()])?.predict(rows()?)?.to_vec())
    })?;
    check(
        "causal-forest-part",
        CausalForest::default().trees(20).fit_part(&study, 0..20)?,
        |part| Ok(CausalForestModel::merge([part.clone()])?.predict(rows()?)?.only()?.to_vec()),
    )?;
    check("neighborhoods", forest().neighborhoods(&sample, &context)?, |model| {
        let weights = model.weights(rows()?)?.concat();
        Ok(weights.into_iter().flat_map(|(row, weight)| [row as f64, weight]).collect())
    })
}
