//! A Bayesian model of both arms' outcomes as a sparse sum of simple terms, in the manner of
//! Bayesian adaptive splines (Denison, Mallick and Smith 1998).
//!
//! A term is a product of up to three lines, hinges, steps, ramps or bumps, each along one covariate
//! or a weighted sum of several. It moves the baseline, the effect or one arm alone, so the data
//! choose among the structures that the S-, T- and R-learners each assume.

mod chain;
mod proposal;
mod regression;
mod slab;
mod term;

use ceteris_core::{Context, Covariates, Fold, Result};
use ndarray::Array1;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::function::logistic::logit;

use super::pair::Pair;
use crate::features::{Columns, Feature, Features};
use chain::Chain;
use regression::add_scaled;
use term::{Factor, Role, product};

/// The rows times the sweeps that one fold's chains may spend.
const BUDGET: usize = 3_600_000;

/// A chain finds the large terms on this many rows, and then moves to four times as many in turn.
const FIRST_ROWS: usize = 8000;

/// Two arms' rows, ready for chains.
pub struct Data {
    coding: Features,
    /// The covariates' features, and then the propensity if it varies.
    features: Vec<Feature>,
    covariates: usize,
    columns: Columns,
    treated: Vec<bool>,
    outcome: Vec<f32>,
    weights: Vec<f32>,
    design_effect: f64,
}

impl Data {
    /// The likelihood takes rows as independent, so their noise is inflated by `design_effect`.
    pub fn new(pair: &Pair, propensities: &Array1<f64>, design_effect: f64) -> Result<Self> {
        let (sample, x) = (&pair.sample, pair.sample.covariates());
        let coding = Features::learn(x)?;
        let (mut features, mut columns) = (coding.list.clone(), coding.columns(x, 0..x.rows())?);
        let covariates = features.len();
        // As a covariate of the baseline, it stops confounding from passing for an effect.
        let logits: Vec<_> =
            propensities.iter().map(|e| logit(e.clamp(1e-3, 1.0 - 1e-3))).collect();
        if let Some(feature) = Feature::of(0, &logits) {
            columns.0.push(logits.iter().map(|&value| feature.apply(value)).collect());
            features.push(feature);
        }
        let outcome = sample.target().iter().map(|&y| y as f32).collect();
        let weights = (0..x.rows()).map(|row| sample.weight(row) as f32).collect();
        let treated = pair.treated.clone();
        Ok(Self { coding, features, covariates, columns, treated, outcome, weights, design_effect })
    }

    /// Runs a chain on a fold's training rows, and predicts its held-out rows.
    pub fn fit(&self, fold: &Fold, context: &Context) -> Result<Fit> {
        let mut rows = fold.training.clone();
        rows.shuffle(&mut context.generator("order", 0));
        // A rare arm comes first, so that the early stages see as much of it as of the other.
        let mut seen = [0, 0];
        let mut turns: Vec<_> = rows
            .into_iter()
            .map(|row| {
                let count = &mut seen[usize::from(self.treated[row])];
                *count += 1;
                (*count, row)
            })
            .collect();
        turns.sort_by_key(|&(turn, _)| turn);
        let rows: Vec<_> = turns.into_iter().map(|(_, row)| row).collect();

        let mut sizes = vec![rows.len()];
        while sizes[0] > 2 * FIRST_ROWS {
            sizes.insert(0, (sizes[0] / 4).max(FIRST_ROWS));
        }
        let budget = BUDGET / sizes.len();
        let sweeps = |size: usize| (budget / size.max(1)).clamp(6, 1000);
        let task = context.task("sweeps", sizes.iter().map(|&size| sweeps(size)).sum());
        let held_out = self.columns.rows(&fold.held_out);
        let mut fit = Fit::new(fold.held_out.len());
        let mut earlier = None;
        for (stage, &size) in sizes.iter().enumerate() {
            let mut rows = rows[..size].to_vec();
            rows.sort_unstable();
            let mut chain = Chain::new(self, &rows, earlier, context.generator("chain", stage))?;
            let count = sweeps(size);
            let spacing = (count / 50).max(1);
            for left in (0..count).rev() {
                chain.sweep()?;
                if left % spacing == 0 {
                    chain.clip()?;
                    if stage + 1 == sizes.len() && 5 * left < 3 * count {
                        fit.record(&mut chain, &held_out)?;
                    }
                }
                task.advance(1)?;
            }
            earlier = Some(chain);
        }
        Ok(fit)
    }

