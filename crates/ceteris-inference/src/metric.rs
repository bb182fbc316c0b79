//! Means and differences of metrics that are heavy-tailed or mostly zero.

use std::fmt;

use ceteris_core::{
    Context, Error, Estimate, Interval, Result, Study, check, context_setters, decimals_for,
};
use ndarray::Array1;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::design::strata;
use crate::linear::Linear;
use crate::means::{inverse_probability, means};
use crate::{PerTreatment, Tails, betting};

/// How the interval of a [`Metric`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Method {
    /// The usual t interval.
    Student,
    /// The bootstrap-t, which follows the skew in the sample but cannot restore unseen values.
    BootstrapT,
    /// The betting interval, which needs bounds and then holds at any sample size.
    Betting,
}

/// Estimates the mean of a metric such as revenue per visitor, where a t interval may cover far
/// less often than it claims.
///
/// With [bounds](Self::bounded), the interval is the betting one. Without, it is the t interval
/// unless the [`Tails`] warn against it; the result then holds only a rough bootstrap-t interval.
#[derive(Clone, Debug)]
#[must_use]
pub struct Metric {
    bounds: Option<Interval>,
    method: Option<Method>,
    level: f64,
    context: Context,
}

impl Default for Metric {
    fn default() -> Self {
        Self { bounds: None, method: None, level: 0.95, context: Context::default() }
    }
}

/// A mean or a difference in means, with an interval that says how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct MetricEstimate {
    /// The estimate.
    pub value: f64,
    /// Its standard error, which is usually too small where the tails give a caution.
    pub std_error: f64,
    /// How the interval was made.
    pub method: Method,
    /// What the sample shows of the tails.
    pub tails: Tails,
    level: f64,
    interval: Interval,
}

impl MetricEstimate {
    /// The confidence interval, unless the data show that it cannot be trusted.
    pub fn interval(&self) -> Option<Interval> {
        (self.method == Method::Betting || self.tails.caution().is_none()).then_some(self.interval)
    }

    /// The interval whether or not it can be trusted. An end may be infinite.
    pub fn rough_interval(&self) -> Interval {
        self.interval
    }
}

impl fmt::Display for MetricEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or_else(|| decimals_for(self.std_error));
        let Self { value, interval, .. } = self;
        let method = match self.method {
            Method::Student => "t",
            Method::BootstrapT => "bootstrap-t",
            Method::Betting => "betting",
        };
        match self.tails.caution().filter(|_| self.interval().is_none()) {
            None => {
                let level = (self.level * 1e6).round() / 1e4;
                write!(f, "{value:.decimals$}, {level}% {method} interval {interval:.decimals$}")
            }
            Some(caution) => write!(
                f,
                "{value:.decimals$}, with no reliable interval ({caution}); the {method} range \
                 {interval:.decimals$} may be far too short, so declare the metric's bounds"
            ),
        }
    }
}

/// One resampling unit's weighted outcome and weight, in the treated arm and in the control.
type Unit = [(f64, f64); 2];

impl Metric {
    /// A metric with no known bounds, at the 95% level.
    pub fn new() -> Self {
        Self::default()
    }

    context_setters!();

    /// Declares the least and greatest possible values. They must be known in advance: the
    /// sample's own extremes void the guarantee.
    pub fn bounded(self, lower: f64, upper: f64) -> Self {
        Self { bounds: Some(Interval { lower, upper }), ..self }
    }

    /// Chooses the method, in place of the default.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Sets the confidence level.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// The mean of independent values.
    pub fn mean(&self, values: &[f64]) -> Result<MetricEstimate> {
        self.check("values", values)?;
        if values.len() < 2 {
            return Err(Error::TooFew("a mean's interval needs at least two values".into()));
        }
        let count = values.len() as f64;
        let shifted: Array1<f64> = values.iter().map(|value| value - values[0]).collect();
        let mean = shifted.sum() / count;
        let estimate = Estimate {
            value: values[0] + mean,
            std_error: shifted.std(1.0) / count.sqrt(),
            degrees_of_freedom: count - 1.0,
        };
        let rows = ceteris_core::Groups::singletons(values.len());
        let tails = Tails::of((shifted - mean).view(), &rows, count - 1.0);
        self.conclude(estimate, tails, || {
            vec![values.iter().map(|&y| [(y, 1.0), (0.0, 0.0)]).collect()]
        })
    }

    /// The mean outcome of one arm, weighted as in [`arm_means`](crate::arm_means).
    pub fn arm_mean(&self, study: &Study, arm: &str) -> Result<MetricEstimate> {
        self.check("outcome", study.outcome())?;
        let arm = study.arms().position(arm)?;
        self.compare(study, means(study, study.outcome())?.swap_remove(arm), [Some(arm), None])
    }

    /// Each treatment's mean outcome less the control's, weighted as in
    /// [`difference_in_means`](crate::difference_in_means).
    pub fn difference(&self, study: &Study) -> Result<PerTreatment<MetricEstimate>> {
        self.check("outcome", study.outcome())?;
        let means = means(study, study.outcome())?;
        PerTreatment::new(study.arms(), |arm| {
            self.compare(study, means[arm].clone().minus(&means[0]), [Some(arm), Some(0)])
        })
    }

    fn check(&self, column: &str, values: &[f64]) -> Result<()> {
        check::fraction("level", self.level)?;
        check::finite(column, values)?;
        let Some(bounds @ Interval { lower, upper }) = self.bounds else { return Ok(()) };
        if !(lower < upper && bounds.width() <= check::LARGEST) {
            return Err(Error::setting(
                "bounded",
                format!("needs a finite range, not {lower} to {upper}"),
            ));
        }
        values.iter().position(|&value| !bounds.contains(value)).map_or(Ok(()), |row| {
            let problem =
                format!("is {}, outside the declared bounds {lower} to {upper}", values[row]);
            Err(Error::value(column, row, problem))
        })
    }

