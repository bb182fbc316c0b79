//! Additive penalised splines.

use ceteris_core::{Context, Covariates, Learner, Predictor, Result, Sample, Term, check};
use ndarray::{Array1, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::additive::Backfit;
use super::curve::Curve;
use super::design::MAX_FEATURES;
use super::model::LinearModel;
use super::moments::Equations;
use super::path::cross_validate;
use super::{Problem, Tuning, tuning_setters};

/// This many covariates are always given the chance to bend. Of more, the rest must show a need.
const UNSCREENED: usize = 12;

/// A sum of one smooth curve for each number and one value for each level of a category.
///
/// Each covariate gets its own smoothness, and may become a straight line or be dropped. The
/// overall penalty is cross-validated by cluster. There are no interactions, so under an
/// [`SLearner`](crate::SLearner) the effect is a constant.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_learners::Splines;
/// use ndarray::Array2;
///
/// let x = Array2::from_shape_fn((500, 3), |(row, column)| ((row * (column + 2)) as f64).sin());
/// let y = (0..500).map(|row| x[[row, 1]].powi(2) + 0.1 * ((row * row) as f64).sin());
/// let model = Splines::default().fit(&Sample::new(&x, y)?, &Context::default())?;
/// assert!(model.used().contains(&"x1"));
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Splines {
    pieces: Option<usize>,
    tuning: Tuning,
}

impl Splines {
    tuning_setters!();

    /// Sets the number of cubic pieces in each curve, from 1 to 60. The default grows with the
    /// rows, from 8 at 700 to 16 at 100,000.
    pub fn pieces(self, pieces: usize) -> Self {
        Self { pieces: Some(pieces), ..self }
    }
}

impl Learner for Splines {
    type Model = SplineModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<SplineModel> {
        let mut problem = Problem::new(sample, self.tuning, true, context)?;
        let by_rows = (3.2 * (problem.sample.rows() as f64).powf(0.14)).round().min(16.0);
        let pieces = self.pieces.unwrap_or(by_rows as usize);
        check::within("pieces", pieces, 1..=60)?;
        let mut curves = candidates(&problem, pieces);
        if curves.len() > UNSCREENED {
            curves = screen(&problem, curves, context)?;
        }
        problem.design.curves = curves;
        let model = without_flat_curves(backfit(&problem, context)?);
        Ok(SplineModel { model, is_probability: problem.sample.is_binary() })
    }
}

fn backfit(problem: &Problem, context: &Context) -> Result<LinearModel> {
    let start = |equations: &Equations| Backfit::new(&problem.design, equations);
    let moments = problem.moments(context)?;
    problem.model(cross_validate(&moments, problem.sample.rows(), start, context)?)
}

/// A curve for each number that takes three values or more.
fn candidates(problem: &Problem, pieces: usize) -> Vec<Curve> {
    /// The rows whose quantiles place the knots.
    const SAMPLED: usize = 2048;
    let Problem { sample, design, .. } = problem;
    let (source, positions) = sample.covariates().source();
    // Steps of the golden ratio cannot fall in with a period in the rows' order.
    let spread = |step: usize| {
        ((step as f64 * 0.618_033_988_749_895).fract() * sample.rows() as f64) as usize
    };
    let rows: Vec<_> = (0..sample.rows().min(SAMPLED))
        .map(|step| if sample.rows() > SAMPLED { spread(step) } else { step })
        .map(|row| positions.map_or(row, |positions| positions[row]))
        .collect();
    let curve = |(feature, &(column, term)): (usize, &(usize, Term))| {
        let Term::Value { low, high, .. } = term else { return None };
        let values = source.values(column);
        let present = rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan());
        let mut sorted: Vec<_> =
            present.chain([low, high]).map(|x| design.placements[feature].apply(x)).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        Curve::new(feature, &sorted, pieces)
    };
    design.encoder.terms().iter().enumerate().filter_map(curve).collect()
}

/// The curves along which the residuals of a fit without any vary the most.
fn screen(problem: &Problem, curves: Vec<Curve>, context: &Context) -> Result<Vec<Curve>> {
    /// The standard deviations above chance at which a curve is kept whatever its rank.
    const CLEAR: f64 = 4.0;
    let Problem { sample, design, .. } = problem;
    let mut residuals = backfit(problem, context)?.predict(sample.covariates())?;
    for (row, residual) in residuals.iter_mut().enumerate() {
        *residual = sample.weight(row) * (sample.target()[row] - *residual) / problem.unit;
    }
    let evidence = |curve: Curve| {
        let values = sample.covariates().values(design.encoder.terms()[curve.feature].0);
        let mut pieces = vec![(0.0, 0.0); curve.width()];
        for (&value, residual) in values.iter().zip(&residuals).filter(|(x, _)| !x.is_nan()) {
            let (sum, squares) =
                &mut pieces[curve.piece(design.placements[curve.feature].apply(value))];
            (*sum, *squares) = (*sum + residual, *squares + residual * residual);
        }
        pieces.retain(|&(_, squares)| squares > 0.0);
        let excess: f64 = pieces.iter().map(|(sum, squares)| sum * sum / squares - 1.0).sum();
        (excess / (2.0 * pieces.len().max(1) as f64).sqrt(), curve)
    };
    let mut ranked: Vec<_> = curves.into_par_iter().map(evidence).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut kept, mut width) = (Vec::new(), design.width());
    for (evidence, curve) in ranked {
        width += curve.width();
        if kept.len() < UNSCREENED || (evidence > CLEAR && width <= MAX_FEATURES) {
            kept.push(curve);
        }
    }
    kept.sort_by_key(|curve| curve.feature);
    Ok(kept)
}

fn without_flat_curves(mut model: LinearModel) -> LinearModel {
    let mut features: Vec<_> = (0..model.design.encoder.width()).collect();
    let mut curves = Vec::new();
    for (curve, own) in model.design.curve_features() {
        if model.weights.slice(s![own.clone()]).iter().any(|&weight| weight != 0.0) {
            features.extend(own);
            curves.push(curve.clone());
        }
    }
    features.push(model.design.width());
    model.weights = model.weights.select(Axis(0), &features);
    model.design.curves = curves;
    model
}

/// Fitted [`Splines`]. After a target of zeros and ones, predictions stay between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplineModel {
    model: LinearModel,
    is_probability: bool,
}

impl SplineModel {
    /// The covariates that the predictions depend on.
    pub fn used(&self) -> Vec<&str> {
        let LinearModel { design, weights, .. } = &self.model;
        let bends = |feature| design.curves.iter().any(|curve| curve.feature == feature);
        let mut names: Vec<_> = (design.encoder.terms().iter().enumerate())
            .filter(|&(feature, _)| weights[feature] != 0.0 || bends(feature))
            .map(|(_, (column, _))| design.encoder.schema().fields()[*column].name.as_str())
            .collect();
        names.dedup();
        names
    }
}

impl Predictor for SplineModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        let predictions = self.model.predict(x)?;
        Ok(if self.is_probability { predictions.clamp(0.0, 1.0) } else { predictions })
    }
}
