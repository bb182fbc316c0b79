//! A small neural network.

mod layers;

use ceteris_core::{
    Context, Covariates, Error, Fold, Folds, Learner, Predictor, Result, Sample, check,
};
use ndarray::{Array1, Array2, Axis};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::function::logistic::{logistic, logit};

use crate::features::Features;
use crate::linear::weighted_rows;
use layers::{Adam, Perceptron};

/// The mean of four small neural networks, each stopped early on its own quarter of the clusters.
///
/// It suits smooth functions of many covariates at once. A target of zeros and ones gets
/// probabilities. New rows are held to the range of the covariates that were seen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NeuralNetwork {
    hidden: Vec<usize>,
}

impl Default for NeuralNetwork {
    fn default() -> Self {
        Self { hidden: vec![32, 16] }
    }
}

impl NeuralNetwork {
    /// Sets the units in each hidden layer (default 32 and 16): at most 8 layers of 1,024.
    pub fn hidden(self, units: impl IntoIterator<Item = usize>) -> Self {
        Self { hidden: units.into_iter().collect() }
    }
}

/// A regression in single precision, with a standardised or a binary target.
struct Training {
    x: Array2<f32>,
    target: Vec<f32>,
    weights: Vec<f32>,
    link: Link,
}

impl Training {
    /// Descends from `network` until the loss on the fold's held-out rows stops falling.
    fn run(&self, mut network: Perceptron, fold: &Fold, context: &Context) -> Result<Perceptron> {
        const ROUNDS: usize = 300;
        const STEPS: usize = 25;
        const PATIENCE: usize = 10;
        const JUDGES: usize = 8_000;
        let (mut rows, mut generator) = (fold.training.clone(), context.generator("order", 0));
        let batch = (rows.len() / 32).clamp(32, 512).min(rows.len());
        let step = fold.held_out.len().div_ceil(JUDGES);
        let judges: Vec<_> = fold.held_out.iter().copied().step_by(step).collect();
        let at_judges = self.x.select(Axis(0), &judges);
        let loss = |network: &Perceptron| -> f32 {
            let error = |(&row, output): (&usize, f32)| {
                self.weights[row] * (self.link.mean(output) - self.target[row]).powi(2)
            };
            judges.iter().zip(network.output(at_judges.view())).map(error).sum()
        };
        // The running average of the steps is far less noisy than the last one.
        let (mut adam, mut average) = (Adam::new(&network), network.clone());
        let (mut best, mut least, mut waited) = (network.clone(), loss(&network), 0);
        let task = context.task("training", ROUNDS);
        for _ in 0..ROUNDS {
            for _ in 0..STEPS {
                let (drawn, _) = rows.partial_shuffle(&mut generator, batch);
                let slope = |at: usize, output: f32| {
                    self.weights[drawn[at]] * (self.link.mean(output) - self.target[drawn[at]])
                };
                adam.step(&mut network, self.x.select(Axis(0), drawn).view(), slope);
                average.approach(&network, 0.04);
            }
            task.advance(1)?;
            let now = loss(&average);
            waited = if now < 0.9995 * least { 0 } else { waited + 1 };
            if now < least {
                (best, least) = (average.clone(), now);
            }
            if waited == PATIENCE {
                break;
            }
        }
        Ok(best)
    }
}

impl Learner for NeuralNetwork {
    type Model = NetworkModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<NetworkModel> {
        check::within("hidden layers", self.hidden.len(), 0..=8)?;
        self.hidden.iter().try_for_each(|&units| check::within("hidden", units, 1..=1024))?;
        let sample = weighted_rows(sample)?;
        let (x, mean) = (sample.covariates(), sample.mean());
        let weights = || (0..x.rows()).map(|row| sample.weight(row));
        let squares = sample.target().iter().zip(weights()).map(|(y, w)| w * (y - mean).powi(2));
        let spread = (squares.sum::<f64>() / x.rows() as f64).sqrt();
        let features = Features::learn(x)?;
        if spread == 0.0 || features.list.is_empty() || sample.clusters().count() < 2 {
            let (link, members) = (Link::Identity, Vec::new());
            return Ok(NetworkModel { features, link, origin: mean, unit: 0.0, members });
        }
        let (link, origin, unit, level) = match sample.is_binary() {
            true => (Link::Logit, 0.0, 1.0, logit(mean.clamp(1e-9, 1.0 - 1e-9)) as f32),
            false => (Link::Identity, mean, spread, 0.0),
        };
        let training = Training {
            x: features.columns(x, 0..x.rows())?.matrix(x.rows()),
            target: sample.target().iter().map(|y| ((y - origin) / unit) as f32).collect(),
            weights: weights().map(|weight| weight as f32).collect(),
            link,
        };
        let members =
            Folds::of_sample(&sample, 4, context.seed())?.map(context, |fold, context| {
                let mut generator = context.generator("start", 0);
                let start =
                    Perceptron::new(features.list.len(), &self.hidden, level, &mut generator);
                training.run(start, fold, context)
            })?;
        Ok(NetworkModel { features, link, origin, unit, members })
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Link {
    Identity,
    Logit,
}

impl Link {
    fn mean(self, output: f32) -> f32 {
        match self {
            Self::Identity => output,
            Self::Logit => logistic(output.into()) as f32,
        }
    }
}

/// A fitted [`NeuralNetwork`]. It holds no training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct NetworkModel {
    features: Features,
    link: Link,
    origin: f64,
    unit: f64,
    members: Vec<Perceptron>,
}

ceteris_core::validated!(NetworkModel, |model| {
    model.members.iter().all(|member| member.takes(model.features.list.len()))
});

impl Predictor for NetworkModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        const BLOCK: usize = 1024;
        let mut means = vec![self.origin; x.rows()];
        means.par_chunks_mut(BLOCK).enumerate().try_for_each(|(block, means)| {
            let rows = block * BLOCK..block * BLOCK + means.len();
            let inputs = self.features.columns(x, rows)?.matrix(means.len());
            let share = self.unit / self.members.len() as f64;
            for member in &self.members {
                for (mean, output) in means.iter_mut().zip(member.output(inputs.view())) {
                    *mean += share * f64::from(self.link.mean(output));
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(means.into())
    }
}
