//! Pictures of predicted effects.

use ceteris_core::{Covariates, Effects, Interval, Kind, Result, check};
use ndarray::ArrayView1;

use crate::plot::{Form, Plot};
use crate::series::{Point, Series};

/// A number with more values than this is cut into about as many groups of equal size.
const GROUPS: usize = 30;

impl Plot {
    /// A histogram of each treatment's predicted effects.
    pub fn effects(effects: &Effects) -> Result<Self> {
        let values = effects.values();
        let columns = values.columns().into_iter().map(|x| x.iter().map(|&x| (x, 1.0)).collect());
        let groups: Vec<_> = effects.arms().treatments().iter().zip(columns).collect();
        let series = if values.is_empty() { Vec::new() } else { Series::histograms(&groups) };
        Ok(Self::new(Form::Histogram, series)?
            .title("Predicted effects")
            .note("The spread includes estimation error, so it is no test of heterogeneity")
            .x_label(against(effects))
            .y_label("Share of rows")
            .reference(0.0))
    }

    /// The `effects` predicted at the rows `x`, along one of their covariates: the mean and the
    /// middle 80% among rows with about the same value, or in the same category.
    ///
    /// The other covariates vary as they do in `x`, and the range is not a confidence interval.
    /// Rows that lack a number are counted in the note, and those that lack a category get a row.
    pub fn effects_along(effects: &Effects, x: &Covariates, covariate: &str) -> Result<Self> {
        check::length("effects", effects.values().nrows(), x.rows())?;
        let index = x.schema().position(covariate)?;
        let values = x.values(index);
        let (mut rows, missing): (Vec<_>, Vec<_>) =
            (0..x.rows()).partition(|&row| !values[row].is_nan());
        rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let mut groups: Vec<_> = rows.chunk_by(|&a, &b| values[a] == values[b]).collect();
        let mut note = String::from("Mean and middle 80% of predictions");
        let plot = if let Kind::Categorical(levels) = &x.schema().fields()[index].kind {
            let level = |rows: &&[usize]| levels[values[rows[0]] as usize].clone();
            let mut names: Vec<_> = groups.iter().map(level).collect();
            if !missing.is_empty() {
                names.push("(missing)".into());
                groups.push(&missing);
            }
            let series = summaries(effects, &groups, |position| position as f64);
            Self::new(Form::Rows(names), series)?.x_label(against(effects))
        } else {
            if groups.len() > GROUPS {
                groups = equal_groups(&rows, &values);
            }
            if !missing.is_empty() {
                note += &format!("; {} rows without a value are not shown", missing.len());
            }
            let centre = |group: usize| mean(groups[group].iter().map(|&row| values[row]));
            let series = summaries(effects, &groups, centre);
            Self::new(Form::Lines, series)?.x_label(covariate).y_label(against(effects))
        };
        Ok(plot.title(format!("Predicted effect by {covariate}")).note(note).reference(0.0))
    }
}

fn against(effects: &Effects) -> String {
    format!("Effect against {}", effects.arms().control())
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.map(|value| value / count).sum()
}

/// Cuts rows that are sorted by `values` into about equal groups, keeping ties together.
fn equal_groups<'a>(mut rows: &'a [usize], values: &[f64]) -> Vec<&'a [usize]> {
    let (size, mut groups) = (rows.len().div_ceil(GROUPS), Vec::new());
    while !rows.is_empty() {
        let last = values[rows[size.min(rows.len()) - 1]];
        let (group, rest) = rows.split_at(rows.partition_point(|&row| values[row] <= last));
        groups.push(group);
        rows = rest;
    }
    groups
}

fn summaries(effects: &Effects, groups: &[&[usize]], at: impl Fn(usize) -> f64) -> Vec<Series> {
    let series = |(label, effects): (&String, ArrayView1<'_, f64>)| {
        let point = |(group, rows): (usize, &&[usize])| {
            let mut sorted: Vec<_> = rows.iter().map(|&row| effects[row]).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let tail = sorted.len() / 10;
            let range = Interval { lower: sorted[tail], upper: sorted[sorted.len() - 1 - tail] };
            Point { at: at(group), value: mean(sorted.into_iter()), range }
        };
        Series::new(label, groups.iter().enumerate().map(point))
    };
    effects.arms().treatments().iter().zip(effects.values().columns()).map(series).collect()
}
