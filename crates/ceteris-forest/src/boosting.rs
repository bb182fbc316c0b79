//! Gradient boosting with early stopping.

use std::sync::Arc;

use ceteris_core::{
    Context, Covariates, Folds, Learner, Predictor, Result, Rows, Sample, Scale, check, validated,
};
use ndarray::Array1;
use serde::{Deserialize, Serialize};
use statrs::function::logistic::{logistic, logit};

use crate::engine::bagging::divide;
use crate::engine::ensemble::{MAX_TREES, Member};
use crate::engine::grower::{Grower, Growth};
use crate::engine::jury::Jury;
use crate::engine::monotone::{self, Monotone};
use crate::engine::rule::{Case, Mean, on_grid};
use crate::importance::Credit;
use crate::{Binned, Binning, Importance};

/// One cluster in this many is set aside to decide when to stop.
const VALIDATION_ONE_IN: usize = 6;

/// Below this many rows, the rows set aside are worth a second fit that includes them.
const REFIT_BELOW: usize = 20_000;

/// The settings of gradient-boosted trees (Friedman 2001).
///
/// It minimises squared error, or logistic loss if the target is zeros and ones. By default a
/// sixth of the clusters is set aside, and trees are added until the loss there stops falling.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_forest::Boosting;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((600, 1), |(row, _)| row as f64);
/// let y = x.column(0).mapv(|x| (x / 200.0).floor());
/// let model = Boosting::default().fit(&Sample::new(&x, y)?, &Context::new(7))?;
/// assert_eq!(model.predict(array![[300.0], [500.0]])?.round(), array![1.0, 2.0]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Boosting {
    trees: usize,
    learning_rate: f64,
    leaves: usize,
    min_leaf: usize,
    sample_fraction: f64,
    patience: Option<usize>,
    monotone: Monotone,
}

impl Default for Boosting {
    fn default() -> Self {
        Self {
            trees: 1000,
            learning_rate: 0.1,
            leaves: 8,
            min_leaf: 20,
            sample_fraction: 1.0,
            patience: Some(20),
            monotone: Monotone::default(),
        }
    }
}

impl Boosting {
    /// Sets the most trees (default 1,000).
    pub fn trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// Sets the share of each tree's step that is taken (default 0.1).
    pub fn learning_rate(self, learning_rate: f64) -> Self {
        Self { learning_rate, ..self }
    }

    /// Sets the most leaves in a tree (default 8).
    pub fn leaves(self, leaves: usize) -> Self {
        Self { leaves, ..self }
    }

    /// Sets the fewest rows in a leaf (default 20).
    pub fn min_leaf(self, rows: usize) -> Self {
        Self { min_leaf: rows, ..self }
    }

    /// Sets the share of clusters drawn for each tree (default all).
    pub fn sample_fraction(self, fraction: f64) -> Self {
        Self { sample_fraction: fraction, ..self }
    }

    /// Stops after this many trees without a gain on the rows set aside (default 20). With `None`,
    /// no rows are set aside and every tree is grown.
    pub fn early_stopping(self, patience: Option<usize>) -> Self {
        Self { patience, ..self }
    }

    /// Makes predictions never fall as this covariate rises. Trees then have at most 512 leaves.
    pub fn increasing(self, covariate: impl Into<String>) -> Self {
        Self { monotone: self.monotone.with(covariate, 1.0), ..self }
    }

    /// Makes predictions never rise as this covariate rises. Trees then have at most 512 leaves.
    pub fn decreasing(self, covariate: impl Into<String>) -> Self {
        Self { monotone: self.monotone.with(covariate, -1.0), ..self }
    }

