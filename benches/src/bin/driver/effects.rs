//! Fits a method on a case's `train.csv` and predicts its `test.csv`.

use std::path::PathBuf;
use std::time::Instant;

use ceteris::Result;
use ceteris::forest::EffectEstimates;
use ceteris::prelude::*;
use clap::{Args, ValueEnum};
use ndarray::Array1;
use serde_json::{Value, json};

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Method {
    Auto,
    CausalForest,
    RegressionForest,
    BreimanForest,
    S,
    T,
    X,
    XBoosted,
    R,
    Dr,
    Bcf,
}

#[derive(Args)]
pub struct Effects {
    method: Method,
    /// A folder with `train.csv` (covariates, `w` and `y`) and `test.csv`.
    case: PathBuf,
    /// Where to write `estimate`, and `lower` and `upper` if the method has intervals.
    out: PathBuf,
    /// The number of trees in each forest, if not the library's default.
    trees: Option<usize>,
    threads: Option<usize>,
}

/// Named columns of output.
type Columns = Vec<(&'static str, Array1<f64>)>;
type Predict = Box<dyn Fn(&Covariates) -> Result<Columns>>;

impl Effects {
    pub fn run(&self) -> Result<Value> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        pool.build_global().map_err(ceteris::Error::other)?;
        let train = Table::read_csv(self.case.join("train.csv"))?;
        let names = || train.names().filter(|name| !["w", "y"].contains(name));
        let (x, w, y) = (train.covariates(names())?, train.numbers("w")?, train.numbers("y")?);
        let test = Table::read_csv(self.case.join("test.csv"))?.covariates(names())?;

        let start = Instant::now();
        let predict = self.fit(&Study::builder(x, w, y).build()?)?;
        let fitted = Instant::now();
        let columns = predict(&test)?;
        let timing = json!({
            "fit_seconds": (fitted - start).as_secs_f64(),
            "predict_seconds": fitted.elapsed().as_secs_f64(),
        });
        let add = |table: Table, (name, values)| table.with_numbers(name, values);
        columns.into_iter().try_fold(Table::new(), add)?.write_csv(&self.out)?;
        Ok(timing)
    }

    fn fit(&self, study: &Study) -> Result<Predict> {
        let sized = |forest: Forest| self.trees.into_iter().fold(forest, Forest::trees);
        let forest = sized(Forest::default());
        match self.method {
            Method::Auto => {
                let model = Auto::default().fit(study)?;
                Ok(Box::new(move |x| with_intervals(&model.estimate(x)?)))
            }
            Method::CausalForest => {
                let forest =
                    self.trees.into_iter().fold(CausalForest::default(), CausalForest::trees);
                let (model, _) = forest.fit_with_out_of_bag(study)?;
                Ok(Box::new(move |x| with_intervals(&model.estimate(x)?)))
            }
            Method::RegressionForest => regression(&forest, study),
            Method::BreimanForest => regression(&sized(Forest::breiman()), study),
            Method::S => effects(&SLearner::new(forest), study),
            Method::T => effects(&TLearner::new(forest), study),
            Method::R => effects(&RLearner::new(forest), study),
            Method::Dr => effects(&DrLearner::new(forest), study),
            Method::X => effects(&XLearner::forests(forest), study),
            Method::Bcf => {
                let model = BayesianCausalForest::default().fit(study)?;
                Ok(Box::new(move |x| {
                    let posterior = model.credible(x, 0.95)?;
                    Ok(vec![
                        ("estimate", posterior.effects().only()?.to_owned()),
                        ("lower", posterior.lower().column(0).to_owned()),
                        ("upper", posterior.upper().column(0).to_owned()),
                    ])
                }))
            }
            Method::XBoosted => {
                let boosting = Boosting::default().learning_rate(0.05).early_stopping(None);
                let learner = XLearner::new(boosting.clone().trees(300));
                effects(&learner.propensity(boosting.trees(60)), study)
            }
        }
    }
}

fn regression(forest: &Forest, study: &Study) -> Result<Predict> {
    // The peers predict out of bag as part of fitting.
    let (model, _) = forest.fit_with_out_of_bag(&study.outcome_sample()?, &Context::default())?;
    Ok(Box::new(move |x| Ok(vec![("estimate", model.predict(x)?)])))
}

fn effects(learner: &impl EffectLearner<Model: 'static>, study: &Study) -> Result<Predict> {
    let model = learner.fit(study)?;
    Ok(Box::new(move |x| Ok(vec![("estimate", model.predict(x)?.only()?.to_owned())])))
}

fn with_intervals(estimates: &EffectEstimates) -> Result<Columns> {
    let (effects, margin) = (estimates.effects().only()?, estimates.margins(0.95)?);
    let margin = margin.column(0);
    Ok(vec![
        ("estimate", effects.to_owned()),
        ("lower", &effects - &margin),
        ("upper", &effects + &margin),
    ])
}
