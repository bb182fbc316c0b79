//! Class probabilities from any base learner.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::{Context, Covariates, Learner, Predictor, Result, Sample, Study, check};

/// The probability of each of several classes: one regression of each class's indicator, scaled
/// to add up to 1. Two classes need only one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassModel<M> {
    models: Vec<M>,
}

impl<M: Predictor> ClassModel<M> {
    /// Fits the probabilities of `classes`, which numbers each row's class from 0. The sample
    /// gives the covariates, weights and clusters; its target is not used.
    pub fn fit<L: Learner<Model = M>>(
        learner: &L,
        sample: &Sample,
        classes: &[u8],
        context: &Context,
    ) -> Result<Self> {
        let fit = |sample: &Sample, context: &Context| learner.fit(sample, context);
        Ok(Self { models: each_indicator(sample, classes, context, fit)? })
    }

    /// Each row's class probabilities from fits that did not see its cluster.
    pub fn held_out<L: Learner<Model = M>>(
        learner: &L,
        sample: &Sample,
        classes: &[u8],
        context: &Context,
    ) -> Result<Array2<f64>> {
        let predict = |sample: &Sample, context: &Context| learner.held_out(sample, context);
        Ok(normalize(sample.rows(), &each_indicator(sample, classes, context, predict)?))
    }

    /// The probability of each class, a row for each row of `x`.
    pub fn predict(&self, x: &Covariates) -> Result<Array2<f64>> {
        let columns = self.models.iter().map(|model| model.predict_checked(x));
        Ok(normalize(x.rows(), &columns.collect::<Result<Vec<_>>>()?))
    }

    /// The regression behind each class or, with two classes, behind the second.
    pub fn models(&self) -> &[M] {
        &self.models
    }
}

fn each_indicator<T>(
    sample: &Sample,
    classes: &[u8],
    context: &Context,
    fit: impl Fn(&Sample, &Context) -> Result<T>,
) -> Result<Vec<T>> {
    check::length("classes", classes.len(), sample.rows())?;
    let last = classes.iter().copied().max().unwrap_or(0).max(1);
    let one = |class: u8| {
        let indicator = sample.with_target(classes.iter().map(|&own| f64::from(own == class)))?;
        fit(&indicator, &context.stage("class", class.into()))
    };
    (u8::from(last == 1)..=last).map(one).collect()
}

fn normalize(rows: usize, columns: &[Array1<f64>]) -> Array2<f64> {
    // A linear learner can stray outside the unit interval.
    let at = |row: usize, column: usize| columns[column][row].clamp(0.0, 1.0);
    if columns.len() == 1 {
        return Array2::from_shape_fn((rows, 2), |(i, c)| [1.0 - at(i, 0), at(i, 0)][c]);
    }
    let raw = Array2::from_shape_fn((rows, columns.len()), |(i, c)| at(i, c).max(1e-12));
    &raw / &raw.sum_axis(Axis(1)).insert_axis(Axis(1))
}

impl Study {
    /// Each row's probability of each arm: the known ones if the study was randomised, and
    /// otherwise `learner`'s estimates from rows outside the row's cluster.
    pub fn propensities(&self, learner: &impl Learner, context: &Context) -> Result<Array2<f64>> {
        match self.probabilities() {
            Some(known) => Ok(known.to_owned()),
            None => {
                ClassModel::held_out(learner, &self.outcome_sample()?, self.assignment(), context)
            }
        }
    }
}