    fn compare(
        &self,
        study: &Study,
        linear: Linear,
        arms: [Option<usize>; 2],
    ) -> Result<MetricEstimate> {
        let (estimate, tails) = linear.diagnosed(study)?;
        let inverse = inverse_probability(study);
        let unit = |rows: &&[u32]| {
            arms.map(|arm| {
                let rows = rows.iter().map(|&row| row as usize);
                let own = rows.filter(|&row| Some(usize::from(study.assignment()[row])) == arm);
                own.fold((0.0, 0.0), |(total, mass), row| {
                    let weight = study.weight(row) * inverse(row);
                    (total + weight * study.outcome()[row], mass + weight)
                })
            })
        };
        self.conclude(estimate, tails, || {
            let involved = |unit: &Unit| unit[0].1 + unit[1].1 > 0.0;
            strata(study)
                .iter()
                .map(|all| all.iter().map(unit).filter(involved).collect())
                .collect()
        })
    }

    fn conclude(
        &self,
        estimate: Estimate,
        tails: Tails,
        strata: impl Fn() -> Vec<Vec<Unit>>,
    ) -> Result<MetricEstimate> {
        let method = self.method.unwrap_or(match (self.bounds, tails.caution()) {
            (Some(_), _) => Method::Betting,
            (None, Some(_)) => Method::BootstrapT,
            (None, None) => Method::Student,
        });
        let interval = match method {
            Method::Student => estimate.interval_at(self.level)?,
            Method::BootstrapT => self.bootstrap_t(estimate, &strata())?,
            Method::Betting => self.betting(strata().concat())?,
        };
        let Estimate { value, std_error, .. } = estimate;
        Ok(MetricEstimate { value, std_error, method, tails, level: self.level, interval })
    }

    fn betting(&self, mut units: Vec<Unit>) -> Result<Interval> {
        let bounds =
            self.bounds.ok_or_else(|| Error::setting("method", "betting needs `bounded`"))?;
        // The guarantee needs an order that does not depend on the values.
        units.shuffle(&mut self.context.generator("betting", 0));
        let sides = if units.iter().any(|unit| unit[1].1 > 0.0) { 2 } else { 1 };
        let mean = |side: usize| {
            let present = || units.iter().map(|unit| unit[side]).filter(|&(_, mass)| mass > 0.0);
            let heaviest = present().map(|(_, mass)| mass).fold(0.0, f64::max);
            let rescale = |(total, mass): (f64, f64)| {
                (((total / mass - bounds.lower) / bounds.width()).clamp(0.0, 1.0), mass / heaviest)
            };
            let error = (1.0 - self.level) / f64::from(2 * sides);
            let found = betting::interval(&present().map(rescale).collect::<Vec<_>>(), error);
            [found.lower, found.upper].map(|end| bounds.lower + end * bounds.width())
        };
        let (treated, control) = (mean(0), if sides == 2 { mean(1) } else { [0.0; 2] });
        Ok(Interval { lower: treated[0] - control[1], upper: treated[1] - control[0] })
    }

    fn bootstrap_t(&self, estimate: Estimate, strata: &[Vec<Unit>]) -> Result<Interval> {
        let tail = (1.0 - self.level) / 2.0;
        check::within("level of a bootstrap", self.level, 0.01..=0.999)?;
        let resamples = (25.0 / tail).round() as usize - 1;
        let task = self.context.task("resamples", resamples);
        let pivot = |resample: &mut Vec<Unit>, index: usize| {
            let mut generator = self.context.generator("resample", index);
            resample.clear();
            for units in strata {
                resample.extend(
                    (0..units.len()).map(|_| units[generator.random_range(0..units.len())]),
                );
            }
            let (value, std_error) = contrast(resample);
            task.advance(1).map(|()| (value - estimate.value) / std_error)
        };
        let pivots: Result<Vec<f64>> =
            (0..resamples).into_par_iter().map_init(Vec::new, pivot).collect();
        let mut pivots = pivots?;
        // A resample of nothing but zeros has an infinite pivot, and the interval then an open end.
        pivots.retain(|pivot| !pivot.is_nan());
        pivots.sort_unstable_by(f64::total_cmp);
        let outside = (tail * (pivots.len() + 1) as f64).round() as usize;
        if outside == 0 || estimate.std_error == 0.0 {
            return Ok(Interval { lower: f64::NEG_INFINITY, upper: f64::INFINITY });
        }
        let end = |rank: usize| estimate.value - estimate.std_error * pivots[rank];
        Ok(Interval { lower: end(pivots.len() - outside), upper: end(outside - 1) })
    }
}

/// The difference between the two sides' weighted means, and its standard error.
fn contrast(units: &[Unit]) -> (f64, f64) {
    let [(treated, per_treated), (control, per_control)] = [0, 1].map(|side| {
        let add = |(total, mass), unit: &Unit| (total + unit[side].0, mass + unit[side].1);
        let (total, mass): (f64, f64) = units.iter().fold((0.0, 0.0), add);
        if mass > 0.0 { (total / mass, mass.recip()) } else { (0.0, 0.0) }
    });
    let error =
        |[a, b]: &Unit| (a.0 - treated * a.1) * per_treated - (b.0 - control * b.1) * per_control;
    (treated - control, units.iter().map(|unit| error(unit).powi(2)).sum::<f64>().sqrt())
}
