//! Scoring effect models on held-out R-loss and DR-loss.

use std::fmt;

use ceteris_core::{
    Covariance, EffectModel, Effects, Error, Estimate, HeldOutEffects, Result, Rows, TextTable,
    check, decimals_for,
};
use ndarray::{Array1, ArrayView1, Axis};

use crate::Nuisances;
use crate::nuisances::Residuals;

/// A held-out loss, in the outcome's unit squared.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The weighted mean over rows. Most of it is noise that no model can remove.
    pub value: f64,
    /// How much lower it is than the best constant effect's. The standard error is clustered, and
    /// takes the model as given.
    pub gain: Estimate,
}

/// How one model predicts one treatment's effects.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ModelScore {
    /// The model's name.
    pub model: String,
    /// The treatment's label.
    pub treatment: String,
    /// The R-loss, which weights errors by the variance of the treatment. It is the steadier.
    pub r: Loss,
    /// The DR-loss, whose gain estimates the fall in the effects' mean squared error.
    pub dr: Loss,
}

/// A loss of the form `Σ weight · (response − slope · effect)²` over a study's rows.
#[derive(Clone, Debug)]
struct Criterion {
    /// They add up to 1.
    weights: Array1<f64>,
    response: Array1<f64>,
    slopes: Array1<f64>,
}

impl Criterion {
    fn both(nuisances: &Nuisances, arm: usize) -> Result<[Self; 2]> {
        let study = nuisances.study();
        let dr = Self {
            weights: Array1::from_shape_fn(study.rows(), |row| study.weight(row)),
            response: nuisances.dr_sample(arm)?.target().to_vec().into(),
            slopes: Array1::ones(study.rows()),
        };
        let zeros = || Array1::zeros(study.rows());
        let mut r = Self { weights: zeros(), response: zeros(), slopes: zeros() };
        let Residuals { rows, outcome, treatment } = nuisances.residuals(arm)?;
        for (at, row) in rows.into_iter().enumerate() {
            r.weights[row] = study.weight(row);
            (r.response[row], r.slopes[row]) = (outcome[at], treatment[at]);
        }
        Ok([r, dr].map(|own| Self { weights: &own.weights / own.weights.sum(), ..own }))
    }

    /// The loss of `effects` in the outcome's unit, or with `None` of the best constant.
    fn loss(&self, effects: Option<ArrayView1<'_, f64>>, nuisances: &Nuisances) -> Result<Loss> {
        let unit = nuisances.scale().unit;
        let leverage = &self.weights * &self.slopes;
        let constant = leverage.dot(&self.response) / leverage.dot(&self.slopes);
        let baseline = (&self.response - &self.slopes * constant).pow2();
        let own = effects.map_or_else(
            || baseline.clone(),
            |effects| (&self.response - &self.slopes * &effects / unit).pow2(),
        );
        let gains = baseline - &own;
        let gain = self.weights.dot(&gains);
        let influence = ((gains - gain) * &self.weights).insert_axis(Axis(1));
        let covariance = Covariance::clustered(influence.view(), nuisances.study().units())?;
        let gain = Estimate {
            value: gain * unit * unit,
            std_error: covariance.matrix[[0, 0]].sqrt() * unit * unit,
            degrees_of_freedom: covariance.degrees_of_freedom[0],
        };
        Ok(Loss { value: self.weights.dot(&own) * unit * unit, gain })
    }
}

/// Effect models scored on rows that they were not fitted on, beside the constant effect that fits
/// those rows best. Prints as a table, best first.
///
/// ```
/// use ceteris_core::{EffectLearner, Study};
/// use ceteris_learners::{Comparison, Lasso, Nuisances, RLearner};
/// use ndarray::Array2;
///
/// let x = Array2::from_shape_fn((600, 1), |(row, _)| (row as f64).sin());
/// let outcome = (0..600).map(|row| (row % 2) as f64 * x[[row, 0]] + ((row * row) as f64).cos());
/// let study = Study::builder(&x, (0..600).map(|row| row % 2), outcome).randomized().build()?;
///
/// let nuisances = Nuisances::cross_fit(&study, &Lasso::default())?;
/// let comparison = Comparison::new(&nuisances)?
///     .held_out("R-lasso", &RLearner::new(Lasso::default()).cross_fit(&study)?)?;
/// assert_eq!(comparison.best("1")?.model, "R-lasso");
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Comparison<'a> {
    nuisances: &'a Nuisances,
    /// The R- and DR-loss of each treatment.
    criteria: Vec<[Criterion; 2]>,
    scores: Vec<ModelScore>,
}

