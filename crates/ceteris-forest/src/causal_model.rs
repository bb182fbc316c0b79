//! A fitted causal forest, and its estimates.

use std::sync::Arc;

use ceteris_core::{
    Arms, Covariates, EffectModel, Effects, Estimate, Result, Rows, Schema, check, validated,
};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::engine::bagging::Bag;
use crate::engine::ensemble::Member;
use crate::engine::jury::{Jury, require_predictions};
use crate::importance::Credit;
use crate::little_bags::{Anchor, BAG_SIZE, effects_and_variances};
use crate::parts::{self, Part};
use crate::{Binned, Binning, Importance};

/// The forest of one treatment against the control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contrast {
    pub anchor: Anchor,
    pub members: Vec<Member<5>>,
    pub credit: Credit,
}

/// A fitted causal forest. It holds no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct CausalForestModel {
    pub(crate) binning: Arc<Binning>,
    pub(crate) arms: Arms,
    pub(crate) unit: f64,
    pub(crate) contrasts: Vec<Contrast>,
}

validated!(CausalForestModel, |model| {
    let fits = |Contrast { members, credit, .. }: &Contrast| {
        credit.fits(&model.binning)
            && !members.is_empty()
            && members.len().is_multiple_of(BAG_SIZE)
            && members.iter().all(|member| member.fits(&model.binning))
    };
    model.contrasts.len() == model.arms.treatments().len() && model.contrasts.iter().all(fits)
});

impl CausalForestModel {
    /// Joins parts that between them hold each tree once, in any order, into exactly the model
    /// that one call of [`fit`](ceteris_core::EffectLearner::fit) gives.
    pub fn merge(parts: impl IntoIterator<Item = Part<Self>>) -> Result<Self> {
        parts::merge(parts, |model, other| {
            for (own, other) in model.contrasts.iter_mut().zip(other.contrasts) {
                own.members.extend(other.members);
                own.credit.absorb(&other.credit);
            }
            (&model.binning, &model.arms, model.unit) == (&other.binning, &other.arms, other.unit)
        })
    }

    /// The effects at each row, with standard errors.
    pub fn estimate(&self, rows: impl Rows) -> Result<EffectEstimates> {
        self.estimates(&*self.binning.apply(rows)?, |_| None)
    }

    /// How much each covariate matters to the effect of the treatment with this label.
    pub fn importance(&self, treatment: &str) -> Result<Importance> {
        Ok(self.contrasts[self.arms.treatment(treatment)?].credit.importance(self.schema()))
    }

    pub(crate) fn estimates<'a>(
        &self,
        binned: &Binned,
        out_of_bag: impl Fn(usize) -> Option<(&'a [Bag], &'a ceteris_core::Groups)>,
    ) -> Result<EffectEstimates> {
        let mut values = Array2::zeros((binned.rows(), self.contrasts.len()));
        let mut std_errors = values.clone();
        for (treatment, Contrast { anchor, members, .. }) in self.contrasts.iter().enumerate() {
            let jury = Jury { members, binned, out_of_bag: out_of_bag(treatment) };
            for (row, [effect, variance]) in
                effects_and_variances(&jury, *anchor).into_iter().enumerate()
            {
                values[[row, treatment]] = self.unit * effect;
                std_errors[[row, treatment]] = self.unit * variance.sqrt();
            }
            require_predictions(values.column(treatment).iter().copied())?;
        }
        Ok(EffectEstimates { effects: Effects::new(self.arms.clone(), values)?, std_errors })
    }
}

impl EffectModel for CausalForestModel {
    fn schema(&self) -> &Schema {
        self.binning.schema()
    }

    fn arms(&self) -> &Arms {
        &self.arms
    }

    fn effects(&self, x: &Covariates) -> Result<Array2<f64>> {
        let binned = self.binning.apply(x)?;
        let mut effects = Array2::zeros((binned.rows(), self.contrasts.len()));
        for (Contrast { anchor, members, .. }, mut column) in
            self.contrasts.iter().zip(effects.columns_mut())
        {
            let mut sums = vec![[0.0; 5]; binned.rows()];
            Jury { members, binned: &binned, out_of_bag: None }.add_to(&mut sums);
            column
                .iter_mut()
                .zip(sums)
                .for_each(|(effect, sums)| *effect = self.unit * anchor.solve(sums).0);
            require_predictions(column.iter().copied())?;
        }
        Ok(effects)
    }
}

/// [`Effects`] with a standard error for each.
///
/// The errors measure how the forest varies from sample to sample, not its bias from smoothing.
/// Intervals built on them cover too seldom where the effect changes quickly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct EffectEstimates {
    effects: Effects,
    std_errors: Array2<f64>,
}

validated!(EffectEstimates, |own| own.std_errors.dim() == own.effects.values().dim()
    && own.std_errors.ncols() == own.effects.arms().treatments().len());

impl EffectEstimates {
    /// Pairs effects with finite errors of the same shape.
    pub fn new(effects: Effects, std_errors: Array2<f64>) -> Result<Self> {
        check::length("standard errors", std_errors.nrows(), effects.values().nrows())?;
        let std_errors = Effects::new(effects.arms().clone(), std_errors)?.values().to_owned();
        Ok(Self { effects, std_errors })
    }

    /// The effects.
    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// The standard errors, in the shape of the effects.
    pub fn std_errors(&self) -> ArrayView2<'_, f64> {
        self.std_errors.view()
    }

    /// The half-widths of normal intervals at a `level` such as 0.95, in the shape of the effects.
    pub fn margins(&self, level: f64) -> Result<Array2<f64>> {
        Ok(&self.std_errors * Estimate::normal(0.0, 1.0).interval_at(level)?.upper)
    }

    /// One row's estimate for the treatment with this label.
    pub fn at(&self, row: usize, treatment: &str) -> Result<Estimate> {
        check::indices(&[row], self.std_errors.nrows())?;
        let cell = [row, self.effects.arms().treatment(treatment)?];
        Ok(Estimate::normal(self.effects.values()[cell], self.std_errors[cell]))
    }
}

/// A causal forest's estimates at its own rows, each from the trees that never saw its cluster.
///
/// A row's outcome still reaches its estimate faintly, through the centring of other rows, and
/// estimates at different rows share data. Tests need
/// [`cross_fit`](ceteris_core::EffectLearner::cross_fit) instead.
#[derive(Clone, Debug, PartialEq)]
pub struct OutOfBag(pub(crate) EffectEstimates);

impl std::ops::Deref for OutOfBag {
    type Target = EffectEstimates;

    fn deref(&self) -> &EffectEstimates {
        &self.0
    }
}
