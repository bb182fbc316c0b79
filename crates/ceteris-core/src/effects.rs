//! The traits of a learner of conditional effects and its model, and what they return.

use std::fmt;

use ndarray::{Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{
    Arms, Context, Covariates, Error, Folds, Result, Rows, Schema, Study, TextTable, check,
    decimals_for,
};

/// A way to learn how each treatment's effect depends on the covariates.
pub trait EffectLearner: Send + Sync {
    /// What fitting returns.
    type Model: EffectModel;

    /// Fits with the seed and progress handle of `context`.
    fn fit_in(&self, study: &Study, context: &Context) -> Result<Self::Model>;

    /// The seed and progress handle that [`fit`](Self::fit) and [`cross_fit`](Self::cross_fit) use.
    fn context(&self) -> Context {
        Context::default()
    }

    /// Fits a model for predicting new rows.
    fn fit(&self, study: &Study) -> Result<Self::Model> {
        self.fit_in(study, &self.context())
    }

    /// Predicts the study's own rows, each from a refit of the whole pipeline that saw nothing of
    /// its fold's outcomes. Five folds keep clusters and small blocks whole.
    fn cross_fit(&self, study: &Study) -> Result<HeldOutEffects> {
        let context = self.context();
        self.cross_fit_in(study, Folds::of_study(study, Folds::DEFAULT, context.seed())?, &context)
    }

    /// [`cross_fit`](Self::cross_fit) over given folds.
    fn cross_fit_in(
        &self,
        study: &Study,
        folds: Folds,
        context: &Context,
    ) -> Result<HeldOutEffects> {
        check::length("folds", folds.ids().len(), study.rows())?;
        let values = folds.cross_fit(context, |fold, context| {
            let model = self.fit_in(&study.subset(&fold.training)?, context)?;
            model.effects(&study.covariates().subset(&fold.held_out)?)
        })?;
        Ok(HeldOutEffects { effects: Effects::new(study.arms().clone(), values)?, folds })
    }
}

/// A fitted model of each treatment's effect against the control.
pub trait EffectModel: Send + Sync {
    /// The covariates that the model was fitted on.
    fn schema(&self) -> &Schema;

    /// The arms that it compares.
    fn arms(&self) -> &Arms;

    /// A column of effects for each treatment. Callers want [`predict`](Self::predict), which
    /// first matches the rows to the [`schema`](Self::schema).
    fn effects(&self, x: &Covariates) -> Result<Array2<f64>>;

    /// The conditional average effect of each treatment at each row.
    fn predict(&self, rows: impl Rows) -> Result<Effects>
    where
        Self: Sized,
    {
        Effects::new(self.arms().clone(), self.effects(&rows.conform(self.schema())?)?)
    }
}

/// Each treatment's estimated effect at each of some rows. Prints as a summary of their spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    arms: Arms,
    values: Array2<f64>,
}

impl Effects {
    /// Labels a matrix with a column of finite effects for each treatment.
    pub fn new(arms: Arms, values: Array2<f64>) -> Result<Self> {
        check::length("effects", values.ncols(), arms.treatments().len())?;
        match values.indexed_iter().find(|(_, value)| !value.is_finite()) {
            Some(((row, _), _)) => Err(Error::value("effects", row, "is not finite")),
            None => Ok(Self { arms, values }),
        }
    }

    /// The arms that are compared.
    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    /// A row for each row predicted, and a column for each treatment.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The effects of the treatment with this label.
    pub fn of(&self, treatment: &str) -> Result<ArrayView1<'_, f64>> {
        Ok(self.values.column(self.arms.treatment(treatment)?))
    }

    /// The effects of the one treatment of a two-arm study. Fails if there are several.
    pub fn only(&self) -> Result<ArrayView1<'_, f64>> {
        match self.arms.treatments() {
            [_] => Ok(self.values.column(0)),
            all => Err(Error::setting("treatment", format!("name one of {}", check::list(all)))),
        }
    }
}

impl fmt::Display for Effects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("effect against {}", self.arms.control());
        let mut table = TextTable::new([&title, "mean", "std. dev.", "10%", "median", "90%"]);
        for (label, effects) in self.arms.treatments().iter().zip(self.values.columns()) {
            let Some(mean) = effects.mean() else { continue };
            let mut sorted = effects.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            let quantile = |q: f64| sorted[(q * (sorted.len() - 1) as f64).round() as usize];
            let spread = effects.std(0.0);
            let decimals = f.precision().unwrap_or_else(|| decimals_for(spread.max(mean.abs())));
            let figures = [mean, spread, quantile(0.1), quantile(0.5), quantile(0.9)];
            let cells = figures.map(|figure| format!("{figure:.decimals$}"));
            table.row([label].into_iter().chain(&cells));
        }
        write!(f, "{table}")
    }
}

/// [`Effects`] at a study's own rows, none of which depends on the outcomes of its row's fold.
///
/// Only [`EffectLearner::cross_fit`] makes these, so in-sample predictions cannot pass for them.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldOutEffects {
    effects: Effects,
    folds: Folds,
}

impl HeldOutEffects {
    /// The folds that were held out.
    pub fn folds(&self) -> &Folds {
        &self.folds
    }
}

impl std::ops::Deref for HeldOutEffects {
    type Target = Effects;

    fn deref(&self) -> &Effects {
        &self.effects
    }
}

impl fmt::Display for HeldOutEffects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.effects.fmt(f)
    }
}
