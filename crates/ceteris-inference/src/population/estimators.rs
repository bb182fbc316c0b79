//! Each arm's mean outcome in the target, with its influence values in both samples.

use ceteris_core::linalg::{gram, whitening};
use ceteris_core::{Context, Error, Learner, Predictor, Result, Sample, Study};
use ceteris_learners::Logistic;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};

use super::effects::{ArmMean, TwoSample};
use super::entropy::{combine, means, tilt, unbalanced};
use super::learned::Outcomes;
use super::target::{Source, Target, shares};
use super::terms::Terms;
use crate::means::inverse_probability;
use crate::regression::Pool;

/// The rows of one arm that have any weight.
pub(super) struct Arm<'a> {
    pub label: &'a str,
    pool: Pool,
    /// For each of the pool's rows, its sampling weight over its probability. They add up to 1.
    pub base: Array1<f64>,
}

impl Arm<'_> {
    pub fn rows(&self) -> &[usize] {
        &self.pool.rows
    }
}

/// A trial with a standardised outcome, and a target that is within its reach term by term.
pub(super) struct Problem<'a> {
    pub trial: &'a Study,
    target: &'a Target,
    pub terms: &'a Terms,
    pub arms: Vec<Arm<'a>>,
    context: &'a Context,
}

impl<'a> Problem<'a> {
    pub fn new(
        trial: &'a Study,
        target: &'a Target,
        terms: &'a Terms,
        context: &'a Context,
    ) -> Result<Self> {
        let inverse = inverse_probability(trial);
        let arm = |(mut pool, label): (Pool, &'a String)| {
            pool.rows.retain(|&row| trial.weight(row) > 0.0);
            terms.require_in_range(label, &pool.rows)?;
            let base = pool.rows.iter().map(|&row| trial.weight(row) * inverse(row)).collect();
            Ok(Arm { label, pool, base: normalized(base) })
        };
        let arms = Pool::arms(trial).into_iter().zip(trial.arms().labels()).map(arm);
        Ok(Self { trial, target, terms, arms: arms.collect::<Result<_>>()?, context })
    }

    pub fn entropy(&self) -> Result<Vec<ArmMean>> {
        let weights = self.arms.iter().map(|arm| self.tilted(arm, &arm.base));
        let weights = weights.collect::<Result<Vec<_>>>()?;
        self.regressions(&weights, weights.clone())
    }

    pub fn outcome_model(&self) -> Result<Vec<ArmMean>> {
        let implied = self.arms.iter().map(|arm| self.implied(arm)).collect::<Result<_>>()?;
        self.regressions(&self.arms.iter().map(|arm| arm.base.clone()).collect::<Vec<_>>(), implied)
    }

    /// Matching the moments makes the estimate insensitive to errors of either model that are
    /// linear in them. The residuals' regression on the terms then gives the variance.
    pub fn doubly_robust(
        &self,
        odds: &Array1<f64>,
        outcomes: &Outcomes,
        match_moments: bool,
    ) -> Result<Vec<ArmMean>> {
        let shares = shares(self.target.sample("the doubly robust estimate")?);
        let used = s![.., ..if match_moments { self.terms.terms.len() } else { 0 }];
        let (own, other) = (self.terms.trial.slice(used), self.terms.target.slice(used));
        let mean = |(arm, predicted): (&Arm, _)| {
            let mut weights = normalized(odds.select(Axis(0), arm.rows()) * &arm.base);
            if match_moments {
                weights = self.tilted(arm, &weights)?;
            }
            let residual = |row: usize| self.trial.outcome()[row] - outcomes.trial[row];
            let (trial, fitted) = self.regress(arm, &weights, own, residual, other)?;
            let mean = TwoSample { trial, target: centered(fitted + predicted, &shares) * &shares };
            Ok(ArmMean { mean, weights })
        };
        self.arms.iter().zip(outcomes.target.columns()).map(mean).collect()
    }

