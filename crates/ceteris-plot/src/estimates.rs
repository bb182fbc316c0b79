//! Pictures of estimates with intervals.

use ceteris_core::{Estimate, Estimates, Result};
use ceteris_inference::{Curve, PerTreatment, Subgroups};

use crate::plot::{Form, Plot};
use crate::series::{Point, Series};

fn point(at: f64, estimate: Estimate) -> Point {
    Point { at, value: estimate.value, range: estimate.interval() }
}

fn dots(label: &str, estimates: &Estimates) -> Series {
    Series::new(label, estimates.iter().enumerate().map(|(row, (_, one))| point(row as f64, one)))
}

impl Plot {
    /// Any estimates as dots, each with its 95% interval.
    pub fn estimates(estimates: &Estimates) -> Result<Self> {
        Ok(Self::new(Form::Rows(estimates.labels().to_vec()), vec![dots("", estimates)])?
            .title(estimates.title())
            .note("95% intervals, each on its own")
            .reference(0.0))
    }

    /// Each treatment's average effect in each subgroup, with its 95% interval.
    pub fn subgroups(subgroups: &PerTreatment<Subgroups>) -> Result<Self> {
        let rows = subgroups.iter().next().map(|(_, groups)| groups.effects().labels().to_vec());
        let series = subgroups.iter().map(|(treatment, groups)| dots(treatment, groups.effects()));
        Ok(Self::new(Form::Rows(rows.unwrap_or_default()), series.collect())?
            .title("Effects by subgroup")
            .note("95% intervals, each on its own")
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
            let heights = curve.fractions().zip(curve.points().iter());
            let points = heights.map(|(fraction, (_, height))| point(100.0 * fraction, height));
            Series::new(treatment, start.into_iter().chain(points).chain([Point::bare(100.0, 0.0)]))
        };
        Ok(Self::new(Form::Lines, curves.iter().map(series).collect())?
            .note("95% intervals, each fraction on its own")
            .x_label("Percent treated, in order of predicted effect")
            .reference(0.0))
    }
}
