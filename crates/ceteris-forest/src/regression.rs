//! Ordinary and honest regression forests.

use std::ops::Range;
use std::sync::Arc;

use ceteris_core::{
    Context, Covariates, Error, Learner, Predictor, Result, Rows, Sample, Scale, check, validated,
};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::engine::ensemble::{Crop, MAX_TREES, Member, Nursery, Sapling};
use crate::engine::grower::Growth;
use crate::engine::jury::{Jury, require_predictions};
use crate::engine::monotone::{self, Monotone};
use crate::engine::rule::{Case, Mean, on_grid};
use crate::importance::Credit;
use crate::parts::{self, Part, Place};
use crate::{Binned, Binning, Honesty, Importance, Neighborhoods};

/// What a lopsided split must gain, in units of noise, before an honest tree considers it.
pub(crate) const LOPSIDED_PENALTY: f32 = 12.0;

/// The number of lanes that a node of an honest tree chooses from by default: all of a few dozen.
pub(crate) fn default_candidates(lanes: usize) -> usize {
    lanes.isqrt() + 20
}

/// The fewest splitting rows in an honest leaf by default. Past a million rows the leaves grow with
/// the data and the trees do not, which bounds a model's size and keeps it in the cache.
pub(crate) fn default_min_leaf(rows: usize) -> usize {
    (rows / 200_000).max(5)
}

/// The settings of a regression forest, honest by default.
///
/// On a target of zeros and ones it estimates a probability, and
/// [`ClassModel`](ceteris_core::ClassModel) extends that to several classes.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Forest {
    trees: Option<usize>,
    honesty: Honesty,
    sample_fraction: Option<f64>,
    min_leaf: Option<usize>,
    min_split: usize,
    candidates: Option<usize>,
    monotone: Monotone,
    random_splits: bool,
}

impl Default for Forest {
    fn default() -> Self {
        Self {
            trees: None,
            honesty: Honesty::default(),
            sample_fraction: None,
            min_leaf: None,
            monotone: Monotone::default(),
            random_splits: false,
            min_split: 2,
            candidates: None,
        }
    }
}

impl Forest {
    /// Breiman's random forest: bootstrap samples, a third of the covariates at each node, and
    /// splits until a node has five rows or fewer.
    pub fn breiman() -> Self {
        Self { honesty: Honesty::None, min_leaf: Some(1), min_split: 6, ..Self::default() }
    }

    /// Sets the number of trees. The default falls from 500 at 40,000 rows to 100 at 200,000.
    pub fn trees(self, trees: usize) -> Self {
        Self { trees: Some(trees), ..self }
    }

    /// Sets how the rows that fill the leaves are kept from choosing the splits.
    pub fn honesty(self, honesty: Honesty) -> Self {
        Self { honesty, ..self }
    }

    /// Sets the share of clusters drawn for each tree: by default a half under
    /// [`Honesty::SplitSample`], and otherwise as many as there are.
    pub fn sample_fraction(self, fraction: f64) -> Self {
        Self { sample_fraction: Some(fraction), ..self }
    }

    /// Sets the fewest splitting rows in a leaf (default 5, or 5 for each million rows).
    pub fn min_leaf(self, rows: usize) -> Self {
        Self { min_leaf: Some(rows), ..self }
    }

    /// Sets the fewest rows in a node that may be split.
    pub fn min_split(self, rows: usize) -> Self {
        Self { min_split: rows, ..self }
    }

    /// Sets how many covariates each node draws to choose from, known elsewhere as `mtry`. Of `p`,
    /// the default is √p + 20 for an honest forest, and p/3 otherwise.
    pub fn candidates(self, covariates: usize) -> Self {
        Self { candidates: Some(covariates), ..self }
    }

    /// Makes predictions never fall as this covariate rises. Trees then have at most 512 leaves.
    pub fn increasing(self, covariate: impl Into<String>) -> Self {
        Self { monotone: self.monotone.with(covariate, 1.0), ..self }
    }

    /// Makes predictions never rise as this covariate rises. Trees then have at most 512 leaves.
    pub fn decreasing(self, covariate: impl Into<String>) -> Self {
        Self { monotone: self.monotone.with(covariate, -1.0), ..self }
    }

    /// Draws the splits without looking at the target: a covariate at random, cut between two
    /// random rows. Such a forest smooths like a kernel, and has no importance to report.
    pub fn random_splits(self) -> Self {
        Self { random_splits: true, ..self }
    }

