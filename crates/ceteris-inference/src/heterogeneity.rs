//! Whether effects vary, and whether they vary as predicted.

use std::fmt;

use ceteris_core::{Error, Estimate, Estimates, Result, TextTable, check, format_p_value};
use ndarray::{Array1, Axis};

use crate::linear::{Linear, require_room, tabulate};
use crate::subgroups::MAX_GROUPS;
use crate::{PerTreatment, Subgroups, Validation};

/// A test of the hypothesis that no treatment's effect depends on the covariates. Prints as a table.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct HeterogeneityTest(Estimates);

impl HeterogeneityTest {
    /// For each treatment, how much the effect rises with each standard deviation of its
    /// prediction. The true effects' standard deviation is at least this.
    pub fn spread(&self) -> &Estimates {
        &self.0
    }

    /// The one-sided p-value that any treatment's effect varies, by Bonferroni's rule.
    pub fn p_value(&self) -> f64 {
        let count = self.0.labels().len() as f64;
        self.0.iter().map(|(_, spread)| count * one_sided(spread)).fold(1.0, f64::min)
    }

    /// The one-sided p-value that this treatment's effect varies.
    pub fn p_value_of(&self, treatment: &str) -> Result<f64> {
        self.0.get(treatment).map(one_sided)
    }
}

fn one_sided(spread: Estimate) -> f64 {
    match spread.p_value() {
        p if spread.value > 0.0 => p / 2.0,
        p if spread.value < 0.0 => 1.0 - p / 2.0,
        _ => 1.0,
    }
}

impl fmt::Display for HeterogeneityTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["do effects vary?", "spread found", "p-value"]);
        for ((label, spread), caution) in self.0.iter().zip(self.0.cautions()) {
            let p = match caution {
                Some(caution) if spread.std_error > 0.0 => format!("unreliable: {caution}"),
                _ => format_p_value(one_sided(spread)),
            };
            table.row([label.into(), spread.to_string(), p]);
        }
        if self.0.labels().len() > 1 {
            table.row(["any of them", "", &format_p_value(self.p_value())]);
        }
        write!(f, "{table}")
    }
}

impl Validation<'_> {
    /// Each prediction of `arm`'s effect less its fold's mean, times a function of its fold's
    /// standard deviation. A fold whose predictions differ only by rounding gets zeros.
    fn deviations(&self, arm: usize, factor: impl Fn(f64) -> f64) -> Array1<f64> {
        let prediction = self.predictions.column(arm - 1);
        let mut deviations = Array1::zeros(prediction.len());
        for rows in &self.folds {
            let total = self.weight(rows);
            let mean = |y: &dyn Fn(usize) -> f64| {
                rows.iter().map(|&row| self.scores.study.weight(row) * y(row)).sum::<f64>() / total
            };
            let center = mean(&|row| prediction[row]);
            let spread = mean(&|row| (prediction[row] - center).powi(2)).sqrt();
            if spread > 1e-9 * center.abs() {
                rows.iter()
                    .for_each(|&row| deviations[row] = (prediction[row] - center) * factor(spread));
            }
        }
        deviations
    }

    /// Tests whether effects vary, by whether the scores rise with the predictions. A large p-value
    /// means that this learner found nothing, not that nothing is there.
    pub fn heterogeneity(&self) -> Result<HeterogeneityTest> {
        let study = &self.scores.study;
        let spread = |arm: usize| {
            let (score, standard) = (self.values.column(arm - 1), self.deviations(arm, f64::recip));
            let average = self.mean(|row| score[row])?.value;
            Ok(self.widen(self.mean(|row| standard[row] * (score[row] - average))?))
        };
        let spreads = (1..study.arms().count()).map(spread).collect::<Result<Vec<_>>>()?;
        tabulate(study, "spread", study.arms().treatments().iter().zip(spreads))
            .map(HeterogeneityTest)
    }

    /// How the true effects follow the predictions. The `bias` is the mean prediction less the mean
    /// effect, ideally 0. The `slope` is ideally 1; below 1, the predictions vary too much.
    ///
    /// Fails if the predictions do not vary.
    pub fn calibration(&self) -> Result<PerTreatment<Estimates>> {
        let study = &self.scores.study;
        PerTreatment::new(study.arms(), |arm| {
            let (score, prediction) =
                (self.values.column(arm - 1), self.predictions.column(arm - 1));
            let x = self.deviations(arm, |_| 1.0).insert_axis(Axis(1));
            let fit = self.scores.everyone.regress(
                study,
                x.view(),
                |row| score[row],
                |row| self.counts(row),
            )?;
            if !fit.is_identified() {
                let label = &study.arms().labels()[arm];
                let problem = format!(
                    "the predicted effects of `{label}` hardly vary, so they have no slope"
                );
                return Err(Error::TooFew(problem));
            }
            let bias = self.mean(|row| prediction[row] - score[row])?;
            tabulate(study, "calibration", [("bias", bias), ("slope", self.widen(fit.slope(0)))])
        })
    }

    /// The average effect in each of `groups` equal groups, from the lowest predictions (`Q1`) to
    /// the highest. Tied rows are shared between groups.
    pub fn by_quantile(&self, groups: usize) -> Result<PerTreatment<Subgroups>> {
        check::within("groups", groups, 2..=MAX_GROUPS)?;
        let scores = self.scores;
        require_room(&scores.study, groups)?;
        PerTreatment::new(scores.study.arms(), |arm| {
            let ranks = self.ranks(arm);
            let all = scores.group_effect(arm, "all", |row| self.counts(row))?;
            let effect = |group: usize| {
                let label = format!("Q{}", group + 1);
                let [near, far] = [group + 1, group].map(|edge| 1.0 - edge as f64 / groups as f64);
                // Rounding must not leave a sliver of a row in the next group.
                let share =
                    |row: usize| ((ranks[row].within(far) - ranks[row].within(near)) * 1e6).round();
                let own = scores.group_effect(arm, &label, share)?;
                let influence = self.widen(own.clone().minus(&all)).influence + &all.influence;
                Ok((label, Linear { influence, ..own }))
            };
            let effects = (0..groups).map(effect).collect::<Result<Vec<_>>>()?;
            Ok(Subgroups(tabulate(&scores.study, "effect by predicted quantile", effects)?))
        })
    }
}
