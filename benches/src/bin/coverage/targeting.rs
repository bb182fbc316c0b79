//! The heterogeneity test, targeting curves and the value of policies.

use std::f64::consts::PI;

use ceteris::inference::Validation;
use ceteris::prelude::*;
use ceteris::sim::{MonteCarlo, Simulator};
use ceteris::{Effects, Result};
use ndarray::Array2;

use crate::effects::{base, clustered, confounded, learner};
use crate::{covers, happened, measure};

pub fn heterogeneity(run: &MonteCarlo) -> Result<()> {
    let report = |name: &str, draw: &(dyn Fn(&Context) -> Result<Study> + Sync)| {
        let tests = ["sequential test rejects", "cross-fitted test rejects", "50/50 split rejects"];
        measure(run, name, tests, |context| {
            let (study, effects) = (draw(context)?, TLearner::new(Forest::default().trees(20)));
            let scores = Scores::cross_fit(&study, &learner())?;
            // With two folds, the first teaches and the second tests.
            let halves = CrossFit::new(learner()).folds(2).fit(&study)?;
            let rejects =
                |v: Validation<'_>| v.heterogeneity().map(|t| happened(t.p_value() < 0.05));
            Ok([
                rejects(scores.validate(&effects)?)?,
                rejects(scores.validate_held_out(&effects.cross_fit(&study)?)?)?,
                rejects(halves.validate(&effects)?)?,
            ])
        })
    };
    let (constant, varying) = (base().effect(|_| 1.0), base().effect(|x| 1.0 + 0.4 * x[2]));
    report("constant effect, 500 rows", &|c| Ok(constant.sample(500, c.seed())?.study))?;
    report("constant effect, 50 clusters", &|c| clustered(&constant, 50, 10, c))?;
    let observed = confounded(constant.clone());
    report("constant effect, confounded", &|c| Ok(observed.sample(500, c.seed())?.study))?;
    report("varying effect, 500 rows", &|c| Ok(varying.sample(500, c.seed())?.study))
}

pub fn values(run: &MonteCarlo) -> Result<()> {
    let quantities = ["Qini at 50%", "area under Qini", "value of a fixed rule"];
    measure(run, "effect x2, ranked by x2, 500 rows", quantities, |context| {
        let study = base().effect(|x| x[2]).sample(500, context.seed())?.study;
        let (scores, x2) = (Scores::cross_fit(&study, &learner())?, study.covariates().values(2));
        let ranking = Array2::from_shape_fn((study.rows(), 1), |(row, _)| x2[row]);
        let validation = scores.validate_external(&Effects::new(study.arms().clone(), ranking)?)?;
        let (qini, value) = (validation.qini()?, validation.policy_value(&Targeting::new())?);
        let half = (2.0 * PI).sqrt().recip();
        Ok([
            covers(qini.only()?.points().get("top 50%")?.interval(), half),
            covers(qini.only()?.area().interval(), 0.5 / PI.sqrt()),
            covers(value.get("treating none")?.interval(), half),
        ])
    })?;

    // Whatever is learned here is worth nothing, and an analysis that leaks would say otherwise.
    let quantities = ["top less bottom half", "value of a learned tree"];
    measure(run, "no effect, 500 rows", quantities, |context| {
        let study = base().sample(500, context.seed())?.study;
        let scores = Scores::cross_fit(&study, &learner())?;
        let halves =
            scores.validate(&TLearner::new(Forest::default().trees(20)))?.by_quantile(2)?;
        let value = PolicySearch::new().depth(1).held_out_value(&scores)?;
        Ok([
            covers(halves.only()?.effects().contrast("Q2", "Q1")?.interval(), 0.0),
            covers(value.get("treating none")?.interval(), 0.0),
        ])
    })
}