    /// Fails if there are monotone constraints, which `feature` could not keep.
    pub(crate) fn require_unconstrained(&self, feature: &str) -> Result<()> {
        if self.monotone.is_empty() {
            return Ok(());
        }
        Err(Error::setting("monotone", format!("constraints cannot be combined with {feature}")))
    }

    /// Grows only the trees with these numbers, for [`ForestModel::merge`] to join to the rest.
    pub fn fit_part(
        &self,
        sample: &Sample,
        context: &Context,
        trees: Range<usize>,
    ) -> Result<Part<ForestModel>> {
        let plot = Plot::new(self, sample)?;
        let mut place = Place::new(trees.clone(), plot.trees)?;
        place.record(&plot.nursery(context));
        let crop = plot.grow(trees.clone(), context, &context.task("trees", trees.len()))?;
        Ok(Part { place, model: plot.into_model(crop) })
    }

    /// Grows the same trees as [`fit`](Learner::fit), and keeps the rows in their leaves.
    pub fn neighborhoods(&self, sample: &Sample, context: &Context) -> Result<Neighborhoods> {
        self.require_unconstrained("neighborhoods")?;
        let plot = Plot::new(self, sample)?;
        Neighborhoods::grow::<Mean>(&plot.nursery(context), plot.trees)
    }

    pub(crate) fn tree_count(&self, rows: usize) -> usize {
        self.trees.unwrap_or((20_000_000 / rows).clamp(100, 500))
    }

    /// Fits, and also predicts each row from the trees that never saw its cluster.
    pub fn fit_with_out_of_bag(
        &self,
        sample: &Sample,
        context: &Context,
    ) -> Result<(ForestModel, Array1<f64>)> {
        let plot = Plot::new(self, sample)?;
        let crop = plot.grow_all(context)?;
        let mut sums = vec![[0.0; 2]; sample.rows()];
        plot.add_out_of_bag(&crop, &mut sums);
        let predictions = means(&sums, plot.scale)?;
        Ok((plot.into_model(crop), predictions))
    }
}

/// A checked forest and its sample, ready to grow.
pub(crate) struct Plot<'a> {
    forest: &'a Forest,
    sample: &'a Sample,
    binned: Arc<Binned>,
    scale: Scale,
    cases: Vec<Case>,
    directions: Vec<f32>,
    pub trees: usize,
}

impl<'a> Plot<'a> {
    pub fn new(forest: &'a Forest, sample: &'a Sample) -> Result<Self> {
        let trees = forest.tree_count(sample.rows());
        check::within("trees", trees, 1..=MAX_TREES)?;
        check::within("min_leaf", forest.min_leaf.unwrap_or(1), 1..=Covariates::MAX_ROWS)?;
        check::within("candidates", forest.candidates.unwrap_or(1), 1..=usize::from(u16::MAX))?;
        check::within("sample_fraction", forest.sample_fraction.unwrap_or(1.0), 1e-6..=1.0)?;
        let scale = Scale::of(sample.target());
        let case = |(row, &y)| Case {
            row: row as u32,
            outcome: on_grid(scale.apply(y)),
            treatment: 0.0,
            weight: sample.weight(row) as f32,
        };
        let cases = sample.target().iter().enumerate().map(case).collect();
        let binned = Binned::of(sample.covariates())?;
        let directions = forest.monotone.directions(binned.binning())?;
        Ok(Self { forest, sample, binned, scale, cases, directions, trees })
    }

    pub fn nursery<'b>(&'b self, context: &'b Context) -> Nursery<'b> {
        let Forest { honesty, min_leaf, min_split, candidates, sample_fraction, .. } = *self.forest;
        let (lanes, honest) = (self.binned.stride(), honesty != Honesty::None);
        let usual = if honest { default_candidates(lanes) } else { (lanes / 3).max(1) };
        let growth = Growth {
            min_split,
            candidates: candidates.unwrap_or(usual.min(lanes)),
            lopsided_penalty: if honest { LOPSIDED_PENALTY } else { 0.0 },
            weighted: self.sample.weights().is_some(),
            max_leaves: self.forest.monotone.max_leaves(),
            directions: self.directions.clone(),
            random: self.forest.random_splits,
            ..Growth::new(&self.binned, min_leaf.unwrap_or(default_min_leaf(self.sample.rows())))
        };
        let usual = if honesty == Honesty::SplitSample { 0.5 } else { 1.0 };
        Nursery {
            binned: &self.binned,
            cases: &self.cases,
            clusters: self.sample.clusters(),
            growth,
            honesty,
            sample_fraction: sample_fraction.unwrap_or(usual),
            bag_size: 1,
            context,
        }
    }

