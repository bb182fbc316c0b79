//! Cross-fitted outcome means and propensities.

use ceteris_core::{
    Context, Error, Folds, Learner, Predictor, Result, Sample, Scale, Study, check,
};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate};

use crate::meta::each;

/// The settings of [`Nuisances`]: the learners, the folds and the seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct NuisanceLearner<O, P = O> {
    outcome: O,
    /// `None` stands for the outcome's learner.
    propensity: Option<P>,
    folds: usize,
    context: Context,
}

impl<L: Learner> NuisanceLearner<L> {
    /// Uses `learner` for the outcomes and, unless they are known, for the propensities.
    pub fn new(learner: L) -> Self {
        let context = Context::default();
        Self { outcome: learner, propensity: None, folds: Folds::DEFAULT, context }
    }
}

impl<O: Learner, P: Learner> NuisanceLearner<O, P> {
    ceteris_core::context_setters!();

    /// Estimates the propensities with a learner of their own. A randomised study ignores it.
    pub fn propensity<L: Learner>(self, learner: L) -> NuisanceLearner<O, L> {
        let Self { outcome, folds, context, .. } = self;
        NuisanceLearner { outcome, propensity: Some(learner), folds, context }
    }

    /// Sets the number of folds for the arms' outcome means (default 5).
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// Fits each arm's outcomes outside each fold, and the propensities unless they are known.
    pub fn fit(&self, study: &Study) -> Result<Nuisances> {
        self.fit_in(study, &self.context)
    }

    /// [`fit`](Self::fit) with the seed and progress handle of `context`.
    pub fn fit_in(&self, study: &Study, context: &Context) -> Result<Nuisances> {
        self.assemble(study, context, |standard| {
            // Arms go by their first rows, so that naming another control changes only signs.
            let first = |arm| standard.assignment().iter().position(|&own| usize::from(own) == arm);
            let firsts: Vec<_> = (0..study.arms().count()).map(first).collect();
            let stratum = |row: usize| {
                let block = study.blocks().map(|blocks| blocks.ids()[row]);
                (firsts[usize::from(study.assignment()[row])], block)
            };
            let folds = Folds::stratified(study.units(), self.folds, context.seed(), stratum)?;
            ArmMeans::fit(&self.outcome, standard, folds, context).map(Means::ByArm)
        })
    }

    /// Fits the outcomes of each treatment and the control together, which is all that an
    /// [`RLearner`](crate::RLearner) needs. A forest does it out of bag, in one fit.
    pub fn fit_marginal(&self, study: &Study) -> Result<Nuisances> {
        self.fit_marginal_in(study, &self.context)
    }

    pub(crate) fn fit_marginal_in(&self, study: &Study, context: &Context) -> Result<Nuisances> {
        self.assemble(study, context, |standard| {
            let sample = standard.outcome_sample()?;
            let means = each(study.arms().treatments().len(), |treatment| {
                let pair = sample.subset(&pair_rows(study, treatment + 1))?;
                let means = self.outcome.held_out(&pair, &context.stage("outcome", treatment))?;
                check::length("base learner's predictions", means.len(), pair.rows())?;
                Ok(means)
            });
            means.map(Means::Marginal)
        })
    }

    fn assemble(
        &self,
        study: &Study,
        context: &Context,
        means: impl FnOnce(&Study) -> Result<Means> + Send,
    ) -> Result<Nuisances> {
        let (standard, scale) = study.standardized();
        let stage = context.stage("propensity", 0);
        let (means, propensities) = rayon::join(
            || means(&standard),
            || match &self.propensity {
                Some(learner) => standard.propensities(learner, &stage),
                None => standard.propensities(&self.outcome, &stage),
            },
        );
        let (means, propensities) = (means?, propensities?);
        let rows = study.rows() as f64;
        let floors = overlap_limits(study).mapv(|limit| limit.min(5.0 / (rows.sqrt() * rows.ln())));
        Ok(Nuisances { study: study.clone(), standard, scale, means, propensities, floors })
    }
}

