//! The honest causal forest.

use std::sync::Arc;

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, EffectModel, Effects, Error, Estimate, Learner,
    Result, Rows, Schema, Study, check,
};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::engine::bagging::Bag;
use crate::engine::ensemble::{Jury, MAX_TREES, Member, Nursery, require_predictions};
use crate::engine::grower::Growth;
use crate::engine::rule::{Case, Slope, on_grid, slope_moments};
use crate::importance::Credit;
use crate::little_bags::{Anchor, BAG_SIZE, effects_and_variances};
use crate::regression::{LOPSIDED_PENALTY, default_candidates};
use crate::{Binned, Binning, Forest, Honesty, Importance};

/// The settings of an honest causal forest with local centring (Athey, Tibshirani and Wager 2019).
///
/// The outcome and the treatment are first centred on held-out estimates of their means; known
/// probabilities are used as they are. Each treatment then gets a forest against the control,
/// whose trees split where the effect changes and fill their leaves from other clusters.
///
/// ```
/// use ceteris_core::{EffectLearner, Study};
/// use ceteris_forest::CausalForest;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((2000, 1), |(row, _)| row as f64);
/// let treated = (0..2000).map(|row| row % 2 == 1);
/// let outcome = (0..2000).map(|row| f64::from(row % 2 == 1 && row >= 1000));
/// let study = Study::builder(&x, treated, outcome).randomized().build()?;
///
/// let model = CausalForest::default().trees(200).seed(7).fit(&study)?;
/// let effect = model.estimate(array![[1500.0]])?.at(0, "true")?;
/// assert!((effect.value - 1.0).abs() < 0.1);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CausalForest<L = Forest> {
    nuisance: Option<L>,
    settings: Settings,
    context: Context,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    trees: Option<usize>,
    sample_fraction: f64,
    min_leaf: usize,
    candidates: Option<usize>,
}

impl Default for CausalForest {
    fn default() -> Self {
        let settings =
            Settings { trees: None, sample_fraction: 0.5, min_leaf: 5, candidates: None };
        Self { nuisance: None, settings, context: Context::default() }
    }
}

impl<L: Learner> CausalForest<L> {
    ceteris_core::context_setters!();

    /// Sets the number of trees for each treatment, which is rounded up to an even number. The
    /// default falls from 2,000 at 50,000 rows to 200 at 500,000.
    pub fn trees(mut self, trees: usize) -> Self {
        self.settings.trees = Some(trees);
        self
    }

    /// Sets the share of clusters drawn for each tree: at most, and by default, a half.
    pub fn sample_fraction(mut self, fraction: f64) -> Self {
        self.settings.sample_fraction = fraction;
        self
    }

    /// Sets the fewest splitting rows of each arm in a leaf (default 5).
    pub fn min_leaf(mut self, rows: usize) -> Self {
        self.settings.min_leaf = rows;
        self
    }

    /// Sets how many of `p` covariates each node draws to choose from (default √p + 20).
    pub fn candidates(mut self, covariates: usize) -> Self {
        self.settings.candidates = Some(covariates);
        self
    }

    /// Sets the learner of the outcome's mean and of unknown propensities. The default is an
    /// honest forest with a quarter as many trees, and at least 50.
    pub fn nuisance<M: Learner>(self, learner: M) -> CausalForest<M> {
        CausalForest { nuisance: Some(learner), settings: self.settings, context: self.context }
    }

    /// Fits, and also estimates each row's effects from the trees that never saw its cluster.
    pub fn fit_with_out_of_bag(&self, study: &Study) -> Result<(CausalForestModel, OutOfBag)> {
        let (model, bags) = self.grow(study, &self.context)?;
        let binned = model.binning.apply(study)?;
        let estimates = model.estimates(&binned, |arm| Some((&bags[arm][..], study.units())))?;
        Ok((model, OutOfBag(estimates)))
    }

    fn grow(&self, study: &Study, context: &Context) -> Result<(CausalForestModel, Vec<Vec<Bag>>)> {
        let Settings { trees, sample_fraction, min_leaf, candidates } = self.settings;
        let trees = trees.unwrap_or((100_000_000 / study.rows()).clamp(200, 2000));
        check::within("trees", trees, 1..=MAX_TREES)?;
        check::within("min_leaf", min_leaf, 1..=Covariates::MAX_ROWS)?;
        check::within("candidates", candidates.unwrap_or(1), 1..=usize::from(u16::MAX))?;
        check::within("sample_fraction", sample_fraction, 1e-6..=0.5)?;
        let binned = Binned::of(study.covariates())?;
        let growth = Growth {
            candidates: candidates.unwrap_or(default_candidates(binned.stride())),
            lopsided_penalty: LOPSIDED_PENALTY,
            weighted: study.weights().is_some(),
            ..Growth::new(&binned, min_leaf)
        };

        let (study, scale) = study.standardized();
        let centered = match &self.nuisance {
            Some(learner) => center(&study, learner, context)?,
            None => center(&study, &Forest::default().trees((trees / 4).max(50)), context)?,
        };
        let (mut contrasts, mut bags) = (Vec::new(), Vec::new());
        for (treatment, cases) in centered.iter().enumerate() {
            let anchor = anchor(cases, study.arms(), treatment + 1)?;
            let nursery = Nursery {
                binned: &binned,
                cases,
                clusters: study.units(),
                growth: growth.clone(),
                honesty: Honesty::SplitSample,
                sample_fraction,
                bag_size: BAG_SIZE,
                context: &context.stage("effect", treatment),
            };
            let count = trees.div_ceil(BAG_SIZE);
            let task = context.task("trees", count * BAG_SIZE);
            let crop = nursery.grow::<Slope, 5>(0..count, slope_moments, &task)?;
            contrasts.push(Contrast { anchor, members: crop.members, credit: crop.credit });
            bags.push(crop.bags);
        }
        let (binning, arms) = (Arc::clone(binned.binning()), study.arms().clone());
        Ok((CausalForestModel { binning, arms, unit: scale.unit, contrasts }, bags))
    }
}

