//! Checks that an experiment ran as planned.

use std::fmt;

use ceteris_core::{Encoder, Error, Result, Study, TextTable, check, format_p_value};
use ndarray::Array1;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::Scores;
use crate::design::assigned_units;
use crate::linear::tabulate;
use crate::means::inverse_probability;
use crate::regression::Pool;

/// The arms' sizes against the plan. Prints as a table.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct SampleRatio {
    /// Each arm's label, with the rows or clusters assigned to it and the number expected.
    pub arms: Vec<(String, usize, f64)>,
    /// The p-value of Pearson's chi-squared test. A tiny one means that units were lost or misplaced.
    pub p_value: f64,
}

/// Tests the arms' sizes against the `planned` ratios, which must name every arm. Clusters that
/// were assigned whole count once.
pub fn sample_ratio(
    study: &Study,
    planned: impl IntoIterator<Item = (impl fmt::Display, f64)>,
) -> Result<SampleRatio> {
    let labels = study.arms().labels();
    let mut ratios = vec![0.0; labels.len()];
    for (arm, ratio) in planned {
        ratios[study.arms().position(&arm.to_string())?] = ratio;
    }
    if let Some(arm) = ratios.iter().position(|&ratio| !(ratio > 0.0 && ratio < check::LARGEST)) {
        return Err(Error::setting(
            "planned",
            format!("arm `{}` needs a positive ratio", labels[arm]),
        ));
    }
    let units = assigned_units(study);
    let mut counts = vec![0; labels.len()];
    units.iter().for_each(|rows| counts[usize::from(study.assignment()[rows[0] as usize])] += 1);
    let per_ratio = units.count() as f64 / ratios.iter().sum::<f64>();
    let arms: Vec<_> =
        (0..labels.len()).map(|a| (labels[a].clone(), counts[a], ratios[a] * per_ratio)).collect();
    let statistic = arms.iter().map(|&(_, seen, due)| (seen as f64 - due).powi(2) / due).sum();
    let p_value = ChiSquared::new((labels.len() - 1) as f64).map_err(Error::other)?.sf(statistic);
    Ok(SampleRatio { arms, p_value })
}

impl fmt::Display for SampleRatio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["sample ratio", "assigned", "expected"]);
        for (arm, seen, due) in &self.arms {
            table.row([arm.clone(), seen.to_string(), format!("{due:.1}")]);
        }
        write!(f, "{table}\np-value {}", format_p_value(self.p_value))
    }
}

/// How far one covariate differs between a treatment and the control.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Imbalance {
    /// The covariate, or one of its levels, or whether it is missing.
    pub covariate: String,
    /// The treatment's label.
    pub treatment: String,
    /// The difference in means, in standard deviations of the whole study.
    pub difference: f64,
    /// The p-value of that difference alone, with the weights taken as known.
    pub p_value: f64,
}

/// How alike the arms' covariates are. Prints the largest differences.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// Every difference, the largest first.
    pub differences: Vec<Imbalance>,
    /// The p-value that any difference exceeds chance, by Bonferroni's rule.
    pub p_value: f64,
}

/// Compares each treatment's covariates with the control's, weighting by any known probabilities.
/// In an experiment, a tiny p-value means broken assignment or a covariate measured after it.
pub fn balance(study: &Study) -> Result<Balance> {
    weighted_balance(study, inverse_probability(study))
}

impl Scores {
    /// The [`balance`] that is left once rows are weighted by their inverse propensities.
    pub fn balance(&self) -> Result<Balance> {
        weighted_balance(&self.study, |row| self.propensity(row, self.arm(row)).recip())
    }
}

fn weighted_balance(study: &Study, weight: impl Fn(usize) -> f64) -> Result<Balance> {
    let (pools, mut differences) = (Pool::arms(study), Vec::new());
    let shares = Array1::from_shape_fn(study.rows(), |row| study.weight(row) / study.rows() as f64);
    for name in study.covariates().schema().names() {
        let covariate = study.covariates().select([name])?;
        let encoder = Encoder::fit(&covariate)?;
        for (name, x) in encoder.names().iter().zip(encoder.encode(&covariate)?.columns()) {
            let x = &x - x[0];
            let spread = (&x - x.dot(&shares)).pow2().dot(&shares).sqrt();
            if spread == 0.0 {
                continue;
            }
            let mean = |pool: &Pool| pool.mean(study, |row| x[row] / spread, &weight);
            let control = mean(&pools[0])?;
            let gaps = pools[1..].iter().map(|pool| Ok(mean(pool)?.minus(&control)));
            let gaps = study.arms().treatments().iter().zip(gaps.collect::<Result<Vec<_>>>()?);
            differences.extend(tabulate(study, name, gaps)?.iter().map(|(treatment, gap)| {
                Imbalance {
                    covariate: name.clone(),
                    treatment: treatment.into(),
                    difference: gap.value,
                    // Blocking on a covariate leaves only rounding error, over rounding error.
                    p_value: if gap.value.abs() < 1e-9 { 1.0 } else { gap.p_value() },
                }
            }));
        }
    }
    differences.sort_by(|a, b| b.difference.abs().total_cmp(&a.difference.abs()));
    let count = differences.len() as f64;
    let p_value = differences.iter().map(|one| one.p_value * count).fold(1.0, f64::min);
    Ok(Balance { differences, p_value })
}

impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["largest imbalances", "treatment", "std. difference"]);
        for Imbalance { covariate, treatment, difference, .. } in self.differences.iter().take(8) {
            table.row([covariate, treatment, &format!("{difference:.3}")]);
        }
        let (count, p) = (self.differences.len(), format_p_value(self.p_value));
        write!(f, "{table}\njoint p-value of {count} differences {p}")
    }
}
