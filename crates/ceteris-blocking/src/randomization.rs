//! Fisher's test, by drawing the assignment again.

use std::fmt;
use std::hint::select_unpredictable;

use ceteris_core::{Arms, Context, Generator, Result, Study, TextTable, check, format_p_value};
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::design::{Design, Unit, cells};

/// Draws are made this many to a random stream.
const BATCH: usize = 64;

/// Tests that a treatment has the same stated effect, by default none, on every unit.
///
/// Each draw shuffles that treatment and the control within blocks, keeping clusters whole, and the
/// statistic is the blocked difference in means. The two-sided p-value counts the observed
/// assignment among the draws, so it is valid for any number of units and of draws.
#[derive(Clone, Debug)]
#[must_use]
pub struct RandomizationTest {
    draws: usize,
    effect: f64,
    context: Context,
}

impl Default for RandomizationTest {
    fn default() -> Self {
        Self { draws: 9_999, effect: 0.0, context: Context::default() }
    }
}

impl RandomizationTest {
    ceteris_core::context_setters!();

    /// Sets the number of draws (default 9,999).
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Sets the effect under the null hypothesis (default 0).
    pub fn effect(self, effect: f64) -> Self {
        Self { effect, ..self }
    }

    /// Tests each treatment against the control.
    ///
    /// # Errors
    /// If the study is not randomised, or a block lacks an arm or mixes probabilities.
    pub fn run(&self, study: &Study) -> Result<PValues> {
        check::within("draws", self.draws, 1..=1_000_000_000)?;
        check::finite("effect", &[self.effect])?;
        let design = Design::of(study)?;
        let task = self.context.task("draws", self.draws * (design.arms - 1));
        let p_value = |arm: usize| {
            let comparison = Comparison::new(&design, arm, self.effect);
            let stage = self.context.stage("randomization test", arm);
            let batch = |batch: usize| {
                let draws = BATCH.min(self.draws - batch * BATCH);
                let extreme = comparison.count_extreme(draws, &mut stage.generator("draws", batch));
                task.advance(draws).map(|()| extreme)
            };
            let extreme: usize =
                (0..self.draws.div_ceil(BATCH)).into_par_iter().map(batch).sum::<Result<_>>()?;
            Ok((extreme + 1) as f64 / (self.draws + 1) as f64)
        };
        let values = (1..design.arms).map(p_value).collect::<Result<_>>()?;
        Ok(PValues { arms: study.arms().clone(), values })
    }
}

/// One treatment and the control. The statistic is the sum of the treated units' scores.
struct Comparison {
    scores: Vec<f64>,
    /// The number of units in each block, and how many of them are treated.
    blocks: Vec<(usize, usize)>,
    /// The observed statistic's magnitude, less what rounding could take from an equal one.
    threshold: f64,
}

impl Comparison {
    fn new(design: &Design, arm: usize, effect: f64) -> Self {
        let compared = |unit: &&Unit| unit.arm == 0 || unit.arm == arm;
        let untreated =
            |unit: &Unit| unit.total - if unit.arm == arm { effect * unit.mass } else { 0.0 };
        let (mut scores, mut blocks, mut observed) = (Vec::new(), Vec::new(), 0.0);
        for block in design.blocks() {
            let units = || block.iter().filter(compared);
            let (count, treated) =
                (units().count(), cells(block).nth(arm).map_or(0, <[Unit]>::len));
            let mass: f64 = units().map(|unit| unit.mass).sum();
            let mean = if mass > 0.0 { units().map(untreated).sum::<f64>() / mass } else { 0.0 };
            // With scores that sum to 0, this factor turns the treated sum into a difference in means.
            let factor =
                block.len() as f64 * count as f64 / (treated as f64 * (count - treated) as f64);
            scores.extend(units().map(|unit| factor * (untreated(unit) - mean * unit.mass)));
            observed += scores[scores.len() - treated..].iter().sum::<f64>();
            blocks.push((count, treated));
        }
        let rounding = 1e-12 * scores.iter().map(|score| score.abs()).sum::<f64>();
        Self { scores, blocks, threshold: f64::abs(observed) - rounding }
    }

    fn count_extreme(&self, draws: usize, generator: &mut Generator) -> usize {
        let mut scores = self.scores.clone();
        let mut draw = || {
            let (mut start, mut statistic) = (0, 0.0);
            for &(count, treated) in &self.blocks {
                statistic += sum_of_sample(&mut scores[start..start + count], treated, generator);
                start += count;
            }
            statistic.abs()
        };
        (0..draws).filter(|_| draw() >= self.threshold).count()
    }
}

/// The sum of `size` of the scores, drawn without replacement. It may reorder them.
fn sum_of_sample(scores: &mut [f64], size: usize, generator: &mut Generator) -> f64 {
    /// In a larger block a shuffle waits on memory, and one pass in order is faster unless the
    /// sample is sparse.
    const CACHED: usize = 1 << 16;
    if scores.len() <= CACHED || 8 * size < scores.len() {
        return scores.partial_shuffle(generator, size).0.iter().sum();
    }
    let (mut sum, mut wanted) = (0.0, size as u64);
    for (&score, left) in scores.iter().zip((1..scores.len() + 1).rev()) {
        let lot = ((u128::from(generator.next_u64()) * left as u128) >> 64) as u64;
        let taken = lot < wanted;
        // As bits, since choosing between floats compiles to a branch that is often mispredicted.
        sum += f64::from_bits(select_unpredictable(taken, score.to_bits(), 0));
        wanted -= u64::from(taken);
    }
    sum
}

/// The p-value of each treatment. Prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PValues {
    arms: Arms,
    values: Vec<f64>,
}

impl PValues {
    /// The p-values, in the order of the study's treatments.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The p-value of the treatment with this label.
    pub fn get(&self, treatment: &str) -> Result<f64> {
        check::length("p-values", self.values.len(), self.arms.treatments().len())?;
        Ok(self.values[self.arms.treatment(treatment)?])
    }
}

impl fmt::Display for PValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["randomisation test", "p-value"]);
        for (label, &p) in self.arms.treatments().iter().zip(&self.values) {
            table.row([label.clone(), format_p_value(p)]);
        }
        write!(f, "{table}")
    }
}
