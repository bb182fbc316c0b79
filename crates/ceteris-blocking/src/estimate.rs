//! The blocked difference in means, with a variance that is conservative for any mix of block sizes.

use std::hash::Hash;

use ceteris_core::linalg::gram;
use ceteris_core::{Covariance, Error, Estimates, Groups, Result, Study, Tails, check};
use ndarray::{Array1, Array2, Axis, concatenate};

use crate::design::{Design, Unit, cells};

/// The average effect of each treatment on the units of a randomised study: the differences in means
/// within blocks, weighted by block size. A study without blocks is one block.
///
/// The estimate is unbiased over the randomisation, and its variance errs upwards. With weights or
/// clusters of unequal size each arm's mean is a ratio, and both statements hold in large samples.
///
/// # Errors
/// If the study is not randomised, a block lacks an arm or mixes probabilities, or there is only one
/// block and an arm has a single unit.
pub fn blocked_estimate(study: &Study) -> Result<Estimates> {
    estimate(study, &Design::of(study)?)
}

/// The [`blocked_estimate`] of an experiment that was not blocked, within the strata of equal `keys`.
///
/// The strata must not depend on treatment or outcomes. The variance is conditional on the number
/// of units that fell in each stratum and arm.
///
/// # Errors
/// As [`blocked_estimate`], and if the study has blocks or a stratum divides a cluster.
pub fn post_stratified_estimate<K: Hash + Eq>(
    study: &Study,
    keys: impl IntoIterator<Item = K>,
) -> Result<Estimates> {
    if study.blocks().is_some() {
        return Err(Error::Design("the study was blocked; use `blocked_estimate`".into()));
    }
    let strata = Groups::new(keys);
    check::length("strata", strata.rows(), study.rows())?;
    estimate(study, &Design::within(study, Some(&strata), "stratum")?)
}

/// Each arm's mean outcome from its own origin, and the total weight that it stands for.
struct Means {
    values: Array1<f64>,
    masses: Array1<f64>,
}

impl Means {
    fn new(design: &Design) -> Self {
        let (mut totals, mut masses) = (Array1::zeros(design.arms), Array1::zeros(design.arms));
        for block in design.blocks() {
            for cell in cells(block) {
                let factor = block.len() as f64 / cell.len() as f64;
                for unit in cell {
                    totals[unit.arm] += factor * unit.total_in_arm;
                    masses[unit.arm] += factor * unit.mass;
                }
            }
        }
        Self { values: totals / &masses, masses }
    }

    /// The unit's part in the error of its arm's mean, before its block's factor.
    fn residual(&self, unit: &Unit) -> f64 {
        (unit.total_in_arm - self.values[unit.arm] * unit.mass) / self.masses[unit.arm]
    }

    fn mean_residual(&self, cell: &[Unit]) -> f64 {
        cell.iter().map(|unit| self.residual(unit)).sum::<f64>() / cell.len() as f64
    }
}

fn estimate(study: &Study, design: &Design) -> Result<Estimates> {
    let means = Means::new(design);
    let effect = |arm: usize| {
        (design.origins[arm] - design.origins[0]) + (means.values[arm] - means.values[0])
    };
    let effects: Array1<f64> = (1..design.arms).map(effect).collect();
    let (small, large) = divide(design);
    let (between, between_freedom) = between_blocks(&small, &means, &effects)?;
    let within = within_blocks(&large, &means);
    let variances: Vec<_> =
        within.iter().map(|(terms, freedom)| (terms.dot(terms), *freedom)).collect();
    let mut matrix = gram(between.view(), None);
    let degrees_of_freedom = Array1::from_shape_fn(effects.len(), |t| {
        satterthwaite(&[(matrix[[t, t]], between_freedom), variances[0], variances[t + 1]])
    });
    matrix += variances[0].0;
    matrix
        .diag_mut()
        .iter_mut()
        .zip(&variances[1..])
        .for_each(|(variance, own)| *variance += own.0);
    let caution = |t: usize| {
        let terms = concatenate![Axis(0), between.column(t), -&within[0].0, within[t + 1].0];
        let tails =
            Tails::of(terms.view(), &Groups::singletons(terms.len()), degrees_of_freedom[t]);
        tails.caution().map(String::from)
    };
    let (labels, cautions) =
        (study.arms().treatments().to_vec(), (0..effects.len()).map(caution).collect());
    Estimates::new("average effect", labels, effects, Covariance { matrix, degrees_of_freedom })?
        .with_cautions(cautions)
}

