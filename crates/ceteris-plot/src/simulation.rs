//! Pictures of Monte Carlo results.

use ceteris_core::{Error, Interval, Result, check};
use ceteris_sim::{Figure, Report, ReportRow};

use crate::plot::{Form, MOST_SERIES, Plot};
use crate::series::{Point, Series};

const NOTE: &str = "Ranges are two Monte Carlo errors either way";

/// A row's figure with this name, unless it does not apply to the row.
fn figure_of(row: &impl ReportRow, name: &str) -> Result<Option<Figure>> {
    let figures = row.figures();
    figures.iter().find(|(own, _)| *own == name).map(|&(_, figure)| figure).ok_or_else(|| {
        let names = check::list(figures.iter().map(|(name, _)| name));
        Error::setting("figure", format!("`{name}` is not one of {names}"))
    })
}

fn note<'a, R: ReportRow + 'a>(rows: impl IntoIterator<Item = &'a R>) -> String {
    match rows.into_iter().map(|row| row.heading().1.count).sum() {
        0_usize => NOTE.into(),
        failures => format!("{NOTE}; {failures} replications failed"),
    }
}

impl Plot {
    /// One figure of each row of a report, such as `"coverage"`, `"bias"` or `"rmse"`.
    pub fn simulation<R: ReportRow>(report: &Report<R>, figure: &str) -> Result<Self> {
        let mut points = Vec::new();
        for (index, row) in report.iter().enumerate() {
            points.extend(figure_of(row, figure)?.map(|Figure { value, error }| {
                let range = Interval { lower: value - 2.0 * error, upper: value + 2.0 * error };
                Point { at: index as f64, value, range }
            }));
        }
        let rows = report.iter().map(|row| row.heading().0.into()).collect();
        Ok(Self::new(Form::Rows(rows), vec![Series::new("", points)])?
            .title("Simulation results")
            .note(note(report.iter()))
            .x_label(figure))
    }

    /// A positive figure against the size of the study, on logarithmic axes, with a line for each
    /// label in the reports. A rate of convergence is a slope.
    pub fn learning_curves<R: ReportRow>(
        by_rows: &[(usize, Report<R>)],
        figure: &str,
    ) -> Result<Self> {
        let mut lines: Vec<Series> = Vec::new();
        let rows =
            || by_rows.iter().flat_map(|(n, report)| report.iter().map(move |row| (*n, row)));
        for (size, row) in rows() {
            let Some(Figure { value, error }) = figure_of(row, figure)? else { continue };
            // The delta method on the logarithm keeps the range positive.
            let factor = (2.0 * error / value).exp();
            let range = Interval { lower: value / factor, upper: value * factor };
            let (point, label) = (Point { at: size as f64, value, range }, row.heading().0);
            match lines.iter().position(|line| line.label == label) {
                Some(line) => lines[line].points.push(point),
                None if lines.len() > MOST_SERIES => break,
                None => lines.push(Series::new(label, [point])),
            }
        }
        lines.iter_mut().for_each(|line| line.points.sort_by(|a, b| a.at.total_cmp(&b.at)));
        Ok(Self::new(Form::LogLines, lines)?
            .title("Learning curves")
            .note(note(rows().map(|(_, row)| row)))
            .x_label("Rows")
            .y_label(figure))
    }
}