/// For each arm, the estimated propensity below which a row has no counterparts in it: 0.01, or
/// a tenth of the arm's share if that is less. Known probabilities have no such limit.
pub fn overlap_limits(study: &Study) -> Array1<f64> {
    let mut shares = Array1::<f64>::zeros(study.arms().count());
    if study.probabilities().is_none() {
        for (row, &arm) in study.assignment().iter().enumerate() {
            shares[usize::from(arm)] += study.weight(row) / study.rows() as f64;
        }
    }
    shares.mapv(|share| (share / 10.0).min(0.01))
}

/// Fails if the covariates all but decide between this arm and the control, given some rows with
/// their propensities of the control and of the arm.
pub(crate) fn require_some_overlap(
    study: &Study,
    arm: usize,
    rows: impl Iterator<Item = (usize, [f64; 2])>,
) -> Result<()> {
    /// The least share of rows that could have been in either arm.
    const NEEDED: f64 = 0.05;
    let limits = overlap_limits(study);
    let surplus = rows.map(|(row, [control, treated])| {
        study.weight(row) * (f64::from(control >= limits[0] && treated >= limits[arm]) - NEEDED)
    });
    if surplus.sum::<f64>() >= 0.0 {
        return Ok(());
    }
    let labels = study.arms().labels();
    Err(Error::Overlap(format!(
        "no overlap: the covariates all but decide between arms `{}` and `{}`; check for one \
         that records the treatment, or declare the study `randomized` if it was",
        labels[0], labels[arm]
    )))
}

/// The rows of one arm and of the control.
pub(crate) fn pair_rows(study: &Study, arm: usize) -> Vec<usize> {
    (0..study.rows()).filter(|&row| [0, arm].contains(&study.assignment()[row].into())).collect()
}

/// Each row's mean outcome under each arm, predicted from the other folds, on the standard
/// [scale](Nuisances::scale).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArmMeans {
    /// The folds that were held out.
    pub folds: Folds,
    /// A row for each row of the study, and a column for each arm.
    pub values: Array2<f64>,
    /// Each fold's mean prediction for each arm, at rows common to all folds. A fold's level is
    /// low just when its own outcomes are high, which a standard error must allow for.
    pub fold_levels: Array2<f64>,
}

impl ArmMeans {
    fn fit(learner: &impl Learner, study: &Study, folds: Folds, context: &Context) -> Result<Self> {
        /// How many rows the folds' models are compared on.
        const COMMON: usize = 2_000;
        let sample = study.outcome_sample()?;
        let common: Vec<_> = (0..study.rows()).step_by(study.rows().div_ceil(COMMON)).collect();
        let parts = folds.map(context, |fold, context| {
            let x = study.covariates().subset(&[&fold.held_out[..], &common].concat())?;
            let mut all = Array2::zeros((x.rows(), study.arms().count()));
            for (arm, mut column) in all.columns_mut().into_iter().enumerate() {
                let rows = fold.training_in(study, arm)?;
                let model = learner.fit(&sample.subset(&rows)?, &context.stage("arm", rows[0]))?;
                column.assign(&model.predict_checked(&x)?);
            }
            let (held_out, at_common) = all.view().split_at(Axis(0), fold.held_out.len());
            Ok((held_out.to_owned(), at_common.sum_axis(Axis(0)) / common.len() as f64))
        })?;
        let (parts, levels): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let levels: Vec<_> = levels.iter().map(|level| level.view().insert_axis(Axis(0))).collect();
        let fold_levels = concatenate(Axis(0), &levels).map_err(Error::other)?;
        Ok(Self { values: folds.scatter(&parts)?, fold_levels, folds })
    }
}

#[derive(Clone, Debug)]
enum Means {
    ByArm(ArmMeans),
    /// For each treatment, the mean at each of its [`pair_rows`], whichever arm that is in.
    Marginal(Vec<Array1<f64>>),
}

/// A study's outcome means and propensities, each row's from fits that did not see its cluster.
///
/// They are the costly part of an [`RLearner`](crate::RLearner), a [`DrLearner`](crate::DrLearner)
/// and a [`Comparison`](crate::Comparison), so fit them once and share them.
#[derive(Clone, Debug)]
pub struct Nuisances {
    study: Study,
    /// The study with its outcome on `scale`.
    standard: Study,
    scale: Scale,
    means: Means,
    propensities: Array2<f64>,
    floors: Array1<f64>,
}

