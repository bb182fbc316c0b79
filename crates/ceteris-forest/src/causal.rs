//! The honest causal forest.

use std::ops::Range;
use std::sync::Arc;

use ceteris_core::{
    Arms, Context, Covariates, EffectLearner, Error, Learner, Result, Study, check,
};
use ndarray::Array2;

use crate::causal_model::Contrast;
use crate::engine::bagging::Bag;
use crate::engine::ensemble::{MAX_TREES, Nursery};
use crate::engine::grower::Growth;
use crate::engine::rule::{Case, Slope, on_grid, slope_moments};
use crate::little_bags::{Anchor, BAG_SIZE};
use crate::parts::{Part, Place};
use crate::regression::{LOPSIDED_PENALTY, default_candidates, default_min_leaf};
use crate::{Binned, CausalForestModel, Forest, Honesty, Neighborhoods, OutOfBag};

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
    min_leaf: Option<usize>,
    candidates: Option<usize>,
}

impl Default for CausalForest {
    fn default() -> Self {
        let settings =
            Settings { trees: None, sample_fraction: 0.5, min_leaf: None, candidates: None };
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

    /// Sets the fewest splitting rows of each arm in a leaf (default 5, or 5 for each million rows).
    pub fn min_leaf(mut self, rows: usize) -> Self {
        self.settings.min_leaf = Some(rows);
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
        let (model, bags) = self.prepare(study, &self.context)?.grow_all()?;
        let binned = model.binning.apply(study)?;
        let estimates = model.estimates(&binned, |arm| Some((&bags[arm][..], study.units())))?;
        Ok((model, OutOfBag(estimates)))
    }

    /// Grows only the trees with these numbers, for [`CausalForestModel::merge`] to join to the
    /// rest. Trees come in pairs, so a part starts at an even number. Every part repeats the
    /// centring.
    pub fn fit_part(&self, study: &Study, trees: Range<usize>) -> Result<Part<CausalForestModel>> {
        let total = self.tree_count(study)?;
        let mut place = Place::new(trees.clone(), total)?;
        if !trees.start.is_multiple_of(BAG_SIZE)
            || !(trees.end == total || trees.end.is_multiple_of(BAG_SIZE))
        {
            let problem = format!("come in pairs, which the part {trees:?} would separate");
            return Err(Error::setting("trees", problem));
        }
        let centered = self.prepare(study, &self.context)?;
        (0..centered.cases.len()).for_each(|treatment| place.record(&centered.nursery(treatment)));
        Ok(Part { place, model: centered.grow(trees)?.0 })
    }

    /// Grows the same trees as [`fit`](EffectLearner::fit) for the treatment with this label, and
    /// keeps the rows in their leaves: the treated and controls on whom each effect rests.
    pub fn neighborhoods(&self, study: &Study, treatment: &str) -> Result<Neighborhoods> {
        let treatment = study.arms().treatment(treatment)?;
        let centered = self.prepare(study, &self.context)?;
        Neighborhoods::grow::<Slope>(&centered.nursery(treatment), centered.trees)
    }

    fn tree_count(&self, study: &Study) -> Result<usize> {
        let trees = self.settings.trees.unwrap_or((100_000_000 / study.rows()).clamp(200, 2000));
        check::within("trees", trees, 1..=MAX_TREES).map(|()| trees)
    }

    fn prepare<'a>(&self, study: &'a Study, context: &Context) -> Result<Centered<'a>> {
        let Settings { sample_fraction, min_leaf, candidates, .. } = self.settings;
        let (trees, min_leaf) =
            (self.tree_count(study)?, min_leaf.unwrap_or(default_min_leaf(study.rows())));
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

        let (standardized, scale) = study.standardized();
        let cases = match &self.nuisance {
            Some(learner) => center(&standardized, learner, context)?,
            None => center(&standardized, &Forest::default().trees((trees / 4).max(50)), context)?,
        };
        let anchor = |(cases, arm): (&Vec<_>, usize)| anchor(cases, study.arms(), arm);
        Ok(Centered {
            anchors: cases.iter().zip(1..).map(anchor).collect::<Result<_>>()?,
            contexts: (0..cases.len())
                .map(|treatment| context.stage("effect", treatment))
                .collect(),
            study,
            binned,
            growth,
            trees,
            sample_fraction,
            unit: scale.unit,
            cases,
        })
    }
}

/// A checked forest and its centred study, ready to grow. Vectors have an entry for each treatment.
struct Centered<'a> {
    study: &'a Study,
    binned: Arc<Binned>,
    growth: Growth,
    trees: usize,
    sample_fraction: f64,
    unit: f64,
    cases: Vec<Vec<Case>>,
    anchors: Vec<Anchor>,
    contexts: Vec<Context>,
}

impl Centered<'_> {
    fn nursery(&self, treatment: usize) -> Nursery<'_> {
        Nursery {
            binned: &self.binned,
            cases: &self.cases[treatment],
            clusters: self.study.units(),
            growth: self.growth.clone(),
            honesty: Honesty::SplitSample,
            sample_fraction: self.sample_fraction,
            bag_size: BAG_SIZE,
            context: &self.contexts[treatment],
        }
    }

    fn grow_all(&self) -> Result<(CausalForestModel, Vec<Vec<Bag>>)> {
        self.grow(0..self.trees)
    }

    fn grow(&self, trees: Range<usize>) -> Result<(CausalForestModel, Vec<Vec<Bag>>)> {
        let pairs = trees.start / BAG_SIZE..trees.end.div_ceil(BAG_SIZE);
        let (mut contrasts, mut bags) = (Vec::new(), Vec::new());
        for (treatment, &anchor) in self.anchors.iter().enumerate() {
            let nursery = self.nursery(treatment);
            let task = nursery.context.task("trees", pairs.len() * BAG_SIZE);
            let crop = nursery.grow::<Slope, _>(pairs.clone(), &task, |sapling| {
                Ok(sapling.means(slope_moments))
            })?;
            contrasts.push(Contrast { anchor, members: crop.members, credit: crop.credit });
            bags.push(crop.bags);
        }
        let (binning, arms) = (Arc::clone(self.binned.binning()), self.study.arms().clone());
        Ok((CausalForestModel { binning, arms, unit: self.unit, contrasts }, bags))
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
        Ok(self.prepare(study, context)?.grow_all()?.0)
    }

    fn context(&self) -> Context {
        self.context.clone()
    }
}