    /// Pools the folds' draws.
    pub fn into_surface(self, fits: Vec<Fit>) -> Surface {
        Surface { coding: self.coding, draws: fits.into_iter().flat_map(|fit| fit.draws).collect() }
    }
}

/// A term of the effect, with its coefficient's conditional mean and one draw of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part {
    factors: Vec<Factor>,
    mean: f32,
    drawn: f32,
}

/// One chain's draws, and their sums at the held-out rows.
pub struct Fit {
    draws: Vec<Vec<Part>>,
    control: Vec<f32>,
    effect: Vec<f32>,
}

impl Fit {
    fn new(rows: usize) -> Self {
        Self { draws: Vec::new(), control: vec![0.0; rows], effect: vec![0.0; rows] }
    }

    fn record(&mut self, chain: &mut Chain<'_>, held_out: &Columns) -> Result<()> {
        let [means, drawn] = chain.coefficients()?;
        let (mut parts, mut values) = (Vec::new(), Vec::new());
        for ((term, mean), drawn) in chain.terms.iter().zip(means).zip(drawn) {
            let [mean, drawn] = [mean as f32, drawn as f32];
            product(&term.factors, held_out, 0..self.effect.len(), &mut values);
            add_scaled(&mut self.control, mean * term.role.in_arm(false), &values);
            if term.role != Role::Baseline {
                let [mean, drawn] = [mean, drawn].map(|value| value * term.role.in_effect());
                add_scaled(&mut self.effect, mean, &values);
                parts.push(Part { factors: term.factors.clone(), mean, drawn });
            }
        }
        self.draws.push(parts);
        Ok(())
    }

    /// The posterior means of the control outcome and of the effect, at the held-out rows.
    pub fn held_out(&self) -> [Array1<f64>; 2] {
        let mean = |&sum: &f32| f64::from(sum) / self.draws.len() as f64;
        [&self.control, &self.effect].map(|sums| sums.iter().map(mean).collect())
    }
}

/// Posterior draws of the effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Surface {
    coding: Features,
    draws: Vec<Vec<Part>>,
}

ceteris_core::validated!(Surface, |surface| {
    let factors = surface.draws.iter().flatten().flat_map(|part| &part.factors);
    factors.flat_map(|f| &f.direction).all(|&(feature, _)| feature < surface.coding.list.len())
});

impl Surface {
    /// The effect's posterior mean and variance at each row.
    pub fn predict(&self, x: &Covariates) -> Result<Vec<[f64; 2]>> {
        const BLOCK: usize = 1024;
        let mut output = vec![[0.0; 2]; x.rows()];
        output.par_chunks_mut(BLOCK).enumerate().try_for_each(|(block, output)| {
            let rows = output.len();
            let columns = self.coding.columns(x, block * BLOCK..block * BLOCK + rows)?;
            let (mut values, mut sums) = (Vec::new(), vec![[0.0; 3]; rows]);
            for parts in &self.draws {
                let (mut mean, mut drawn) = (vec![0.0; rows], vec![0.0; rows]);
                for part in parts {
                    product(&part.factors, &columns, 0..rows, &mut values);
                    add_scaled(&mut mean, part.mean, &values);
                    add_scaled(&mut drawn, part.drawn, &values);
                }
                for ((sums, mean), drawn) in sums.iter_mut().zip(mean).zip(drawn) {
                    let drawn = f64::from(drawn);
                    *sums = [sums[0] + f64::from(mean), sums[1] + drawn, sums[2] + drawn * drawn];
                }
            }
            for (output, sums) in output.iter_mut().zip(sums) {
                let [mean, first, second] = sums.map(|sum| sum / self.draws.len() as f64);
                *output = [mean, (second - 2.0 * mean * first + mean * mean).max(0.0)];
            }
            Ok::<_, ceteris_core::Error>(())
        })?;
        Ok(output)
    }
}
