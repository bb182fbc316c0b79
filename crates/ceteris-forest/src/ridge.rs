//! Forests with a ridge regression in each leaf.

use std::sync::Arc;

use ceteris_core::{
    Context, Covariates, Encoder, Error, Learner, Predictor, Result, Rows, Sample, Scale, check,
    linalg, validated,
};
use ndarray::{Array1, Array2, ArrayView1, Axis, aview1};
use serde::{Deserialize, Serialize};

use crate::engine::ensemble::Sapling;
use crate::engine::jury::{in_blocks, require_predictions};
use crate::engine::rule::Mean;
use crate::engine::tree::Tree;
use crate::regression::Plot;
use crate::{Binning, Forest};

/// The most columns in a leaf's regression.
const MAX_TERMS: usize = 100;

/// The settings of a forest whose leaves are linear (Künzel, Saarinen, Liu and Sekhon 2022).
///
/// One ridge regression is fitted to all rows, the trees split on what it leaves unexplained, and
/// each leaf corrects it with a ridge regression of its own. That suits smooth targets, which
/// constant leaves follow in steps. It also extrapolates, so it may leave the target's range.
///
/// ```
/// use ceteris_core::{Context, Learner, Sample};
/// use ceteris_forest::RidgeForest;
/// use ndarray::{Array2, array};
///
/// let x = Array2::from_shape_fn((400, 1), |(row, _)| row as f64);
/// let sample = Sample::new(&x, x.column(0).mapv(|x| 2.0 * x))?;
/// let model = RidgeForest::default().fit(&sample, &Context::new(7))?;
/// assert!((model.predict(array![[500.0]])?[0] - 1000.0).abs() < 5.0);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct RidgeForest {
    forest: Forest,
    linear: Option<Vec<String>>,
    penalty: f64,
}

impl Default for RidgeForest {
    /// An honest forest of 100 trees, with at least 20 splitting rows in a leaf.
    fn default() -> Self {
        Self::new(Forest::default().trees(100).min_leaf(20))
    }
}

impl RidgeForest {
    /// Gives ridge leaves to a forest with these settings.
    pub fn new(forest: Forest) -> Self {
        Self { forest, linear: None, penalty: 3.0 }
    }

    /// Names the covariates of the regressions (default all). The trees still split on every one.
    pub fn linear(self, covariates: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { linear: Some(covariates.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the penalty on the squared slopes of standardised covariates, in rows (default 3).
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }
}

impl Learner for RidgeForest {
    type Model = RidgeForestModel;

    fn fit(&self, sample: &Sample, context: &Context) -> Result<RidgeForestModel> {
        check::within("penalty", self.penalty, 1e-6..=1e12)?;
        self.forest.require_unconstrained("ridge leaves")?;
        let x = sample.covariates();
        let terms =
            Terms::new(&self.linear.as_ref().map_or(Ok(x.clone()), |names| x.select(names))?)?;
        let (design, scale) = (terms.design(x)?, Scale::of(sample.target()));
        let mut residuals: Array1<_> = sample.target().iter().map(|&y| scale.apply(y)).collect();
        let fit = |rows: &[usize], target: &Array1<f64>| {
            let weights: Array1<_> = rows.iter().map(|&row| sample.weight(row)).collect();
            ridge(
                design.select(Axis(0), rows),
                target.select(Axis(0), rows),
                &weights,
                self.penalty,
            )
        };
        let overall = fit(&Vec::from_iter(0..sample.rows()), &residuals)?;
        residuals.iter_mut().zip(design.rows()).for_each(|(y, x)| *y -= evaluate(&overall, x));

        let unexplained = sample.with_target(residuals.iter().copied())?;
        let plot = Plot::new(&self.forest, &unexplained)?;
        let fill = |sapling: Sapling<'_>| {
            let roster = sapling.roster();
            let mut lines = Vec::new();
            for leaf in 0..roster.tree.leaves() {
                let rows = Vec::from_iter(roster.rows_in(leaf).iter().map(|&row| row as usize));
                lines.extend(fit(&rows, &residuals)?);
            }
            Ok((roster.tree, lines))
        };
        let (nursery, task) = (plot.nursery(context), context.task("trees", plot.trees));
        let members = nursery.grow::<Mean, _>(0..plot.trees, &task, fill)?.members;
        let binning = Arc::clone(nursery.binned.binning());
        Ok(RidgeForestModel { binning, terms, scale, overall, members })
    }
}

/// The slopes of a weighted ridge regression, and then its unpenalised intercept.
fn ridge(
    mut x: Array2<f64>,
    y: Array1<f64>,
    weights: &Array1<f64>,
    penalty: f64,
) -> Result<Vec<f32>> {
    let shares = weights / weights.sum().max(f64::MIN_POSITIVE);
    let (center, mean) = (x.t().dot(&shares), y.dot(&shares));
    x -= &center;
    let mut gram = linalg::gram(x.view(), weights.as_slice());
    gram.diag_mut().mapv_inplace(|own| own * (1.0 + 1e-10) + penalty);
    let moments = x.t().dot(&((y - mean) * weights));
    let slopes = linalg::cholesky_solve(linalg::cholesky(gram.view())?.view(), moments.view());
    Ok(slopes.iter().chain([&(mean - slopes.dot(&center))]).map(|&value| value as f32).collect())
}

fn evaluate(line: &[f32], x: ArrayView1<'_, f64>) -> f64 {
    let intercept = f64::from(line[x.len()]);
    x.iter().zip(line).fold(intercept, |sum, (x, &slope)| sum + x * f64::from(slope))
}

/// The standardised columns of the regressions.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Terms {
    encoder: Encoder,
    centers: Vec<f64>,
    /// One over each column's standard deviation, or zero for a constant.
    factors: Vec<f64>,
}

