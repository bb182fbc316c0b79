//! The traits of a base learner and its fitted model.

use ndarray::{Array1, Axis};

use crate::{Context, Covariates, Folds, Result, Sample, check};

/// A way to regress a target on covariates. Meta-learners are built from these.
///
/// ```
/// use ceteris_core::{Context, Covariates, Learner, Predictor, Result, Sample};
/// use ndarray::Array1;
///
/// struct Mean;
/// struct Constant(f64);
///
/// impl Learner for Mean {
///     type Model = Constant;
///     fn fit(&self, sample: &Sample, _: &Context) -> Result<Constant> {
///         Ok(Constant(sample.mean()))
///     }
/// }
///
/// impl Predictor for Constant {
///     fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
///         Ok(Array1::from_elem(x.rows(), self.0))
///     }
/// }
/// ```
pub trait Learner: Send + Sync {
    /// What fitting returns.
    type Model: Predictor;

    /// Estimates the target's conditional mean, which for a target of zeros and ones is a
    /// probability. It must honour the sample's weights, keep its clusters whole in any
    /// resampling, and draw randomness only from `context`.
    fn fit(&self, sample: &Sample, context: &Context) -> Result<Self::Model>;

    /// Predicts each row of the sample from a fit that did not see its cluster.
    ///
    /// This cross-fits, unless the learner has a cheaper way such as out-of-bag prediction.
    fn held_out(&self, sample: &Sample, context: &Context) -> Result<Array1<f64>> {
        let folds = Folds::of_sample(sample, Folds::DEFAULT, context.seed())?;
        let predictions = folds.cross_fit(context, |fold, context| {
            let model = self.fit(&sample.subset(&fold.training)?, context)?;
            let held_out = sample.covariates().subset(&fold.held_out)?;
            Ok(model.predict_checked(&held_out)?.insert_axis(Axis(1)))
        })?;
        Ok(predictions.remove_axis(Axis(1)))
    }
}

impl<L: Learner> Learner for &L {
    type Model = L::Model;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<Self::Model> {
        (**self).fit(sample, context)
    }

    fn held_out(&self, sample: &Sample, context: &Context) -> Result<Array1<f64>> {
        (**self).held_out(sample, context)
    }
}

/// A fitted regression.
pub trait Predictor: Send + Sync {
    /// Predicts each row. Meta-learners pass the columns that the model was fitted on, in order.
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>>;

    /// Predicts, and refuses a result of the wrong length or with a value that is not finite.
    fn predict_checked(&self, x: &Covariates) -> Result<Array1<f64>> {
        let predictions = self.predict(x)?.to_vec();
        check::length("base learner's predictions", predictions.len(), x.rows())?;
        check::finite("base learner's predictions", &predictions)?;
        Ok(predictions.into())
    }
}
