//! Average effects within groups of rows.

use std::fmt;

use ceteris_core::{Column, Covariates, Error, Estimates, Kind, Result, check};

use crate::linear::{Linear, require_room, tabulate};
use crate::{Estimand, PerTreatment, Scores, Simultaneous};

/// The most groups that one family may have.
pub(crate) const MAX_GROUPS: usize = 100;

/// One treatment's average effect in each of several groups. Prints with simultaneous intervals,
/// and with the differences too if there are at most four groups.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Subgroups(pub(crate) Estimates);

impl Subgroups {
    /// The effects, whose intervals hold one at a time.
    pub fn effects(&self) -> &Estimates {
        &self.0
    }

    /// The effects, with intervals that hold all together.
    pub fn simultaneous(&self) -> Result<Simultaneous> {
        Simultaneous::of(&self.0)
    }

    /// The difference between every two groups, with intervals that hold all together.
    pub fn differences(&self) -> Result<Simultaneous> {
        Simultaneous::differences(&self.0)
    }
}

impl fmt::Display for Subgroups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.simultaneous().map_err(|_| fmt::Error)?.fmt(f)?;
        if (2..=4).contains(&self.0.labels().len()) {
            writeln!(f)?;
            self.differences().map_err(|_| fmt::Error)?.fmt(f)?;
        }
        Ok(())
    }
}

impl Scores {
    /// The average effect at each value of a covariate. A number with more than ten values is cut
    /// at its quartiles, and missing values form a group of their own.
    ///
    /// Fails if a group lacks overlap, or has fewer than two rows or clusters in some arm.
    pub fn subgroups(&self, covariate: &str) -> Result<PerTreatment<Subgroups>> {
        self.grouped(&self.study.covariates().select([covariate])?)
    }

    /// The average effect among the rows with each label. The labels must be fixed before
    /// treatment, and chosen without a look at the outcomes.
    pub fn subgroups_by(
        &self,
        name: &str,
        labels: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Result<PerTreatment<Subgroups>> {
        let labels = labels.into_iter().map(|label| Some(label.to_string()));
        let column = Covariates::new([Column::categorical(name, labels)])?;
        check::length(name, column.rows(), self.study.rows())?;
        self.grouped(&column)
    }

    fn grouped(&self, column: &Covariates) -> Result<PerTreatment<Subgroups>> {
        let name = &column.schema().fields()[0].name;
        let (labels, group_of) = partition(column);
        let mut present = group_of.clone();
        present.sort_unstable();
        present.dedup();
        if present.len() > MAX_GROUPS {
            let problem =
                format!("has {} groups; pool them into at most {MAX_GROUPS}", present.len());
            return Err(Error::column(name, problem));
        }
        require_room(&self.study, present.len())?;
        let inside = |group: usize, row: usize| f64::from(group_of[row] == group);
        for &group in &present {
            let overlap = self.require_overlap_in(Estimand::Everyone, |row| inside(group, row));
            overlap.map_err(|error| in_group(&labels[group], error))?;
        }
        PerTreatment::new(self.study.arms(), |arm| {
            let effect = |&group: &usize| {
                Ok((
                    &labels[group],
                    self.group_effect(arm, &labels[group], |row| inside(group, row))?,
                ))
            };
            let effects = present.iter().map(effect).collect::<Result<Vec<_>>>()?;
            Ok(Subgroups(tabulate(&self.study, format!("effect by {name}"), effects)?))
        })
    }

    pub(crate) fn group_effect(
        &self,
        arm: usize,
        label: &str,
        share: impl Fn(usize) -> f64,
    ) -> Result<Linear> {
        self.effect(arm, Estimand::Everyone, share).map_err(|error| in_group(label, error))
    }
}

fn in_group(label: &str, error: Error) -> Error {
    match error {
        Error::TooFew(problem) => {
            Error::TooFew(format!("in group `{label}`, {problem}; pool small groups"))
        }
        Error::Overlap(problem) => Error::Overlap(format!("in group `{label}`, {problem}")),
        other => other,
    }
}

/// The labels of the groups that a single column defines, and each row's position among them.
fn partition(column: &Covariates) -> (Vec<String>, Vec<usize>) {
    let values = column.values(0);
    // Each group holds the values up to its end.
    let (mut labels, ends): (Vec<_>, Vec<_>) = match &column.schema().fields()[0].kind {
        Kind::Categorical(levels) => {
            (levels.clone(), (0..levels.len()).map(|l| l as f64).collect())
        }
        Kind::Numeric => ranges(&values).into_iter().unzip(),
    };
    let group =
        |&y: &f64| if y.is_nan() { ends.len() } else { ends.partition_point(|&end| end < y) };
    labels.push("(missing)".into());
    (labels, values.iter().map(group).collect())
}

/// The label and the largest value of each range into which numbers are cut.
fn ranges(values: &[f64]) -> Vec<(String, f64)> {
    let mut sorted: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut ends = sorted.clone();
    ends.dedup();
    if ends.len() <= 10 {
        return ends.into_iter().map(|value| (value.to_string(), value)).collect();
    }
    ends = (1..=4).map(|quarter| sorted[(sorted.len() - 1) * quarter / 4]).collect();
    ends.dedup();
    let mut start = 0;
    let range = |end: f64| {
        let first = sorted[start];
        start = sorted.partition_point(|&value| value <= end);
        // Each end is rounded as far as it can be and still part the same rows.
        let before = sorted.partition_point(|&value| value < first).checked_sub(1);
        let low = shortest(first, |low| low <= first && before.is_none_or(|i| sorted[i] < low));
        let high =
            shortest(end, |high| high >= end && sorted.get(start).is_none_or(|&next| high < next));
        (if first == end { end.to_string() } else { format!("{low} to {high}") }, end)
    };
    ends.into_iter().map(range).collect()
}

/// The number near `value` with the fewest digits, but at least three, that `serves` in its place.
pub(crate) fn shortest(value: f64, serves: impl Fn(f64) -> bool) -> f64 {
    let magnitude = value.abs().log10().floor() as i32;
    let candidates = (2..15).flat_map(|digits| {
        let step = 10_f64.powi(magnitude.saturating_sub(digits).min(0));
        [0.0, step, -step].map(|nudge| {
            let decimals = digits.saturating_sub(magnitude).clamp(0, 300) as usize;
            format!("{:.decimals$}", value + nudge).parse().unwrap_or(value)
        })
    });
    candidates.into_iter().find(|&candidate| serves(candidate)).unwrap_or(value)
}