impl Terms {
    fn new(x: &Covariates) -> Result<Self> {
        let encoder = Encoder::fit(x)?;
        if encoder.width() > MAX_TERMS {
            let problem = format!(
                "needs {} columns, over the limit of {MAX_TERMS}; name fewer covariates",
                encoder.width()
            );
            return Err(Error::setting("linear", problem));
        }
        let standardize = |column: ArrayView1<'_, f64>| {
            let factor = Some(column.std(0.0).recip()).filter(|factor| factor.is_finite());
            (column.mean().unwrap_or(0.0), factor.unwrap_or(0.0))
        };
        let (centers, factors) = encoder.encode(x)?.columns().into_iter().map(standardize).unzip();
        Ok(Self { encoder, centers, factors })
    }

    fn design(&self, x: &Covariates) -> Result<Array2<f64>> {
        let design = (self.encoder.encode(x)? - aview1(&self.centers)) * aview1(&self.factors);
        Ok(design.as_standard_layout().into_owned())
    }
}

/// A fitted [`RidgeForest`]. It holds no training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct RidgeForestModel {
    binning: Arc<Binning>,
    terms: Terms,
    scale: Scale,
    overall: Vec<f32>,
    /// Each tree, with its leaves' regressions one after another.
    members: Vec<(Tree, Vec<f32>)>,
}

validated!(RidgeForestModel, |model| {
    let Terms { encoder, centers, factors } = &model.terms;
    let fits = |(tree, lines): &(Tree, Vec<f32>)| {
        tree.fits(model.binning.lanes().len()) && lines.len() == tree.leaves() * model.overall.len()
    };
    [centers.len(), factors.len(), model.overall.len().wrapping_sub(1)] == [encoder.width(); 3]
        && !model.members.is_empty()
        && model.members.iter().all(fits)
});

impl RidgeForestModel {
    /// The estimated mean at each row.
    pub fn predict(&self, rows: impl Rows) -> Result<Array1<f64>> {
        let x = rows.conform(self.binning.schema())?;
        let (binned, design) = (self.binning.apply(&x)?, self.terms.design(&x)?);
        let (mut predictions, size) = (vec![0.0; x.rows()], self.overall.len());
        in_blocks(&mut predictions, 1024, |block, sums| {
            let (rows, mut leaves) =
                (Vec::from_iter(block.clone().map(|row| row as u32)), Vec::new());
            for (tree, lines) in &self.members {
                leaves.clear();
                tree.route(&binned, &rows, &mut leaves);
                for ((sum, row), &leaf) in sums.iter_mut().zip(block.clone()).zip(&leaves) {
                    *sum += evaluate(&lines[leaf as usize * size..][..size], design.row(row));
                }
            }
            for (sum, row) in sums.iter_mut().zip(block) {
                let correction = *sum / self.members.len() as f64;
                *sum = self.scale.restore(evaluate(&self.overall, design.row(row)) + correction);
            }
        });
        require_predictions(predictions.iter().copied()).map(|()| predictions.into())
    }
}

impl Predictor for RidgeForestModel {
    fn predict(&self, x: &Covariates) -> Result<Array1<f64>> {
        RidgeForestModel::predict(self, x)
    }
}
