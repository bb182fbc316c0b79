//! Ordinary and honest regression forests.

use std::ops::Range;
use std::sync::Arc;

use ceteris_core::{Context, Covariates, Learner, Predictor, Result, Rows, Sample, Scale, check};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::engine::ensemble::{Crop, Jury, MAX_TREES, Member, Nursery, require_predictions};
use crate::engine::grower::Growth;
use crate::engine::rule::{Case, Mean, on_grid};
use crate::importance::Credit;
use crate::{Binned, Binning, Honesty, Importance};

/// What a lopsided split must gain, in units of noise, before an honest tree considers it.
pub(crate) const LOPSIDED_PENALTY: f32 = 12.0;

/// The number of lanes that a node of an honest tree chooses from by default: all of a few dozen.
pub(crate) fn default_candidates(lanes: usize) -> usize {
    lanes.isqrt() + 20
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
    min_leaf: usize,
    min_split: usize,
    candidates: Option<usize>,
}

impl Default for Forest {
    fn default() -> Self {
        Self {
            trees: None,
            honesty: Honesty::SplitSample,
            sample_fraction: None,
            min_leaf: 5,
            min_split: 2,
            candidates: None,
        }
    }
}

impl Forest {
    /// Breiman's random forest: bootstrap samples, a third of the covariates at each node, and
    /// splits until a node has five rows or fewer.
    pub fn breiman() -> Self {
        Self { honesty: Honesty::None, min_leaf: 1, min_split: 6, ..Self::default() }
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

    /// Sets the fewest splitting rows in a leaf (default 5).
    pub fn min_leaf(self, rows: usize) -> Self {
        Self { min_leaf: rows, ..self }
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
struct Plot<'a> {
    forest: &'a Forest,
    sample: &'a Sample,
    binned: Arc<Binned>,
    scale: Scale,
    cases: Vec<Case>,
    trees: usize,
}

impl<'a> Plot<'a> {
    fn new(forest: &'a Forest, sample: &'a Sample) -> Result<Self> {
        let trees = forest.tree_count(sample.rows());
        check::within("trees", trees, 1..=MAX_TREES)?;
        check::within("min_leaf", forest.min_leaf, 1..=Covariates::MAX_ROWS)?;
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
        Ok(Self { forest, sample, binned: Binned::of(sample.covariates())?, scale, cases, trees })
    }

    fn nursery<'b>(&'b self, context: &'b Context) -> Nursery<'b> {
        let Forest { honesty, min_leaf, min_split, candidates, sample_fraction, .. } = *self.forest;
        let (lanes, honest) = (self.binned.stride(), honesty != Honesty::None);
        let usual = if honest { default_candidates(lanes) } else { (lanes / 3).max(1) };
        let growth = Growth {
            min_split,
            candidates: candidates.unwrap_or(usual),
            lopsided_penalty: if honest { LOPSIDED_PENALTY } else { 0.0 },
            weighted: self.sample.weights().is_some(),
            ..Growth::new(&self.binned, min_leaf)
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
    ) -> Result<Crop<2>> {
        let moments = |case: &Case| {
            let weight = f64::from(case.weight);
            [weight, weight * f64::from(case.outcome)]
        };
        self.nursery(context).grow::<Mean, 2>(trees, moments, task)
    }

    fn grow_all(&self, context: &Context) -> Result<Crop<2>> {
        self.grow(0..self.trees, context, &context.task("trees", self.trees))
    }

    fn add_out_of_bag(&self, crop: &Crop<2>, sums: &mut [[f64; 2]]) {
        let out_of_bag = Some((&crop.bags[..], self.sample.clusters()));
        Jury { members: &crop.members, binned: &self.binned, out_of_bag }.add_to(sums);
    }

    fn into_model(self, Crop { members, credit, .. }: Crop<2>) -> ForestModel {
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
pub struct ForestModel {
    binning: Arc<Binning>,
    scale: Scale,
    members: Vec<Member<2>>,
    credit: Credit,
}

impl ForestModel {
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
