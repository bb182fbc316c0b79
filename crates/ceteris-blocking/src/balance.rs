//! How alike the arms are in their covariates.

use std::fmt;

use ceteris_core::{Arms, Encoder, Result, Study, TextTable, decimals_for};
use ndarray::{Array2, ArrayView2, Axis};

use crate::design::Design;

/// Each covariate's mean in each arm, and their standardised differences. Prints as a table.
///
/// A category has a line for each level. Missing values have a line of their own, and count as the
/// overall mean in their number's line.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Balance {
    arms: Arms,
    names: Vec<String>,
    means: Array2<f64>,
    differences: Array2<f64>,
}

impl Balance {
    /// The balance of a study, under its weights. Blocks are weighted as in
    /// [`blocked_estimate`](crate::blocked_estimate), and fail as they do there.
    pub fn of(study: &Study) -> Result<Self> {
        let design = study.blocks().map(|_| Design::of(study)).transpose()?;
        let factor = |row: usize| design.as_ref().map_or(1.0, |design| design.row_factors[row]);
        Self::weighted(
            study,
            &(0..study.rows()).map(|row| study.weight(row) * factor(row)).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn weighted(study: &Study, weights: &[f64]) -> Result<Self> {
        let (x, arms) = (study.covariates(), study.arms().clone());
        let (mut names, mut means, mut differences) = (Vec::new(), Vec::new(), Vec::new());
        // One covariate at a time, so that the whole design matrix is never held.
        for name in x.schema().names() {
            let encoder = Encoder::fit(&x.select([name])?)?;
            names.extend(encoder.names());
            for values in encoder.encode(x)?.axis_iter(Axis(1)) {
                let centred = &values - values[0];
                let own = arm_means(study, weights, |row| centred[row]);
                let deviation = centred.std(1.0);
                let standardized =
                    |mean: &f64| if deviation > 0.0 { (mean - own[0]) / deviation } else { 0.0 };
                differences.extend(own[1..].iter().map(standardized));
                means.extend(own.iter().map(|mean| mean + values[0]));
            }
        }
        let table = |cells: Vec<f64>, width| {
            Array2::from_shape_fn((names.len(), width), |(row, at)| cells[row * width + at])
        };
        let (means, differences) =
            (table(means, arms.count()), table(differences, arms.count() - 1));
        Ok(Self { arms, names, means, differences })
    }

    /// The name of each line, such as `age` or `region = north`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The means, with a row for each line and a column for each of the study's arms.
    pub fn means(&self) -> ArrayView2<'_, f64> {
        self.means.view()
    }

    /// Each treatment's mean less the control's, in unweighted standard deviations of all rows.
    pub fn standardized_differences(&self) -> ArrayView2<'_, f64> {
        self.differences.view()
    }

    /// The greatest magnitude among the standardised differences.
    pub fn largest_difference(&self) -> f64 {
        self.differences.fold(0.0, |largest, difference| difference.abs().max(largest))
    }
}

/// The weighted mean of `value` in each arm.
pub(crate) fn arm_means(study: &Study, weights: &[f64], value: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); study.arms().count()];
    for (row, (&arm, weight)) in study.assignment().iter().zip(weights).enumerate() {
        let (total, mass) = &mut sums[usize::from(arm)];
        (*total, *mass) = (*total + weight * value(row), *mass + weight);
    }
    sums.iter().map(|(total, mass)| total / mass).collect()
}

impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let means = self.arms.labels().iter().map(|arm| format!("mean ({arm})"));
        let differences = self.arms.treatments().iter().map(|arm| format!("std. diff. ({arm})"));
        let mut table =
            TextTable::new(["covariate".to_owned()].into_iter().chain(means).chain(differences));
        for ((name, means), differences) in
            self.names.iter().zip(self.means.rows()).zip(self.differences.rows())
        {
            let decimals = decimals_for(means.fold(0.0, |largest, mean| mean.abs().max(largest)));
            let means = means.iter().map(|mean| format!("{mean:.decimals$}"));
            let differences = differences.iter().map(|difference| format!("{difference:.3}"));
            table.row([name.clone()].into_iter().chain(means).chain(differences));
        }
        write!(f, "{table}")
    }
}
