//! A small untidy study, and every learner behind one type.

use std::sync::Arc;

use ceteris::forest::{RidgeForest, Schedule};
use ceteris::prelude::*;
use ceteris::{Arms, Result, Schema, Seed};
use ndarray::{Array1, Array2};
use rand::RngExt;

/// An experiment with a number, a category and missing values, whose effect is 1 or 3 by `group`.
/// Its outcomes are multiples of 1/64, so they can hold a large offset exactly.
pub fn experiment(rows: usize) -> Study {
    let mut generator = Seed::from(1).generator();
    let mut uniform = || (0..rows).map(|_| generator.random::<f64>()).collect::<Vec<_>>();
    let (age, income, noise) = (uniform(), uniform(), uniform());
    let group = |row: usize| row / 2 % 3;
    let x = Covariates::new([
        Column::numeric("age", age.iter().copied()),
        Column::categorical("group", (0..rows).map(|row| Some(["a", "b", "c"][group(row)]))),
        Column::numeric("income", income.iter().map(|&v| if v < 0.1 { f64::NAN } else { v })),
    ]);
    let outcome = |row: usize| {
        let effect = if group(row) == 1 { 3.0 } else { 1.0 };
        ((age[row] + noise[row] + effect * (row % 2) as f64) * 64.0).round() / 64.0
    };
    let study = Study::builder(x.unwrap(), (0..rows).map(|row| row % 2), (0..rows).map(outcome));
    study.randomized().build().unwrap()
}

pub fn short() -> Schedule {
    Schedule { chains: 2, burn_in: 30, draws: 20, thinning: 1 }
}

pub fn forest() -> Forest {
    Forest::default().trees(40)
}

type Fit<I, M> = Arc<dyn Fn(&I, &Context) -> Result<M> + Send + Sync>;

#[derive(Clone)]
pub struct AnyBase(Fit<Sample, AnyPredictor>);
pub struct AnyPredictor(Box<dyn Predictor>);

impl Learner for AnyBase {
    type Model = AnyPredictor;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<AnyPredictor> {
        self.0(sample, context)
    }
}

impl Predictor for AnyPredictor {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        self.0.predict(x)
    }
}

pub struct AnyLearner(Fit<Study, AnyModel>);
pub struct AnyModel(Box<dyn EffectModel>);

impl EffectLearner for AnyLearner {
    type Model = AnyModel;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<AnyModel> {
        self.0(study, context)
    }
}

impl EffectModel for AnyModel {
    fn schema(&self) -> &Schema {
        self.0.schema()
    }

    fn arms(&self) -> &Arms {
        self.0.arms()
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        self.0.effects(x)
    }
}

pub fn base_learners() -> Vec<(&'static str, AnyBase)> {
    fn any(learner: impl Learner + 'static) -> AnyBase {
        AnyBase(Arc::new(move |sample, context| {
            Ok(AnyPredictor(Box::new(learner.fit(sample, context)?)))
        }))
    }
    vec![
        ("least squares", any(LeastSquares)),
        ("ridge", any(Ridge::default())),
        ("lasso", any(Lasso::default())),
        ("splines", any(Splines::default())),
        ("neighbours", any(NearestNeighbors::default())),
        ("network", any(NeuralNetwork::default().hidden([8]))),
        ("boosting", any(Boosting::default().min_leaf(5))),
        ("BART", any(Bart::default().trees(20).schedule(short()))),
        ("forest", any(forest())),
        ("ridge forest", any(RidgeForest::new(forest()))),
    ]
}

fn any(learner: impl EffectLearner + 'static) -> AnyLearner {
    AnyLearner(Arc::new(move |study, context| {
        Ok(AnyModel(Box::new(learner.fit_in(study, context)?)))
    }))
}

pub fn meta_learners(base: impl Learner + Clone + 'static) -> Vec<(&'static str, AnyLearner)> {
    vec![
        ("S", any(SLearner::new(base.clone()))),
        ("T", any(TLearner::new(base.clone()))),
        ("X", any(XLearner::new(base.clone()))),
        ("R", any(RLearner::new(base.clone()))),
        ("DR", any(DrLearner::new(base))),
    ]
}

/// Each meta-learner over forests, the X-learner over each base learner, and the others.
pub fn effect_learners() -> Vec<(&'static str, AnyLearner)> {
    let mut all = meta_learners(forest());
    all.extend(base_learners().into_iter().map(|(name, base)| (name, any(XLearner::new(base)))));
    all.extend([
        ("X over forests", any(XLearner::forests(forest()))),
        ("causal forest", any(CausalForest::default().trees(100))),
        ("Bayesian causal forest", any(BayesianCausalForest::default().schedule(short()))),
        ("auto", any(Auto::default())),
    ]);
    all
}

/// Asserts that two sets of values differ by at most `tolerance`.
#[track_caller]
pub fn assert_close(name: &str, a: &Array2<f64>, b: &Array2<f64>, tolerance: f64) {
    let gap = (a - b).fold(0.0, |most, gap| gap.abs().max(most));
    assert!(gap <= tolerance, "{name}: off by {gap}");
}