/// The blocks whose variance must be judged from the spread between them, and the rest.
///
/// The first are those with a lone unit in some arm, and as many of the next smallest as it takes
/// for none to hold half of their units.
fn divide(design: &Design) -> (Vec<&[Unit]>, Vec<&[Unit]>) {
    let (mut small, mut large): (Vec<_>, Vec<_>) =
        design.blocks().partition(|block| cells(block).any(|cell| cell.len() < 2));
    large.sort_by_key(|block| std::cmp::Reverse(block.len()));
    let (mut units, mut largest) = extent(&small);
    while units > 0
        && 2 * largest >= units
        && let Some(block) = large.pop()
    {
        (units, largest) = (units + block.len(), largest.max(block.len()));
        small.push(block);
    }
    (small, large)
}

/// The units in all the blocks, and in the largest.
fn extent(blocks: &[&[Unit]]) -> (usize, usize) {
    blocks
        .iter()
        .fold((0, 0), |(units, largest), block| (units + block.len(), largest.max(block.len())))
}

/// For each arm, terms whose squares add up to Neyman's variance of its mean over `blocks`, and
/// the degrees of freedom.
fn within_blocks(blocks: &[&[Unit]], means: &Means) -> Vec<(Array1<f64>, f64)> {
    let mut terms = vec![Vec::new(); means.values.len()];
    // What each cell would add if all had the same spread: steadier than what it does add.
    let mut shares = vec![Vec::new(); terms.len()];
    for block in blocks {
        for (arm, cell) in cells(block).enumerate() {
            let (count, centre) = (cell.len() as f64, means.mean_residual(cell));
            let share = (block.len() as f64).powi(2) / count;
            let factor = (share / (count - 1.0)).sqrt();
            terms[arm].extend(cell.iter().map(|unit| factor * (means.residual(unit) - centre)));
            shares[arm].push((share, count - 1.0));
        }
    }
    terms
        .into_iter()
        .map(Array1::from)
        .zip(shares.iter().map(|shares| satterthwaite(shares)))
        .collect()
}

/// A row of terms for each of `blocks`, whose products add up to the covariance that they bring to
/// the effects (Pashley and Miratrix, arXiv:1710.10342), and the degrees of freedom.
fn between_blocks(
    blocks: &[&[Unit]],
    means: &Means,
    effects: &Array1<f64>,
) -> Result<(Array2<f64>, f64)> {
    if blocks.len() == 1 {
        let problem = "an arm has a single unit, so the variance cannot be estimated";
        return Err(Error::TooFew(problem.into()));
    }
    if blocks.is_empty() {
        return Ok((Array2::zeros((0, effects.len())), 0.0));
    }
    // Each block's estimate less the overall one, divided by the number of units in the study.
    let mut terms = Array2::zeros((blocks.len(), effects.len()));
    for (block, mut terms) in blocks.iter().zip(terms.rows_mut()) {
        let mut residuals = cells(block).map(|cell| means.mean_residual(cell));
        let control = residuals.next().unwrap_or(0.0);
        terms.iter_mut().zip(residuals).for_each(|(term, treated)| *term = treated - control);
    }
    let sizes = Array1::from_iter(blocks.iter().map(|block| block.len() as f64));
    let ((units, largest), count) = (extent(blocks), blocks.len() as f64);
    let m = units as f64;
    let factors = if 2 * largest < units {
        terms -= &(sizes.dot(&terms) / m);
        let factors = sizes.mapv(|size| size * size / (m - 2.0 * size));
        &factors * (m * m / (m + factors.sum()))
    } else {
        // These are all the blocks, and one dominates. The plain spread of their shares of the
        // estimate is conservative whatever their sizes.
        terms = (terms + effects / m) * sizes.insert_axis(Axis(1));
        terms -= &(terms.sum_axis(Axis(0)) / count);
        Array1::from_elem(blocks.len(), count / (count - 1.0))
    };
    Ok((terms * factors.sqrt().insert_axis(Axis(1)), count - 1.0))
}

/// The degrees of freedom of a sum of independent `(variance, degrees of freedom)`.
fn satterthwaite(parts: &[(f64, f64)]) -> f64 {
    let total: f64 = parts.iter().map(|part| part.0).sum();
    if total <= 0.0 {
        return parts.iter().map(|part| part.1).sum();
    }
    let used = parts.iter().filter(|part| part.0 > 0.0);
    used.map(|(variance, freedom)| (variance / total).powi(2) / freedom).sum::<f64>().recip()
}