/// For each treatment, every row's centred outcome and treatment. Other arms get no weight.
fn center(study: &Study, learner: &impl Learner, context: &Context) -> Result<Vec<Vec<Case>>> {
    let propensities = study.propensities(learner, &context.stage("propensity", 0))?;
    let sample = study.outcome_sample()?;
    let one_treatment = |arm: usize| {
        let arm_of = |row: usize| usize::from(study.assignment()[row]);
        let rows: Vec<_> =
            (0..study.rows()).filter(|&row| [0, arm].contains(&arm_of(row))).collect();
        let pair = if rows.len() < study.rows() { &sample.subset(&rows)? } else { &sample };
        let means = learner.held_out(pair, &context.stage("outcome", arm))?;
        check::length("base learner's predictions", means.len(), rows.len())?;
        let mut cases = vec![Case::default(); study.rows()];
        for (row, mean) in rows.into_iter().zip(means) {
            let treatment = centered_treatment(study, &propensities, row, arm).unwrap_or(0.0);
            cases[row] = Case {
                row: row as u32,
                outcome: on_grid(study.outcome()[row] - mean),
                treatment: treatment as f32,
                weight: study.weight(row) as f32,
            };
        }
        Ok(cases)
    };
    (1..study.arms().count()).map(one_treatment).collect()
}

/// A row's indicator of `arm` less its probability, among that arm and the control. `None` for a
/// row of another arm.
pub(crate) fn centered_treatment(
    study: &Study,
    propensities: &Array2<f64>,
    row: usize,
    arm: usize,
) -> Option<f64> {
    let [control, treated] = [0, arm].map(|arm| propensities[[row, arm]].max(1e-9));
    match usize::from(study.assignment()[row]) {
        0 => Some(-treated / (control + treated)),
        own => (own == arm).then_some(control / (control + treated)),
    }
}

/// Fails unless the covariates leave some of the assignment unexplained, given each row's centred
/// treatment and weight.
pub(crate) fn require_overlap(
    treatments: impl Iterator<Item = (f64, f64)>,
    arms: &Arms,
    arm: usize,
) -> Result<()> {
    let [mass, treated, squares] =
        treatments.fold([0.0; 3], |[mass, treated, squares], (w, weight)| {
            [mass + weight, treated + weight * f64::from(w > 0.0), squares + weight * w * w]
        });
    if squares / (treated * (1.0 - treated / mass)) > 0.02 {
        Ok(())
    } else {
        Err(no_overlap(arms, arm))
    }
}

fn no_overlap(arms: &Arms, arm: usize) -> Error {
    Error::Overlap(format!(
        "the covariates all but determine who is in `{}` and who in `{}`, so the arms have no \
         comparable units; leave out any covariate that records the treatment",
        arms.labels()[arm],
        arms.control()
    ))
}

fn anchor(cases: &[Case], arms: &Arms, arm: usize) -> Result<Anchor> {
    let add = |sums: [f64; 5], own: [f64; 5]| std::array::from_fn(|i| sums[i] + own[i]);
    let sums = cases.iter().map(slope_moments).fold([0.0; 5], add);
    check::finite("base learner's predictions", &sums)?;
    require_overlap(cases.iter().map(|c| (c.treatment.into(), c.weight.into())), arms, arm)?;
    Anchor::new(sums).ok_or_else(|| no_overlap(arms, arm))
}

impl<L: Learner> EffectLearner for CausalForest<L> {
    type Model = CausalForestModel;

    fn fit_in(&self, study: &Study, context: &Context) -> Result<CausalForestModel> {
        Ok(self.grow(study, context)?.0)
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}

/// The forest of one treatment against the control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Contrast {
    anchor: Anchor,
    members: Vec<Member<5>>,
    credit: Credit,
}

/// A fitted causal forest. It holds no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CausalForestModel {
    binning: Arc<Binning>,
    arms: Arms,
    unit: f64,
    contrasts: Vec<Contrast>,
}

impl CausalForestModel {
    /// The effects at each row, with standard errors.
    pub fn estimate(&self, rows: impl Rows) -> Result<EffectEstimates> {
        self.estimates(&*self.binning.apply(rows)?, |_| None)
    }

    /// How much each covariate matters to the effect of the treatment with this label.
    pub fn importance(&self, treatment: &str) -> Result<Importance> {
        Ok(self.contrasts[self.arms.treatment(treatment)?].credit.importance(self.schema()))
    }

    fn estimates<'a>(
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
pub struct EffectEstimates {
    effects: Effects,
    std_errors: Array2<f64>,
}

impl EffectEstimates {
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
pub struct OutOfBag(EffectEstimates);

impl std::ops::Deref for OutOfBag {
    type Target = EffectEstimates;

    fn deref(&self) -> &EffectEstimates {
        &self.0
    }
}