impl<'a> Comparison<'a> {
    /// The name under which the constant effect is listed.
    pub const CONSTANT: &'static str = "constant effect";

    /// Starts a comparison on the rows of the nuisances' study.
    pub fn new(nuisances: &'a Nuisances) -> Result<Self> {
        let arms = 1..nuisances.study().arms().count();
        let criteria = arms.map(|arm| Criterion::both(nuisances, arm)).collect::<Result<_>>()?;
        Self { nuisances, criteria, scores: Vec::new() }.score(Self::CONSTANT.into(), None)
    }

    /// Adds a model that was fitted on **other** rows. On its own rows it would look too good.
    pub fn model(self, name: impl Into<String>, model: &dyn EffectModel) -> Result<Self> {
        let x = self.nuisances.study().conform(model.schema())?;
        self.score(name.into(), Some(&Effects::new(model.arms().clone(), model.effects(&x)?)?))
    }

    /// Adds a learner's cross-fitted effects at this study's rows. Its folds' models share rows,
    /// so the standard errors of its gains are only a guide.
    pub fn held_out(self, name: impl Into<String>, effects: &HeldOutEffects) -> Result<Self> {
        self.score(name.into(), Some(effects))
    }

    fn score(mut self, model: String, effects: Option<&Effects>) -> Result<Self> {
        let study = self.nuisances.study();
        if self.scores.iter().any(|score| score.model == model) {
            return Err(Error::setting("name", format!("`{model}` is already in the comparison")));
        }
        if let Some(effects) = effects {
            check::length("effects", effects.values().nrows(), study.rows())?;
            if effects.arms().control() != study.arms().control() {
                let (own, wanted) = (effects.arms().control(), study.arms().control());
                let problem = format!("`{model}` has `{own}` as its control, not `{wanted}`");
                return Err(Error::Design(problem));
            }
        }
        for (treatment, [r, dr]) in study.arms().treatments().iter().zip(&self.criteria) {
            let effects = effects.map(|effects| effects.of(treatment)).transpose()?;
            let (r, dr) = (r.loss(effects, self.nuisances)?, dr.loss(effects, self.nuisances)?);
            let (model, treatment) = (model.clone(), treatment.clone());
            self.scores.push(ModelScore { model, treatment, r, dr });
        }
        Ok(self)
    }

    /// Every model's score for one treatment, from the lowest R-loss to the highest.
    pub fn ranking(&self, treatment: &str) -> Result<Vec<&ModelScore>> {
        self.nuisances.study().arms().treatment(treatment)?;
        let mut own: Vec<_> = self.scores.iter().filter(|s| s.treatment == treatment).collect();
        own.sort_by(|a, b| a.r.value.total_cmp(&b.r.value));
        Ok(own)
    }

    /// The model with the lowest R-loss for one treatment, which may be the constant.
    pub fn best(&self, treatment: &str) -> Result<&ModelScore> {
        Ok(self.ranking(treatment)?[0])
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arms = self.nuisances.study().arms();
        for (index, treatment) in arms.treatments().iter().enumerate() {
            let ranking = self.ranking(treatment).map_err(|_| fmt::Error)?;
            let finest = ranking.iter().map(|score| decimals_for(score.r.gain.std_error)).max();
            let decimals = f.precision().or(finest).unwrap_or_default();
            let title = format!("{treatment} against {}", arms.control());
            let mut table = TextTable::new([
                &title,
                "R-loss",
                "gain",
                "std. error",
                "DR-loss",
                "gain",
                "std. error",
            ]);
            for score in ranking {
                let cells = [score.r, score.dr].into_iter().flat_map(|Loss { value, gain }| {
                    let cell = |figure: f64| format!("{figure:.decimals$}");
                    match score.model.as_str() {
                        Self::CONSTANT => [cell(value), String::new(), String::new()],
                        _ => [value, gain.value, gain.std_error].map(cell),
                    }
                });
                table.row([score.model.clone()].into_iter().chain(cells));
            }
            write!(f, "{}{table}", if index == 0 { "" } else { "\n\n" })?;
        }
        Ok(())
    }
}
