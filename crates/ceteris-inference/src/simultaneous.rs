//! Intervals that cover a whole family of estimates at once.

use std::fmt;

use ceteris_core::linalg::cholesky;
use ceteris_core::{
    Estimate, Estimates, Interval, Result, Seed, TextTable, check, decimals_for, format_p_value,
};
use ndarray::{Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Serialize, Serializer};
use statrs::distribution::{ContinuousCDF, Normal};

const DRAWS: usize = 10_000;

/// A family of estimates, with intervals that all cover together and p-values that allow for the
/// whole family (single-step max-t). Prints as a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Simultaneous {
    title: String,
    members: Vec<Member>,
    /// The largest absolute z-score in each of many draws of the estimates' errors, sorted.
    maxima: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
struct Member {
    label: String,
    estimate: Estimate,
    caution: Option<String>,
    /// The estimate's position in the table that it came from, and that of any subtracted from it.
    terms: (usize, Option<usize>),
}

impl Simultaneous {
    /// The family of these estimates.
    pub fn of(estimates: &Estimates) -> Result<Self> {
        let member = |(i, (label, estimate)): (usize, (&str, Estimate))| Member {
            label: label.into(),
            estimate,
            caution: estimates.cautions()[i].clone(),
            terms: (i, None),
        };
        Self::new(estimates, estimates.title(), estimates.iter().enumerate().map(member).collect())
    }

    /// The family of each estimate less each earlier one, labelled `later - earlier`. Takes at most
    /// 100 estimates.
    pub fn differences(estimates: &Estimates) -> Result<Self> {
        let (labels, cautions) = (estimates.labels(), estimates.cautions());
        check::within("estimates to compare", labels.len(), 2..=100)?;
        let member = |(i, j): (usize, usize)| {
            Ok(Member {
                label: format!("{} - {}", labels[i], labels[j]),
                estimate: estimates.contrast(&labels[i], &labels[j])?,
                caution: cautions[i].clone().or_else(|| cautions[j].clone()),
                terms: (i, Some(j)),
            })
        };
        let pairs = (0..labels.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        Self::new(estimates, "difference", pairs.map(member).collect::<Result<_>>()?)
    }

    fn new(estimates: &Estimates, title: &str, members: Vec<Member>) -> Result<Self> {
        const BATCH: usize = 500;
        let count = estimates.labels().len();
        let errors = estimates.covariance().diag().mapv(|variance| variance.max(0.0).sqrt());
        let scale = errors.mapv(|error| if error > 0.0 { error.recip() } else { 0.0 });
        let correlation = &estimates.covariance() * &scale * scale.view().insert_axis(Axis(1));
        // The ridge lets a singular matrix through.
        let root = cholesky((correlation + Array2::<f64>::eye(count) * 1e-10).view())?;
        let root = root * errors.insert_axis(Axis(1));

        let mut generator = Seed::default().derive("simultaneous", 0).generator();
        let mut maxima = Vec::with_capacity(DRAWS);
        for _ in 0..DRAWS / BATCH {
            let noise =
                Array2::from_shape_simple_fn((BATCH, count), || generator.sample(StandardNormal));
            for draw in noise.dot(&root.t()).outer_iter() {
                let varying = members.iter().filter(|member| member.estimate.std_error > 0.0);
                let scores = varying.map(|&Member { terms: (i, j), estimate, .. }| {
                    (draw[i] - j.map_or(0.0, |j| draw[j])).abs() / estimate.std_error
                });
                maxima.push(scores.fold(0.0, f64::max));
            }
        }
        maxima.sort_unstable_by(f64::total_cmp);
        Ok(Self { title: title.into(), members, maxima })
    }

    /// Each label with its estimate, whose own interval and p-value are not adjusted.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Estimate)> {
        self.members.iter().map(|member| (member.label.as_str(), member.estimate))
    }

    /// Intervals that all cover together with probability `level`.
    pub fn intervals(&self, level: f64) -> Result<Vec<Interval>> {
        check::fraction("level", level)?;
        let bonferroni = 1.0 - (1.0 - level) / self.members.len().max(1) as f64;
        let simulated =
            2.0 * Normal::standard().cdf(self.maxima[(level * DRAWS as f64) as usize]) - 1.0;
        // Too few draws reach the far tail.
        let each = if level > 0.995 { bonferroni } else { simulated.max(level).min(bonferroni) };
        self.iter().map(|(_, estimate)| estimate.interval_at(each)).collect()
    }

    /// For each estimate, the chance that any in the family would lie as far from zero by luck.
    pub fn p_values(&self) -> Vec<f64> {
        let adjust = |(_, estimate): (&str, Estimate)| {
            let p = estimate.p_value();
            let score = -Normal::standard().inverse_cdf(p / 2.0);
            let beyond = DRAWS - self.maxima.partition_point(|&maximum| maximum < score);
            let bonferroni = (p * self.members.len() as f64).min(1.0);
            if beyond < 50 {
                bonferroni
            } else {
                (beyond as f64 / DRAWS as f64).max(p).min(bonferroni)
            }
        };
        self.iter().map(adjust).collect()
    }
}

/// What is reported of one member. With a caution it has no interval or p-value.
#[derive(Serialize)]
struct Line<'a> {
    label: &'a str,
    estimate: Estimate,
    interval: Option<Interval>,
    p_value: Option<f64>,
    caution: Option<&'a str>,
}

impl Simultaneous {
    fn lines(&self) -> Result<impl Iterator<Item = Line<'_>>> {
        let adjusted = self.intervals(0.95)?.into_iter().zip(self.p_values());
        Ok(self.members.iter().zip(adjusted).map(|(member, adjusted)| {
            let (interval, p_value) = member.caution.is_none().then_some(adjusted).unzip();
            let caution = member.caution.as_deref();
            Line { label: &member.label, estimate: member.estimate, interval, p_value, caution }
        }))
    }
}

/// A list of each `label`, `estimate`, joint 95% `interval`, joint `p_value` and `caution`.
impl Serialize for Simultaneous {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.lines().map_err(serde::ser::Error::custom)?)
    }
}

impl fmt::Display for Simultaneous {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finest = self.iter().map(|(_, estimate)| decimals_for(estimate.std_error)).max();
        let decimals = f.precision().or(finest).unwrap_or_default();
        let header = [&self.title, "estimate", "std. error", "joint 95% interval", "joint p-value"];
        let mut table = TextTable::new(header);
        for Line { label, estimate, interval, p_value, caution } in
            self.lines().map_err(|_| fmt::Error)?
        {
            let interval = match interval {
                Some(interval) => format!("{interval:.decimals$}"),
                None => format!("unreliable: {}", caution.unwrap_or_default()),
            };
            let [value, error] =
                [estimate.value, estimate.std_error].map(|x| format!("{x:.decimals$}"));
            table.row([
                label,
                &value,
                &error,
                &interval,
                &p_value.map(format_p_value).unwrap_or_default(),
            ]);
        }
        write!(f, "{table}")
    }
}
