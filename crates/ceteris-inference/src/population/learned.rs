//! The two models of the doubly robust estimate, from any base learner.

use ceteris_core::{
    Column, Context, Covariates, Fold, Folds, Kind, Learner, Predictor, Result, Sample, Study,
    check,
};
use ndarray::{Array1, Array2, Axis};
use rand::seq::index;

use super::target::shares;

/// The selection model sees about this many of the target's rows for each of the trial's. More
/// would add little, and leave a tree's leaves without anybody from the trial.
const TARGET_ROWS: usize = 4;

/// Each arm's predicted outcomes, less their mean in the target.
pub(super) struct Outcomes {
    /// At each row of the trial, for its own arm, from the other folds.
    pub trial: Array1<f64>,
    /// At each row of the target, averaged over the folds; a column for each arm.
    pub target: Array2<f64>,
}

pub(super) fn outcomes(
    learner: &impl Learner,
    trial: &Study,
    target: &Sample,
    folds: usize,
    context: &Context,
) -> Result<Outcomes> {
    let folds = Folds::of_study(trial, folds, context.seed())?;
    let (sample, shares) = (trial.outcome_sample()?, shares(target));
    let mut outcomes = Outcomes {
        trial: Array1::zeros(trial.rows()),
        target: Array2::zeros((target.rows(), trial.arms().count())),
    };
    for (arm, mut average) in outcomes.target.axis_iter_mut(Axis(1)).enumerate() {
        let fit = |fold: &Fold, context: &Context| {
            learner.fit(&sample.subset(&fold.training_in(trial, arm)?)?, context)
        };
        for (fold, model) in folds.map(&context.stage("outcome", arm), fit)?.iter().enumerate() {
            let predictions = model.predict_checked(target.covariates())?;
            // Centring each fold on the target also cancels the folds' differences in level.
            let level = shares.dot(&predictions);
            average.scaled_add(1.0 / folds.count() as f64, &(predictions - level));
            let mut rows = folds.fold(fold).held_out;
            rows.retain(|&row| usize::from(trial.assignment()[row]) == arm);
            if !rows.is_empty() {
                let held_out = model.predict_checked(&trial.covariates().subset(&rows)?)?;
                rows.iter().zip(held_out).for_each(|(&row, y)| outcomes.trial[row] = y - level);
            }
        }
    }
    Ok(outcomes)
}

/// The target's density over the trial's at each row of the trial, from fits that did not see it.
///
/// A learner may give a probability of 1, so the ratio is capped at the root of the trial's size.
pub(super) fn odds(
    learner: &impl Learner,
    trial: &Study,
    target: &Sample,
    context: &Context,
) -> Result<Array1<f64>> {
    let target = thinned(target, TARGET_ROWS * trial.rows(), context)?;
    let (n, m) = (trial.rows(), target.rows());
    let in_trial = trial.units().ids().iter().map(|&unit| (false, unit));
    let in_target = target.clusters().ids().iter().map(|&cluster| (true, cluster));
    let weights = (0..n).map(|row| trial.weight(row)).chain((0..m).map(|row| target.weight(row)));
    let x = stacked(trial.covariates(), target.covariates())?;
    let mut sample = Sample::new(x, (0..n + m).map(|row| f64::from(row >= n)))?
        .with_clusters(in_trial.chain(in_target))?;
    if trial.weights().or(target.weights()).is_some() {
        sample = sample.with_weights(weights)?;
    }
    let chances = learner.held_out(&sample, &context.stage("selection", 0))?.to_vec();
    check::length("base learner's predictions", chances.len(), n + m)?;
    check::finite("base learner's predictions", &chances)?;
    let (n, m) = (n as f64, m as f64);
    let ratio = |p: f64| (p / (1.0 - p) * n / m).clamp(n.recip(), n.sqrt());
    Ok(chances[..trial.rows()].iter().map(|p| ratio(p.clamp(0.0, 1.0))).collect())
}

/// A random choice of whole clusters, with about `rows` rows.
fn thinned(sample: &Sample, rows: usize, context: &Context) -> Result<Sample> {
    let counts = |members: &&[u32]| members.iter().any(|&row| sample.weight(row as usize) > 0.0);
    let clusters: Vec<_> = sample.clusters().iter().filter(counts).collect();
    let available: usize = clusters.iter().map(|members| members.len()).sum();
    let wanted = (clusters.len() * rows).div_ceil(available).max(100).min(clusters.len());
    let chosen = index::sample(&mut context.generator("thinning", 0), clusters.len(), wanted);
    let mut rows: Vec<_> =
        chosen.iter().flat_map(|c| clusters[c]).map(|&row| row as usize).collect();
    rows.sort_unstable();
    sample.subset(&rows)
}

/// The rows of `top` and then of `bottom`, which have one schema.
fn stacked(top: &Covariates, bottom: &Covariates) -> Result<Covariates> {
    Covariates::new(top.schema().fields().iter().enumerate().map(|(column, field)| {
        let values = [top.values(column), bottom.values(column)].concat();
        match &field.kind {
            Kind::Numeric => Column::numeric(&field.name, values),
            Kind::Categorical(levels) => {
                let label = |code: f64| (!code.is_nan()).then(|| &levels[code as usize]);
                Column::categorical(&field.name, values.into_iter().map(label))
            }
        }
    }))
}
