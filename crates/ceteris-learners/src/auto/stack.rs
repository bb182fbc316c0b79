//! The stack of candidates for one treatment's effect.

use ceteris_core::{Context, Covariates, Learner, Predictor, Result, Sample};
use ceteris_forest::{Boosting, BoostingModel, Forest, ForestModel};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::pair::Pair;
use super::simplex::stack;
use super::surface::{self, Surface, knob};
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

impl Stack {
    pub fn fit(pair: &Pair, propensities: &Array1<f64>, context: &Context) -> Result<Self> {
        let (sample, outcome) = (&pair.sample, Array1::from(pair.sample.target().to_vec()));
        let centered = pair.indicator() - propensities;
        let t0 = std::time::Instant::now();
        let tick = |s: &str| {
            if knob(38, 0.0) > 0.0 {
                eprintln!("{s} {:?}", t0.elapsed())
            }
        };

        let design_effect = if sample.clusters().are_singletons() && sample.weights().is_none() {
            1.0
        } else {
            let (_, pilot) =
                pair.cross_fit(&Lasso::default(), sample, &context.stage("pilot", 0))?;
            pair.design_effect(&(&outcome - pilot))
        };
        let data = surface::Data::new(pair, propensities, design_effect)?;
        let fits = pair
            .folds
            .map(&context.stage("surface", 0), |fold, context| data.fit(fold, context))?;
        let [control, effect] =
            [0, 1].map(|k| pair.scatter(fits.iter().map(|fit| fit.held_out()[k].clone())));
        let (control, effect) = (control?, effect?);
        let surface = data.into_surface(fits);
        tick("surface");

        // With the effect taken out, the baseline is both easier to learn and all that is left.
        let untreated = &outcome - &centered * &effect;
        let modelled = control + propensities * &effect;
        let leftover = sample.with_target(&untreated - &modelled)?;
        let boosting = Boosting::default().early_stopping(Some(10));
        let (_, boosted) = pair.cross_fit(&boosting, &leftover, &context.stage("baseline", 0))?;
        let (_, linear) = pair.cross_fit(
            &Lasso::default(),
            &sample.with_target(untreated.iter().copied())?,
            &context.stage("baseline", 1),
        )?;
        let baseline =
            pair.blend([&modelled + boosted, modelled, linear], &untreated, [0.3, 0.7, 0.0]);
        tick("baseline");

        // The R-loss is a weighted regression of these pseudo-outcomes on the covariates.
        let information = &pair.weights * &centered * &centered;
        let ratio = |(&residual, &w): (&f64, &f64)| if w.abs() > 1e-6 { residual / w } else { 0.0 };
        let pseudo: Array1<_> = (&outcome - baseline).iter().zip(&centered).map(ratio).collect();
        let r_sample = sample.with_target(pseudo.iter().copied())?.with_weights(&information)?;
        let mut entries = vec![(Vec::new(), Array1::zeros(pseudo.len())), (Vec::new(), effect)];
        let boosting = Boosting::default().leaves(6).learning_rate(0.07).sample_fraction(0.6);
        let trees = (1_000_000 / pseudo.len()).clamp(10, 60);
        entries.push(enter(pair, Lasso::default(), Member::Lasso, &r_sample, context)?);
        tick("lasso");
        entries.push(enter(pair, Splines::default(), Member::Splines, &r_sample, context)?);
        tick("splines");
        entries.push(enter(pair, boosting, Member::Boosting, &r_sample, context)?);
        tick("boosting");
        entries.push(enter(
            pair,
            Forest::default().trees(trees).min_leaf((pseudo.len() / 400).max(10)),
            Member::Forest,
            &r_sample,
            context,
        )?);
        tick("forest");

        // Each fold has its own level: a model's level is fitted on the other folds, so it would
        // be negatively correlated with the held-out noise.
        let mean = |values: &Array1<f64>| values.dot(&information) / information.sum();
        let within = |values: &Array1<f64>| {
            let mut sums = vec![[0.0, 1e-300]; pair.folds.count()];
            for ((&fold, value), weight) in pair.folds.ids().iter().zip(values).zip(&information) {
                let [sum, mass] = &mut sums[usize::from(fold)];
                (*sum, *mass) = (*sum + weight * value, *mass + weight);
            }
            let level = |&fold: &u16| sums[usize::from(fold)][0] / sums[usize::from(fold)][1];
            values - pair.folds.ids().iter().map(level).collect::<Array1<_>>()
        };
        let mut predictions = Array2::zeros((pseudo.len(), entries.len()));
        for (mut column, (_, held_out)) in predictions.columns_mut().into_iter().zip(&entries) {
            column.assign(&within(held_out));
        }
        let target = within(&pseudo);
        let prior = [knob(21, 0.1), knob(22, 0.7), 0.05, 0.05, 0.05, 0.05];
        let weights = stack(predictions.view(), target.view(), &information, &prior, design_effect);

        let mut residuals = pseudo.clone();
        entries
            .iter()
            .zip(&weights)
            .for_each(|((_, own), &weight)| residuals.scaled_add(-weight, own));
        let intercept = mean(&residuals);
        let influence = (residuals - intercept) * &information / information.sum();
        let total = |rows: &[u32]| rows.iter().map(|&row| influence[row as usize]).sum::<f64>();
        let intercept_variance = sample.clusters().iter().map(|rows| total(rows).powi(2)).sum();

        let loss = |k: usize| mean(&(&target - &predictions.index_axis(Axis(1), k)).pow2());
        let choice =
            |(k, &candidate)| Choice { candidate, weight: weights[k], gain: loss(0) - loss(k) };
        let choices = Candidate::ALL.iter().enumerate().map(choice).collect();
        let share = |((models, _), &weight): ((Vec<Member>, _), &f64)| {
            let share = weight / pair.folds.count() as f64;
            models.into_iter().filter(move |_| weight > 0.0).map(move |model| (share, model))
        };
        let members = entries.into_iter().zip(&weights).flat_map(share).collect();
        Ok(Self {
            choices,
            intercept,
            intercept_variance,
            surface,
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
        let errors = variance * knob(23, 1.0)
            + (&effects - mean).pow2() * knob(24, 1.0)
            + self.intercept_variance * knob(25, 0.5);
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
