//! How much is gained by treating in the predicted order.

use std::fmt;

use ceteris_core::{Estimate, Estimates, Result};

use crate::linear::{Linear, require_room, tabulate};
use crate::validation::Rank;
use crate::{PerTreatment, Validation};

/// A curve is estimated at every multiple of one part in this many.
const STEPS: usize = 20;

/// A targeting curve at 5%, 10%, … 95% treated, and the area under it. Prints as a table.
///
/// [`Simultaneous::of`](crate::Simultaneous::of) its points gives a band for the whole curve.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Curve {
    points: Estimates,
    area: Estimate,
}

impl Curve {
    /// The fraction treated at each point.
    pub fn fractions(&self) -> impl ExactSizeIterator<Item = f64> + use<> {
        (1..STEPS).map(|step| step as f64 / STEPS as f64)
    }

    /// The curve's height at each fraction, labelled `top 5%` and so on.
    pub fn points(&self) -> &Estimates {
        &self.points
    }

    /// The area under the whole curve: the rank-weighted average treatment effect of Yadlowsky and
    /// others (2021). It is zero if the order is no better than chance.
    pub fn area(&self) -> Estimate {
        self.area
    }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.points.fmt(f)?;
        write!(f, "\narea {}", self.area)
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Toc,
    Qini,
}

impl Shape {
    /// What multiplies the gain over random targeting at a fraction treated.
    fn factor(self, fraction: f64) -> f64 {
        match self {
            Self::Toc => fraction.recip(),
            Self::Qini => 1.0,
        }
    }

    /// A row's weight in the area: the mean of `-ln u - 1`, or of `1/2 - u`, over its rank.
    fn area_weight(self, Rank { from, to }: Rank) -> f64 {
        let integral = |u: f64| if u > 0.0 { -u * u.ln() } else { 0.0 };
        match self {
            Self::Toc if to > from => (integral(to) - integral(from)) / (to - from),
            Self::Toc => 0.0,
            Self::Qini => (1.0 - from - to) / 2.0,
        }
    }
}

impl Validation<'_> {
    /// The targeting operator characteristic: the average effect among the rows predicted to gain
    /// most, less the average effect on everyone.
    pub fn toc(&self) -> Result<PerTreatment<Curve>> {
        self.curves("TOC", Shape::Toc)
    }

    /// The Qini curve: what treating the rows predicted to gain most adds to the population's mean
    /// outcome, beyond treating as many at random.
    pub fn qini(&self) -> Result<PerTreatment<Curve>> {
        self.curves("Qini", Shape::Qini)
    }

    fn curves(&self, title: &str, shape: Shape) -> Result<PerTreatment<Curve>> {
        let study = &self.scores.study;
        require_room(study, STEPS)?;
        PerTreatment::new(study.arms(), |arm| {
            let (ranks, score) = (self.ranks(arm), self.values.column(arm - 1));
            let score = &score - self.mean(|row| score[row])?.value;
            let mut area = self.mean(|row| shape.area_weight(ranks[row]) * score[row])?;
            let mut points = Vec::new();
            for step in 1..STEPS {
                let fraction = step as f64 / STEPS as f64;
                let excess =
                    |row: usize| (ranks[row].within(fraction) - fraction) * shape.factor(fraction);
                // The cut-off is estimated too, which swaps rows whose effect is that at the margin.
                let margin = self.marginal_effect(&ranks, fraction, |row| score[row]);
                let cutoff = Linear { value: 0.0, ..self.mean(excess)? };
                area.influence.scaled_add(-margin / STEPS as f64, &cutoff.influence);
                let mut point = self.mean(|row| excess(row) * score[row])?;
                point.influence.scaled_add(-margin, &cutoff.influence);
                points.push((format!("top {}%", 100 * step / STEPS), self.widen(point)));
            }
            let area = tabulate(study, title, [("area", self.widen(area))])?.only()?;
            Ok(Curve { points: tabulate(study, title, points)?, area })
        })
    }

    /// The mean score of the rows ranked near `fraction`.
    fn marginal_effect(&self, ranks: &[Rank], fraction: f64, score: impl Fn(usize) -> f64) -> f64 {
        let reach = fraction.min(1.0 - fraction).min(0.1);
        let (mut total, mut mass) = (0.0, 0.0);
        for (row, rank) in ranks.iter().enumerate() {
            let near = rank.within(fraction + reach) - rank.within(fraction - reach);
            let weight = self.scores.study.weight(row) * near;
            total += weight * score(row);
            mass += weight;
        }
        total / mass
    }
}