    /// The influence values include those of the logistic regression, in both samples.
    pub fn selection_odds(&self) -> Result<Vec<ArmMean>> {
        let target = self.target.sample("weighting by selection odds")?;
        let (n, rows) = (self.trial.rows(), self.trial.rows() + target.rows());
        let terms = concatenate![Axis(0), self.terms.trial, self.terms.target];
        let weight = |k: usize| if k < n { self.trial.weight(k) } else { target.weight(k - n) };
        let weights = Array1::from_shape_fn(rows, weight);
        let in_target = Array1::from_shape_fn(rows, |k| f64::from(k >= n));
        let chances = if terms.ncols() == 0 {
            Array1::from_elem(rows, target.rows() as f64 / rows as f64)
        } else {
            let sample = Sample::new(&terms, &in_target)?.with_weights(&weights)?;
            let model = Logistic::default().penalty(0.0).fit(&sample, self.context)?;
            model.predict_checked(sample.covariates())?
        };
        let design = concatenate![Axis(1), Array2::ones((rows, 1)), terms];
        let curvature = &weights * &chances * (1.0 - &chances);
        let root = whitening(gram(design.view(), curvature.as_slice()).view())?;
        let scores = (in_target - &chances) * weights;

        let mean = |arm: &Arm| {
            // Where the samples are separated the odds would all vanish, and look harmless.
            let _ = self.tilted(arm, &arm.base)?;
            let odds =
                chances.select(Axis(0), arm.rows()).mapv(|p| p / (1.0 - p).max(f64::EPSILON));
            let weights = normalized(odds * &arm.base);
            let (y, none) = (|row: usize| self.trial.outcome()[row], s![.., ..0]);
            let (own, other) = (self.terms.trial.slice(none), self.terms.target.slice(none));
            let (mut trial, _) = self.regress(arm, &weights, own, y, other)?;
            // The derivative of the weighted mean in the logistic coefficients.
            let mut slope = Array1::zeros(design.ncols());
            for (&row, weight) in arm.rows().iter().zip(&weights) {
                slope.scaled_add(weight * (y(row) - trial.value), &design.row(row));
            }
            let through_odds = design.dot(&root.dot(&slope.dot(&root))) * &scores;
            trial.influence += &through_odds.slice(s![..n]);
            Ok(ArmMean {
                mean: TwoSample { trial, target: through_odds.slice_move(s![n..]) },
                weights,
            })
        };
        self.arms.iter().map(mean).collect()
    }

    fn tilted(&self, arm: &Arm, base: &Array1<f64>) -> Result<Array1<f64>> {
        let terms = self.terms.at(arm.rows());
        let weights = tilt(terms.view(), &base.to_vec(), self.context)?;
        let weights = weights.map_err(|columns| self.terms.unmatched(arm.label, &columns))?;
        self.require_replicates(arm, terms.view(), &weights).map(|()| weights)
    }

    /// The weights, some perhaps negative, that the arm's regression gives to its outcomes.
    fn implied(&self, arm: &Arm) -> Result<Array1<f64>> {
        let terms = self.terms.at(arm.rows());
        let centered = &terms - &means(terms.view(), &arm.base);
        let root = whitening(gram(centered.view(), arm.base.as_slice()).view())?;
        let mut weights = arm.base.clone();
        // The second pass removes the rounding error of the first.
        for _ in 0..2 {
            let tilt = root.dot(&means(terms.view(), &weights).dot(&root));
            weights -= &(combine(centered.view(), &tilt) * &arm.base);
        }
        match &unbalanced(&means(terms.view(), &weights))[..] {
            [] => self.require_replicates(arm, terms.view(), &weights).map(|()| weights),
            columns => Err(self.terms.unmatched(arm.label, columns)),
        }
    }