    /// Grows up to `trees` trees, and keeps those up to the lowest loss on `validation`.
    fn boost(
        &self,
        link: Link,
        sample: &Sample,
        validation: Option<(&Sample, usize)>,
        trees: usize,
        context: &Context,
    ) -> Result<BoostingModel> {
        let binned = Binned::of(sample.covariates())?;
        let binning = Arc::clone(binned.binning());
        let start = link.start(sample.mean());
        let watch = |(sample, patience): (&Sample, usize)| -> Result<_> {
            Ok((Tally::new(link, start, sample, binning.apply(sample.covariates())?), patience))
        };
        let mut validation = validation.map(watch).transpose()?;
        let growth = Growth {
            max_leaves: Some(
                self.monotone.max_leaves().map_or(self.leaves, |most| most.min(self.leaves)),
            ),
            directions: self.monotone.directions(&binning)?,
            weighted: sample.weights().is_some() || link == Link::Logit,
            ..Growth::new(&binned, self.min_leaf)
        };
        let mut tally = Tally::new(link, start, sample, Arc::clone(&binned));
        let mut grower = Grower::<Mean>::new(&binned, &growth);
        let (generator, task) =
            (&mut context.generator("boosting", 0), context.task("trees", trees));
        let (mut members, mut gains, mut cases) = (Vec::new(), Vec::new(), Vec::new());
        let mut best = (validation.as_ref().map_or(0.0, |(tally, _)| tally.loss()), 0);
        let units = sample.clusters();
        let drawn = ((units.count() as f64 * self.sample_fraction) as usize).max(1);
        while members.len() < trees {
            cases.clear();
            let mut skipped = Vec::new();
            if drawn < units.count() {
                let (chosen, rest) = divide(0..units.count() as u32, drawn, generator);
                let rows_of = |&unit: &u32| units.members(unit as usize).iter().copied();
                cases.extend(chosen.iter().flat_map(rows_of).map(|row| tally.case(row)));
                skipped.extend(rest.iter().flat_map(rows_of));
            } else {
                tally.all_cases(&mut cases);
            }
            if sample.weights().is_some() {
                cases.retain(|case| case.weight > 0.0);
            }
            let grown = grower.grow(&mut cases, generator);
            let (masses, mut values): (Vec<_>, Vec<_>) =
                grown.leaves.iter().map(|rows| newton_step(&cases[rows.clone()])).unzip();
            if !self.monotone.is_empty() {
                monotone::enforce(&grown.tree, &growth.directions, &masses, &mut values);
            }
            let mut steps = Vec::with_capacity(grown.leaves.len());
            for (rows, value) in grown.leaves.iter().cloned().zip(values) {
                let step = self.learning_rate as f32 * value as f32;
                cases[rows].iter().for_each(|case| tally.scores[case.row as usize] += step);
                steps.push([step]);
            }
            // Every tenth tree starts afresh, which sheds the rounding errors.
            if link != Link::Logit && drawn == units.count() && members.len() % 10 < 9 {
                grower.carry_over(&cases, &grown.leaves, &steps);
            }
            let member = Member::new(grown.tree, steps);
            advance(&member, &binned, &skipped, &mut tally.scores);
            if let Some((tally, _)) = &mut validation {
                advance(&member, &tally.binned, &tally.rows, &mut tally.scores);
            }
            members.push(member);
            gains.push(grown.gains);
            task.advance(1)?;
            let Some((tally, patience)) = &validation else { continue };
            let loss = tally.loss();
            if loss < best.0 {
                best = (loss, members.len());
            } else if members.len() >= best.1.saturating_add(*patience) {
                break;
            }
        }
        if validation.is_some() {
            members.truncate(best.1);
        }
        let mut credit = Credit::new(&binning);
        gains[..members.len()].iter().for_each(|gains| credit.record(&binning, gains));
        Ok(BoostingModel { binning, link, start, members, credit })
    }
}

/// A leaf's mass and step. One row's worth of shrinkage bounds the step where probabilities are
/// near 0 or 1.
fn newton_step(cases: &[Case]) -> (f64, f64) {
    let (mut sums, mut masses) = ([0.0_f64; 4], [1.0, 0.0, 0.0, 0.0]);
    let (fours, rest) = cases.as_chunks::<4>();
    let mut add = |i: usize, case: &Case| {
        sums[i] += f64::from(case.weight * case.outcome);
        masses[i] += f64::from(case.weight);
    };
    fours.iter().for_each(|four| (0..4).for_each(|i| add(i, &four[i])));
    rest.iter().enumerate().for_each(|(i, case)| add(i, case));
    let mass = masses.iter().sum();
    (mass, sums.iter().sum::<f64>() / mass)
}

/// Adds a tree to the scores of some rows.
fn advance(member: &Member<1>, binned: &Binned, rows: &[u32], scores: &mut [f32]) {
    let mut leaves = Vec::with_capacity(rows.len());
    member.tree.route(binned, rows, &mut leaves);
    for (&row, leaf) in rows.iter().zip(leaves) {
        scores[row as usize] += member.leaves()[leaf as usize][0];
    }
}

/// How a sum of trees becomes a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Link {
    Identity(Scale),
    Logit,
}

impl Link {
    /// A row's working response and weight in a Newton step.
    #[inline(always)]
    fn case(self, row: u32, target: f32, weight: f32, score: f32) -> Case {
        let (outcome, weight) = match self {
            Self::Identity(_) => (target - score, weight),
            Self::Logit => {
                let probability = 1.0 / (1.0 + (-score).exp());
                let curvature = (probability * (1.0 - probability)).max(1e-6);
                ((target - probability) / curvature, weight * curvature)
            }
        };
        Case { row, outcome, treatment: 0.0, weight }
    }

