//! Pictures that check a study's design.

use std::collections::HashMap;

use ceteris_core::Result;
use ceteris_inference::{Balance, Imbalance, Scores};

use crate::plot::{Form, Plot};
use crate::series::{Point, Series};

const LARGEST_SHOWN: usize = 30;

impl Plot {
    /// The standardised differences of one or more named checks, such as before and after
    /// weighting, with lines at ±0.1. Only the 30 rows with the largest differences are drawn.
    pub fn balance<'a>(checks: impl IntoIterator<Item = (&'a str, &'a Balance)>) -> Result<Self> {
        let checks: Vec<_> = checks.into_iter().collect();
        let mut all: Vec<_> = checks.iter().flat_map(|(_, check)| &check.differences).collect();
        all.sort_by(|a, b| b.difference.abs().total_cmp(&a.difference.abs()));
        let several = all.iter().any(|gap| gap.treatment != all[0].treatment);
        let name = |gap: &Imbalance| {
            if several {
                format!("{}, {}", gap.covariate, gap.treatment)
            } else {
                gap.covariate.clone()
            }
        };
        let (mut names, mut positions) = (Vec::new(), HashMap::new());
        for gap in &all {
            positions.entry((&gap.covariate, &gap.treatment)).or_insert_with(|| {
                names.push(name(gap));
                names.len() - 1
            });
        }
        let dots = |&(label, check): &(&str, &Balance)| {
            let dot = |gap: &Imbalance| {
                let row = positions[&(&gap.covariate, &gap.treatment)];
                (row < LARGEST_SHOWN).then(|| Point::bare(row as f64, gap.difference))
            };
            Series::new(label, check.differences.iter().filter_map(dot))
        };
        let (series, count) = (checks.iter().map(dots).collect(), names.len());
        names.truncate(LARGEST_SHOWN);
        let mut plot = Self::new(Form::Rows(names), series)?
            .title("Covariate balance")
            .x_label("Difference from the control, in standard deviations");
        if count > LARGEST_SHOWN {
            plot = plot.note(format!("The {LARGEST_SHOWN} largest of {count} differences"));
        }
        Ok(plot.reference(-0.1).reference(0.1))
    }

    /// Histograms of the propensity for `treatment` against the control, among the rows of each
    /// of those two arms, under the study's weights.
    pub fn overlap(scores: &Scores, treatment: &str) -> Result<Self> {
        let (study, propensities) = (scores.study(), scores.propensities());
        let treated = study.arms().treatment(treatment)? + 1;
        let entry = |row: usize| {
            let (own, control) = (propensities[[row, treated]], propensities[[row, 0]]);
            (own / (own + control).max(f64::MIN_POSITIVE), study.weight(row))
        };
        let arm = |arm: usize| {
            (&study.arms().labels()[arm], study.rows_in(arm).into_iter().map(entry).collect())
        };
        Ok(Self::new(Form::Histogram, Series::histograms(&[arm(0), arm(treated)]))?
            .title("Overlap")
            .note("Where one arm has no rows, the other has no counterparts")
            .x_label(format!("Propensity for {treatment} against {}", study.arms().control()))
            .y_label("Share of the arm"))
    }
}
