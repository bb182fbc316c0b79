//! Pictures of estimates with intervals.

use ceteris_core::{Estimates, Result};
use ceteris_inference::{Curve, PerTreatment, Subgroups};

use crate::plot::{Form, Plot};
use crate::series::{Point, Series};

/// The estimates at these positions, each with its interval unless that cannot be trusted.
fn points(at: impl Iterator<Item = f64>, estimates: &Estimates) -> impl Iterator<Item = Point> {
    at.zip(estimates.iter()).zip(estimates.intervals()).map(|((at, (_, estimate)), range)| {
        let value = estimate.value;
        range.map_or(Point::bare(at, value), |range| Point { at, value, range })
    })
}

fn dots(label: &str, estimates: &Estimates) -> Series {
    Series::new(label, points((0..).map(f64::from), estimates))
}

fn note<'a>(tables: impl IntoIterator<Item = &'a Estimates>) -> String {
    const NOTE: &str = "95% intervals, each on its own";
    match tables.into_iter().flat_map(Estimates::cautions).flatten().count() {
        0 => NOTE.into(),
        count => format!("{NOTE}; {count} left out as unreliable"),
    }
}

impl Plot {
    /// Any estimates as dots, each with its 95% interval unless it has a
    /// [caution](Estimates::cautions).
    pub fn estimates(estimates: &Estimates) -> Result<Self> {
        Ok(Self::new(Form::Rows(estimates.labels().to_vec()), vec![dots("", estimates)])?
            .title(estimates.title())
            .note(note([estimates]))
            .reference(0.0))
    }

    /// Each treatment's average effect in each subgroup, with its 95% interval.
    pub fn subgroups(subgroups: &PerTreatment<Subgroups>) -> Result<Self> {
        let rows = subgroups.iter().next().map(|(_, groups)| groups.effects().labels().to_vec());
        let series = subgroups.iter().map(|(treatment, groups)| dots(treatment, groups.effects()));
        Ok(Self::new(Form::Rows(rows.unwrap_or_default()), series.collect())?
            .title("Effects by subgroup")
            .note(note(subgroups.iter().map(|(_, groups)| groups.effects())))
            .x_label("Average effect")
            .reference(0.0))
    }

    /// Each treatment's curve from [`Validation::qini`](ceteris_inference::Validation::qini).
    pub fn qini(curves: &PerTreatment<Curve>) -> Result<Self> {
        // Treating nobody gains nothing, by definition.
        Ok(Self::curves(curves, Some(Point::bare(0.0, 0.0)))?
            .title("Qini curve")
            .y_label("Gain over treating at random"))
    }

    /// Each treatment's curve from [`Validation::toc`](ceteris_inference::Validation::toc).
    pub fn toc(curves: &PerTreatment<Curve>) -> Result<Self> {
        Ok(Self::curves(curves, None)?
            .title("Targeting operator characteristic")
            .y_label("Effect, less the average effect"))
    }

    fn curves(curves: &PerTreatment<Curve>, start: Option<Point>) -> Result<Self> {
        let series = |(treatment, curve): (&str, &Curve)| {
            let points = points(curve.fractions().map(|fraction| 100.0 * fraction), curve.points());
            Series::new(treatment, start.into_iter().chain(points).chain([Point::bare(100.0, 0.0)]))
        };
        Ok(Self::new(Form::Lines, curves.iter().map(series).collect())?
            .note(note(curves.iter().map(|(_, curve)| curve.points())))
            .x_label("Percent treated, in order of predicted effect")
            .reference(0.0))
    }
}