    fn start(self, mean: f64) -> f32 {
        on_grid(match self {
            Self::Identity(scale) => scale.apply(mean),
            Self::Logit => logit(mean.clamp(1e-9, 1.0 - 1e-9)),
        })
    }
}

/// Some rows, and the sum of the trees so far at each.
struct Tally {
    link: Link,
    binned: Arc<Binned>,
    rows: Vec<u32>,
    targets: Vec<f32>,
    weights: Vec<f32>,
    scores: Vec<f32>,
}

impl Tally {
    fn new(link: Link, start: f32, sample: &Sample, binned: Arc<Binned>) -> Self {
        let target = |&y: &f64| match link {
            Link::Identity(scale) => on_grid(scale.apply(y)),
            Link::Logit => y as f32,
        };
        Self {
            link,
            binned,
            rows: (0..sample.rows() as u32).collect(),
            targets: sample.target().iter().map(target).collect(),
            weights: (0..sample.rows()).map(|row| sample.weight(row) as f32).collect(),
            scores: vec![start; sample.rows()],
        }
    }

    #[inline]
    fn case(&self, row: u32) -> Case {
        let at = row as usize;
        self.link.case(row, self.targets[at], self.weights[at], self.scores[at])
    }

    fn all_cases(&self, cases: &mut Vec<Case>) {
        let rows = self.rows.iter().zip(&self.targets).zip(&self.weights).zip(&self.scores);
        let link = self.link;
        cases.extend(rows.map(|(((&row, &y), &weight), &score)| link.case(row, y, weight, score)));
    }

    fn loss(&self) -> f64 {
        let rows = self.targets.iter().zip(&self.scores).zip(&self.weights);
        let loss = |((&target, &score), &weight): ((&f32, &f32), &f32)| {
            weight
                * match self.link {
                    Link::Identity(_) => (target - score).powi(2),
                    Link::Logit => score.max(0.0) - target * score + (-score.abs()).exp().ln_1p(),
                }
        };
        rows.map(loss).map(f64::from).sum()
    }
}

impl Learner for Boosting {
    type Model = BoostingModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<BoostingModel> {
        check::within("trees", self.trees, 1..=MAX_TREES)?;
        check::within("learning_rate", self.learning_rate, 1e-6..=1.0)?;
        check::within("leaves", self.leaves, 2..=1 << 16)?;
        check::within("min_leaf", self.min_leaf, 1..=Covariates::MAX_ROWS)?;
        check::within("sample_fraction", self.sample_fraction, 1e-6..=1.0)?;
        let link = if sample.is_binary() {
            Link::Logit
        } else {
            Link::Identity(Scale::of(sample.target()))
        };
        let Some(patience) = self.patience else {
            return self.boost(link, sample, None, self.trees, context);
        };
        if sample.clusters().count() < 2 {
            return self.boost(link, sample, None, 0, context);
        }
        let fold = Folds::of_sample(sample, VALIDATION_ONE_IN, context.seed())?.fold(0);
        let (training, validation) =
            (sample.subset(&fold.training)?, sample.subset(&fold.held_out)?);
        let model =
            self.boost(link, &training, Some((&validation, patience)), self.trees, context)?;
        if sample.rows() < REFIT_BELOW {
            return self.boost(link, sample, None, model.trees(), context);
        }
        Ok(model)
    }
}

/// Fitted boosted trees. They hold no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct BoostingModel {
    binning: Arc<Binning>,
    link: Link,
    start: f32,
    members: Vec<Member<1>>,
    credit: Credit,
}

validated!(BoostingModel, |model| model.start.is_finite()
    && !matches!(model.link, Link::Identity(scale) if !scale.restore(1.0).is_finite())
    && model.credit.fits(&model.binning)
    && model.members.iter().all(|member| member.fits(&model.binning)));

impl BoostingModel {
    /// The estimated mean, or probability, at each row.
    pub fn predict(&self, rows: impl Rows) -> Result<Array1<f64>> {
        let binned = self.binning.apply(rows)?;
        let mut sums = vec![[f64::from(self.start)]; binned.rows()];
        Jury { members: &self.members, binned: &binned, out_of_bag: None }.add_to(&mut sums);
        let prediction = |[score]: [f64; 1]| match self.link {
            Link::Identity(scale) => scale.restore(score),
            Link::Logit => logistic(score),
        };
        Ok(sums.into_iter().map(prediction).collect())
    }

    /// The number of trees that were kept.
    pub fn trees(&self) -> usize {
        self.members.len()
    }

    /// How much each covariate matters.
    pub fn importance(&self) -> Importance {
        self.credit.importance(self.binning.schema())
    }
}

impl Predictor for BoostingModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        BoostingModel::predict(self, x)
    }
}
