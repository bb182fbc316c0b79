//! Conditional quantiles.

use ceteris_core::{Context, Error, Result, Rows, Sample, check, validated};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::engine::rule::Tail;
use crate::regression::Plot;
use crate::{Forest, Neighborhoods};

impl Forest {
    /// Fits a quantile forest (Meinshausen 2006). Its splits see only the target's ranks, and
    /// respond to a change of spread as well as of location.
    ///
    /// ```
    /// use ceteris_core::{Context, Sample};
    /// use ceteris_forest::Forest;
    /// use ndarray::{Array2, array};
    ///
    /// let x = Array2::from_shape_fn((1000, 1), |(row, _)| (row / 500) as f64);
    /// let y = (0..1000).map(|row| f64::from(row % 3 + 10 * (row / 500)));
    /// let model = Forest::default().fit_quantiles(&Sample::new(&x, y)?, &Context::new(7))?;
    /// assert_eq!(model.predict(array![[1.0]], &[0.1, 0.5, 0.9])?, array![[10.0, 11.0, 12.0]]);
    /// # Ok::<(), ceteris_core::Error>(())
    /// ```
    pub fn fit_quantiles(&self, sample: &Sample, context: &Context) -> Result<QuantileForestModel> {
        self.require_unconstrained("quantiles")?;
        let mut sorted = sample.target().to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let rank = |&y: &f64| {
            (sorted.partition_point(|&own| own < y) + sorted.partition_point(|&own| own <= y))
                as f64
        };
        let ranks = sample.with_target(sample.target().iter().map(rank))?;
        let plot = Plot::new(self, &ranks)?;
        let neighborhoods = Neighborhoods::grow::<Tail>(&plot.nursery(context), plot.trees)?;
        Ok(QuantileForestModel { neighborhoods, target: sample.target().to_vec() })
    }
}

/// A fitted quantile forest. It holds the target's values, and the leaves that each one fills.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct QuantileForestModel {
    neighborhoods: Neighborhoods,
    target: Vec<f64>,
}

validated!(QuantileForestModel, |model| model.target.len() == model.neighborhoods.rows()
    && model.target.iter().all(|y| y.is_finite()));

impl QuantileForestModel {
    /// The target's quantiles at each row, with a column for each of `levels`, such as 0.1 and
    /// 0.9. Each is an observed value, and they never cross.
    pub fn predict(&self, rows: impl Rows, levels: &[f64]) -> Result<Array2<f64>> {
        levels.iter().try_for_each(|&level| check::fraction("levels", level))?;
        let quantiles = self.neighborhoods.map(rows, |neighbors| {
            let mut values: Vec<_> =
                neighbors.iter().map(|&(row, weight)| (self.target[row], weight)).collect();
            levels.iter().map(|&level| quantile(&mut values, level)).collect::<Vec<_>>()
        })?;
        Array2::from_shape_vec((quantiles.len(), levels.len()), quantiles.concat())
            .map_err(Error::other)
    }
}

/// The least value with at least `level` of the weight at or below it, found without sorting.
fn quantile(mut values: &mut [(f64, f64)], mut level: f64) -> f64 {
    loop {
        let middle = (values.len() - 1) / 2;
        let (below, pivot, above) =
            values.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let before: f64 = below.iter().map(|(_, weight)| weight).sum();
        if before >= level && !below.is_empty() {
            values = below;
        } else if before + pivot.1 < level && !above.is_empty() {
            (values, level) = (above, level - before - pivot.1);
        } else {
            return pivot.0;
        }
    }
}