    /// Refuses to match moments that fit outcomes exactly, since their noise would go uncounted.
    fn require_replicates(
        &self,
        arm: &Arm,
        terms: ArrayView2<'_, f64>,
        weights: &Array1<f64>,
    ) -> Result<()> {
        let used: Vec<_> = (0..weights.len()).filter(|&i| weights[i] != 0.0).collect();
        let (label, mut varying) = (arm.label, 0);
        for (j, column) in terms.columns().into_iter().enumerate() {
            let unlike = |i: usize| used.iter().filter(move |&&k| column[k] != column[i]);
            let Some(&other) = used.first().and_then(|&first| unlike(first).next()) else {
                continue;
            };
            varying += 1;
            let mut alone =
                [used[0], other].into_iter().map(|i| (unlike(i).next(), unlike(i).nth(1)));
            let heavy = |i: usize| weights[i].powi(2) > 0.1 * weights.dot(weights);
            if alone.any(|pair| matches!(pair, (Some(&i), None) if heavy(i))) {
                return Err(Error::TooFew(format!(
                    "one row of arm `{label}` stands for much of the target in {}; pool rare levels",
                    self.terms.list(&[j])
                )));
            }
        }
        let clusters =
            self.trial.clusters().subset(&ceteris_core::gather(arm.rows(), &used)).count();
        if varying > 0 && clusters <= varying + 1 {
            return Err(Error::TooFew(format!(
                "arm `{label}` has {clusters} usable rows or clusters, too few for {varying} moments; \
                 use fewer covariates, or the doubly robust estimate with `Moments::None`"
            )));
        }
        Ok(())
    }

    /// Each arm's regression on the terms under `fitting` weights, at the target's means.
    fn regressions(
        &self,
        fitting: &[Array1<f64>],
        reported: Vec<Array1<f64>>,
    ) -> Result<Vec<ArmMean>> {
        // With only means published, the reweighted trial stands in for the target's spread.
        let (rows, shares, factors) = match &self.target.0 {
            Source::Rows { sample, .. } => (&self.terms.target, shares(sample), shares(sample)),
            Source::Published(published) => {
                let shares = normalized(self.scatter(&reported).mapv(|weight| weight.max(0.0)));
                let factors = (&shares / published.size).sqrt();
                (&self.terms.trial, shares, factors)
            }
        };
        let mean = |((arm, fitting), weights)| {
            let y = |row: usize| self.trial.outcome()[row];
            let (trial, fitted) =
                self.regress(arm, fitting, self.terms.trial.view(), y, rows.view())?;
            let target = centered(fitted, &shares) * &factors;
            Ok(ArmMean { mean: TwoSample { trial, target }, weights })
        };
        self.arms.iter().zip(fitting).zip(reported).map(mean).collect()
    }

    /// Regresses `y` on `terms` in one arm: the fit at the target's means, and at `others`.
    fn regress(
        &self,
        arm: &Arm,
        weights: &Array1<f64>,
        terms: ArrayView2<'_, f64>,
        y: impl Fn(usize) -> f64,
        others: ArrayView2<'_, f64>,
    ) -> Result<(crate::linear::Linear, Array1<f64>)> {
        // The regression multiplies by the study's own weights, which these already include.
        let mut factors = vec![0.0; self.trial.rows()];
        for (&row, weight) in arm.rows().iter().zip(weights) {
            factors[row] = weight / self.trial.weight(row);
        }
        let fit = arm.pool.regress(self.trial, terms, y, |row| factors[row])?;
        Ok((fit.at(Array1::zeros(terms.ncols()).view()), fit.predict(others)))
    }

    /// Each arm's weights, in the order of the trial's rows.
    pub fn scatter<'w>(&self, weights: impl IntoIterator<Item = &'w Array1<f64>>) -> Array1<f64> {
        let mut all = Array1::zeros(self.trial.rows());
        for (arm, weights) in self.arms.iter().zip(weights) {
            arm.rows().iter().zip(weights).for_each(|(&row, &weight)| all[row] = weight);
        }
        all
    }
}

fn normalized(weights: Array1<f64>) -> Array1<f64> {
    let total = weights.sum();
    weights / total
}

pub(super) fn centered(values: Array1<f64>, shares: &Array1<f64>) -> Array1<f64> {
    let mean = values.dot(shares);
    values - mean
}