    fn grow(
        &self,
        trees: Range<usize>,
        context: &Context,
        task: &ceteris_core::Task<'_>,
    ) -> Result<Crop<Member<2>>> {
        let moments = |case: &Case| {
            let weight = f64::from(case.weight);
            [weight, weight * f64::from(case.outcome)]
        };
        let fill = |sapling: Sapling<'_>| {
            if self.forest.monotone.is_empty() {
                return Ok(sapling.means(moments));
            }
            let (tree, sums) = sapling.sums(moments);
            let mass_and_mean = |[mass, sum]: [f64; 2]| (mass, sum / mass.max(f64::MIN_POSITIVE));
            let (masses, mut values): (Vec<_>, Vec<_>) =
                sums.iter().map(|sum| mass_and_mean(sum.moments)).unzip();
            monotone::enforce(&tree, &self.directions, &masses, &mut values);
            // Trees must count alike at every row, or their average need not be monotone.
            let leaf = |(mass, value): (f64, f64)| [f32::from(mass > 0.0), value as f32];
            Ok(Member::new(tree, masses.into_iter().zip(values).map(leaf).collect()))
        };
        self.nursery(context).grow::<Mean, _>(trees, task, fill)
    }

    fn grow_all(&self, context: &Context) -> Result<Crop<Member<2>>> {
        self.grow(0..self.trees, context, &context.task("trees", self.trees))
    }

    fn add_out_of_bag(&self, crop: &Crop<Member<2>>, sums: &mut [[f64; 2]]) {
        let out_of_bag = Some((&crop.bags[..], self.sample.clusters()));
        Jury { members: &crop.members, binned: &self.binned, out_of_bag }.add_to(sums);
    }

    fn into_model(self, Crop { members, credit, .. }: Crop<Member<2>>) -> ForestModel {
        ForestModel {
            binning: Arc::clone(self.binned.binning()),
            scale: self.scale,
            members,
            credit,
        }
    }
}

/// Weights are averaged across trees before dividing, so a leaf of light rows counts for little.
fn means(sums: &[[f64; 2]], scale: Scale) -> Result<Array1<f64>> {
    let means: Array1<_> = sums.iter().map(|[mass, sum]| scale.restore(sum / mass)).collect();
    require_predictions(means.iter().copied()).map(|()| means)
}

impl Learner for Forest {
    type Model = ForestModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<ForestModel> {
        let plot = Plot::new(self, sample)?;
        let crop = plot.grow_all(context)?;
        Ok(plot.into_model(crop))
    }

    /// Predicts out of bag, holding only a batch of trees at a time.
    fn held_out(&self, sample: &Sample, context: &Context) -> Result<Array1<f64>> {
        let plot = Plot::new(self, sample)?;
        let task = context.task("trees", plot.trees);
        let batch = (20_000_000 / sample.rows()).max(2 * rayon::current_num_threads());
        let mut sums = vec![[0.0; 2]; sample.rows()];
        for first in (0..plot.trees).step_by(batch) {
            let crop = plot.grow(first..plot.trees.min(first + batch), context, &task)?;
            plot.add_out_of_bag(&crop, &mut sums);
        }
        means(&sums, plot.scale)
    }
}

/// A fitted regression forest. It holds no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct ForestModel {
    binning: Arc<Binning>,
    scale: Scale,
    members: Vec<Member<2>>,
    credit: Credit,
}

validated!(ForestModel, |model| model.credit.fits(&model.binning)
    && !model.members.is_empty()
    && model.members.iter().all(|member| member.fits(&model.binning)));

impl ForestModel {
    /// Joins parts that between them hold each tree once, in any order, into exactly the model
    /// that one call of [`fit`](Learner::fit) gives.
    pub fn merge(parts: impl IntoIterator<Item = Part<Self>>) -> Result<Self> {
        parts::merge(parts, |model, other| {
            model.members.extend(other.members);
            model.credit.absorb(&other.credit);
            (&model.binning, model.scale) == (&other.binning, other.scale)
        })
    }

    /// The estimated mean at each row.
    pub fn predict(&self, rows: impl Rows) -> Result<Array1<f64>> {
        let binned = self.binning.apply(rows)?;
        let mut sums = vec![[0.0; 2]; binned.rows()];
        Jury { members: &self.members, binned: &binned, out_of_bag: None }.add_to(&mut sums);
        means(&sums, self.scale)
    }

    /// How much each covariate matters.
    pub fn importance(&self) -> Importance {
        self.credit.importance(self.binning.schema())
    }
}

impl Predictor for ForestModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        ForestModel::predict(self, x)
    }
}
