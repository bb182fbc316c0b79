//! The R-loss, as a weighted regression of pseudo-outcomes on the covariates.

use ceteris_core::{Context, Result, Sample};
use ceteris_forest::Boosting;
use ndarray::{Array1, aview1};

use super::pair::Pair;
use crate::Lasso;

pub struct RLoss<'a> {
    pair: &'a Pair,
    pub pseudo: Array1<f64>,
    /// Each row's weight in the loss.
    pub information: Array1<f64>,
    pub sample: Sample,
}

impl<'a> RLoss<'a> {
    /// Improves on held-out guesses of the control outcome and the effect, to centre the outcome.
    pub fn new(
        pair: &'a Pair,
        propensities: &Array1<f64>,
        control: &Array1<f64>,
        effect: &Array1<f64>,
        context: &Context,
    ) -> Result<Self> {
        let (outcome, centered) = (aview1(pair.sample.target()), pair.indicator() - propensities);
        // With the effect taken out, the baseline is both easier to learn and all that is left.
        let untreated = &outcome - &centered * effect;
        let modelled = control + propensities * effect;
        let leftover = pair.sample.with_target(&untreated - &modelled)?;
        let boosting = Boosting::default().early_stopping(Some(10));
        let (_, boosted) = pair.cross_fit(&boosting, &leftover, &context.stage("baseline", 0))?;
        let whole = pair.sample.with_target(untreated.iter().copied())?;
        let (_, linear) =
            pair.cross_fit(&Lasso::default(), &whole, &context.stage("baseline", 1))?;
        let guesses = [&modelled + boosted, modelled, linear];
        let baseline = pair.blend(guesses, &untreated, [0.3, 0.7, 0.0]);

        let information = &pair.weights * &centered * &centered;
        let ratio = |(&residual, &w): (&f64, &f64)| if w.abs() > 1e-6 { residual / w } else { 0.0 };
        let pseudo: Array1<_> = (&outcome - baseline).iter().zip(&centered).map(ratio).collect();
        let sample = pair.sample.with_target(pseudo.iter().copied())?.with_weights(&information)?;
        Ok(Self { pair, pseudo, information, sample })
    }

    pub fn mean(&self, values: &Array1<f64>) -> f64 {
        values.dot(&self.information) / self.information.sum()
    }

    /// Takes each fold's mean out. A model's level is fitted on the other folds, so it would be
    /// negatively correlated with the held-out noise.
    pub fn within_folds(&self, values: &Array1<f64>) -> Array1<f64> {
        let folds = &self.pair.folds;
        let mut sums = vec![[0.0, 1e-300]; folds.count()];
        for ((&fold, value), weight) in folds.ids().iter().zip(values).zip(&self.information) {
            let [sum, mass] = &mut sums[usize::from(fold)];
            (*sum, *mass) = (*sum + weight * value, *mass + weight);
        }
        let level = |&fold: &u16| sums[usize::from(fold)][0] / sums[usize::from(fold)][1];
        values - folds.ids().iter().map(level).collect::<Array1<_>>()
    }
}
