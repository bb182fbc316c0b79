//! The stack of candidates for one treatment's effect.

use ceteris_core::{Context, Covariates, Learner, Predictor, Result, Sample};
use ceteris_forest::{Boosting, BoostingModel, Forest, ForestModel};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::loss::RLoss;
use super::pair::Pair;
use super::simplex::stack;
use super::surface::{self, Surface};
use super::{Candidate, Choice};
use crate::{Lasso, LinearModel, SplineModel, Splines};

/// One fold's model of an R-learner candidate.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Member {
    Lasso(LinearModel),
    Splines(SplineModel),
    Boosting(BoostingModel),
    Forest(ForestModel),
}

impl Member {
    fn predictor(&self) -> &dyn Predictor {
        match self {
            Self::Lasso(model) => model,
            Self::Splines(model) => model,
            Self::Boosting(model) => model,
            Self::Forest(model) => model,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stack {
    pub choices: Vec<Choice>,
    intercept: f64,
    intercept_variance: f64,
    surface: Surface,
    surface_weight: f64,
    /// The folds' models of the other candidates that have weight, each with its share of it.
    members: Vec<(f64, Member)>,
}

/// The weights that [`Candidate::ALL`] keep unless the data overrule them.
const PRIOR: [f64; 6] = [0.1, 0.7, 0.05, 0.05, 0.05, 0.05];

impl Stack {
    pub fn fit(pair: &Pair, propensities: &Array1<f64>, context: &Context) -> Result<Self> {
        let design_effect = pair.design_effect(&context.stage("pilot", 0))?;
        let data = surface::Data::new(pair, propensities, design_effect)?;
        let stage = context.stage("surface", 0);
        let fits = pair.folds.map(&stage, |fold, context| data.fit(fold, context))?;
        let held_out = |k: usize| pair.scatter(fits.iter().map(|fit| fit.held_out()[k].clone()));
        let (control, effect) = (held_out(0)?, held_out(1)?);
        let loss = RLoss::new(pair, propensities, &control, &effect, context)?;

        let rows = effect.len();
        let boosting = Boosting::default().leaves(6).learning_rate(0.07).sample_fraction(0.6);
        let forest = Forest::default().trees((1_000_000 / rows).clamp(10, 60));
        let entries = [
            (Vec::new(), Array1::zeros(rows)),
            (Vec::new(), effect),
            enter(pair, Lasso::default(), Member::Lasso, &loss.sample, context)?,
            enter(pair, Splines::default(), Member::Splines, &loss.sample, context)?,
            enter(pair, boosting, Member::Boosting, &loss.sample, context)?,
            enter(
                pair,
                forest.min_leaf((rows / 400).max(10)),
                Member::Forest,
                &loss.sample,
                context,
            )?,
        ];
        let target = loss.within_folds(&loss.pseudo);
        let mut predictions = Array2::zeros((rows, entries.len()));
        for (mut column, (_, held_out)) in predictions.columns_mut().into_iter().zip(&entries) {
            column.assign(&loss.within_folds(held_out));
        }
        let weights =
            stack(predictions.view(), target.view(), &loss.information, &PRIOR, design_effect);

        let error = |k: usize| loss.mean(&(&target - &predictions.column(k)).pow2());
        let choice =
            |(k, &candidate)| Choice { candidate, weight: weights[k], gain: error(0) - error(k) };
        let choices = Candidate::ALL.iter().enumerate().map(choice).collect();

        let (mut residuals, mut members) = (loss.pseudo.clone(), Vec::new());
        for ((models, held_out), &weight) in entries.into_iter().zip(&weights) {
            residuals.scaled_add(-weight, &held_out);
            let share = weight / pair.folds.count() as f64;
            members.extend(models.into_iter().filter(|_| weight > 0.0).map(|model| (share, model)));
        }
        let intercept = loss.mean(&residuals);
        let influence = (residuals - intercept) * &loss.information / loss.information.sum();
        Ok(Self {
            choices,
            intercept,
            intercept_variance: pair.clustered_squares(&influence),
            surface: data.into_surface(fits),
            surface_weight: weights[1],
            members,
        })
    }

    /// The effect at each row, and its mean squared error.
    pub fn predict(&self, x: &Covariates) -> Result<[Array1<f64>; 2]> {
        let posterior = self.surface.predict(x)?;
        let [mean, variance] =
            [0, 1].map(|k| posterior.iter().map(|row| row[k]).collect::<Array1<_>>());
        let mut effects = &mean * self.surface_weight + self.intercept;
        for (share, member) in &self.members {
            effects.scaled_add(*share, &member.predictor().predict_checked(x)?);
        }
        // What the other candidates add stands for the surface's bias. The posterior already holds
        // much of the level's error, so that counts by half.
        let errors = variance + (&effects - mean).pow2() + self.intercept_variance / 2.0;
        Ok([effects, errors])
    }
}

fn enter<L: Learner>(
    pair: &Pair,
    learner: L,
    wrap: fn(L::Model) -> Member,
    sample: &Sample,
    context: &Context,
) -> Result<(Vec<Member>, Array1<f64>)> {
    let (models, held_out) = pair.cross_fit(&learner, sample, &context.stage("candidate", 0))?;
    Ok((models.into_iter().map(wrap).collect(), held_out))
}