impl Nuisances {
    /// Cross-fits over five folds with seed 0. [`NuisanceLearner`] has the settings.
    pub fn cross_fit(study: &Study, learner: &impl Learner) -> Result<Self> {
        NuisanceLearner::new(learner).fit(study)
    }

    /// The study.
    pub fn study(&self) -> &Study {
        &self.study
    }

    /// The scale on which outcomes were fitted.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// Each row's probability of each arm, known or estimated.
    pub fn propensities(&self) -> ArrayView2<'_, f64> {
        self.propensities.view()
    }

    /// The least that each arm's propensity counts as: its [`overlap_limits`], or `5 / (√n ln n)`
    /// if that is less, which vanishes as the study grows (Gruber and others 2022). It is 0 for
    /// known probabilities.
    pub fn floors(&self) -> ArrayView1<'_, f64> {
        self.floors.view()
    }

    /// The mean outcomes under each arm. Fails after [`NuisanceLearner::fit_marginal`].
    pub fn arm_means(&self) -> Result<&ArmMeans> {
        match &self.means {
            Means::ByArm(means) => Ok(means),
            Means::Marginal(_) => {
                let problem = "hold no means by arm; make them with `fit`, not `fit_marginal`";
                Err(Error::setting("nuisances", problem))
            }
        }
    }

    fn propensity(&self, row: usize, arm: usize) -> f64 {
        self.propensities[[row, arm]].max(self.floors[arm])
    }

    fn require_some_overlap(&self, arm: usize, rows: &[usize]) -> Result<()> {
        let of_row = |&row: &usize| (row, [0, arm].map(|arm| self.propensities[[row, arm]]));
        require_some_overlap(&self.study, arm, rows.iter().map(of_row))
    }

    /// The residuals of outcome and treatment among the rows of `arm` and the control.
    pub(crate) fn residuals(&self, arm: usize) -> Result<Residuals> {
        let rows = pair_rows(&self.study, arm);
        self.require_some_overlap(arm, &rows)?;
        let residual = |(at, &row): (usize, &usize)| {
            let treated = self.propensity(row, arm);
            let share = treated / (treated + self.propensity(row, 0));
            let mean = match &self.means {
                Means::ByArm(ArmMeans { values, .. }) => {
                    values[[row, 0]] + share * (values[[row, arm]] - values[[row, 0]])
                }
                Means::Marginal(means) => means[arm - 1][at],
            };
            let is_treated = self.study.assignment()[row] != 0;
            (self.standard.outcome()[row] - mean, f64::from(is_treated) - share)
        };
        let (outcome, treatment) = rows.iter().enumerate().map(residual).unzip();
        Ok(Residuals { rows, outcome, treatment })
    }

    /// The regression whose weighted squared error is the R-loss of `arm`, on the standard scale.
    pub(crate) fn r_sample(&self, arm: usize) -> Result<Sample> {
        let Residuals { rows, outcome, treatment } = self.residuals(arm)?;
        let pair = self.standard.outcome_sample()?.subset(&rows)?;
        let weights = treatment.iter().enumerate().map(|(at, w)| pair.weight(at) * w * w);
        pair.with_target(outcome.iter().zip(&treatment).map(|(y, w)| y / w))?.with_weights(weights)
    }

    /// Each row's doubly robust view of the effect of `arm`, on the standard scale.
    pub(crate) fn dr_sample(&self, arm: usize) -> Result<Sample> {
        let means = &self.arm_means()?.values;
        self.require_some_overlap(arm, &pair_rows(&self.study, arm))?;
        let under = |row: usize, arm: usize| {
            let is_own = usize::from(self.study.assignment()[row]) == arm;
            let residual = self.standard.outcome()[row] - means[[row, arm]];
            means[[row, arm]] + if is_own { residual / self.propensity(row, arm) } else { 0.0 }
        };
        self.standard.sample((0..self.study.rows()).map(|row| under(row, arm) - under(row, 0)))
    }
}

/// What the covariates leave unexplained, at each of some rows.
pub(crate) struct Residuals {
    pub rows: Vec<usize>,
    pub outcome: Vec<f64>,
    pub treatment: Vec<f64>,
}
