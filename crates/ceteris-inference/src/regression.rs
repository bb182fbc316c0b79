//! Weighted least squares on some of a study's rows, with small-sample corrections.

use ceteris_core::linalg::{cholesky, cholesky_solve, gram, symmetric_eigen, whitening};
use ceteris_core::{Error, Groups, Result, Study, gather};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use crate::linear::Linear;

/// Rows of a study that are sampled alike: one arm, or everyone.
#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub rows: Vec<usize>,
    /// The clusters in the whole arm or study, even after the rows are narrowed.
    clusters: usize,
    /// What the rows are, for messages.
    name: String,
}

impl Pool {
    fn new(study: &Study, rows: Vec<usize>, name: String) -> Self {
        Self { clusters: study.clusters().subset(&rows).count(), rows, name }
    }

    pub fn everyone(study: &Study) -> Self {
        Self::new(study, (0..study.rows()).collect(), "the study".into())
    }

    /// One pool for each arm.
    pub fn arms(study: &Study) -> Vec<Self> {
        let pool = |(arm, label)| Self::new(study, study.rows_in(arm), format!("arm `{label}`"));
        study.arms().labels().iter().enumerate().map(pool).collect()
    }

    /// The weighted mean of `y`. The study's own weights multiply `weight`.
    pub fn mean(
        &self,
        study: &Study,
        y: impl Fn(usize) -> f64,
        weight: impl Fn(usize) -> f64,
    ) -> Result<Linear> {
        let none = Array2::zeros((study.rows(), 0));
        Ok(self.regress(study, none.view(), y, weight)?.at(ndarray::aview1(&[])))
    }

    /// Regresses `y` on an intercept and `x`, which has a row for each row of the study.
    pub fn regress(
        &self,
        study: &Study,
        x: ArrayView2<'_, f64>,
        y: impl Fn(usize) -> f64,
        weight: impl Fn(usize) -> f64,
    ) -> Result<Regression> {
        let weighted = self.rows.iter().map(|&row| (row, study.weight(row) * weight(row)));
        let (rows, weights): (Vec<_>, Vec<_>) = weighted.filter(|&(_, w)| w > 0.0).unzip();
        let clusters = study.clusters().subset(&rows);
        if clusters.count() < 2 {
            let problem = "has fewer than two rows or clusters, and a standard error needs two";
            return Err(Error::TooFew(format!("{} {problem}", self.name)));
        }
        let shares = Array1::from(weights);
        let shares = &shares / shares.sum();

        // Starting from the first row makes a constant column exactly zero.
        let mut design = Array2::ones((rows.len(), x.ncols() + 1));
        let mut center = x.row(rows[0]).to_owned();
        for (j, center) in center.iter_mut().enumerate() {
            let column: Array1<f64> = rows.iter().map(|&row| x[[row, j]] - *center).collect();
            let mean = column.dot(&shares);
            design.column_mut(j + 1).assign(&(column - mean));
            *center += mean;
        }
        let origin = y(rows[0]);
        let target: Array1<f64> = rows.iter().map(|&row| y(row) - origin).collect();
        let root = orthonormalizer(&design, &shares)?;
        let whitened = design.dot(&root);
        let projection = (&target * &shares).dot(&whitened);
        let residuals = target - whitened.dot(&projection);
        let mut coefficients = root.dot(&projection);
        coefficients[0] += origin;

        let mut fit = Regression {
            correlation: within_correlation(&residuals, &clusters),
            whitened,
            saturated: false,
            study_rows: study.rows(),
            rows,
            clusters,
            shares,
            center,
            coefficients,
            root,
            residuals,
        };
        fit.undo_shrinkage()?;
        // The study's covariance allows for the mean of the whole pool; do not allow for it twice.
        fit.residuals *= (1.0 - 1.0 / self.clusters as f64).sqrt();
        Ok(fit)
    }
}

/// A least-squares fit, from which estimates are drawn with Bell and McCaffrey's CR2 residuals.
#[derive(Debug)]
pub(crate) struct Regression {
    study_rows: usize,
    rows: Vec<usize>,
    clusters: Groups,
    /// The rows' weights, which add up to 1.
    shares: Array1<f64>,
    center: Array1<f64>,
    /// The mean, then the slopes.
    coefficients: Array1<f64>,
    /// Turns the centred design into `whitened`, whose weighted cross-product is the identity.
    root: Array2<f64>,
    whitened: Array2<f64>,
    residuals: Array1<f64>,
    correlation: f64,
    /// Whether some cluster decides a coefficient alone, so that its error cannot be seen.
    saturated: bool,
}

impl Regression {
    /// Multiplies each cluster's residuals by `(I - H)^(-1/2)`, with `H` its block of the hat matrix.
    fn undo_shrinkage(&mut self) -> Result<()> {
        /// Below this total leverage, one factor serves every direction to three decimals.
        const SLIGHT: f64 = 0.05;
        let Self { whitened, shares, residuals, saturated, clusters, .. } = self;
        // ((1 - h)^(-1/2) - 1) / h, in a form that is stable near zero.
        let mut gain = |leverage: f64| {
            *saturated |= leverage > 1.0 - 1e-9;
            let left = (1.0 - leverage).sqrt();
            if leverage > 1.0 - 1e-9 { 0.0 } else { 1.0 / (left * (1.0 + left)) }
        };
        let mut score = Array1::zeros(whitened.ncols());
        for members in clusters.iter() {
            let members = || members.iter().map(|&i| i as usize);
            let mut leverage = 0.0;
            score.fill(0.0);
            for i in members() {
                let row = whitened.row(i);
                score.scaled_add(shares[i] * residuals[i], &row);
                leverage += shares[i] * row.dot(&row);
            }
            if leverage < SLIGHT || score.len() == 1 || members().len() == 1 {
                score *= gain(leverage);
            } else {
                let members: Vec<_> = members().collect();
                let weights = gather(shares.as_slice().unwrap_or_default(), &members);
                let own = gram(whitened.select(Axis(0), &members).view(), Some(&weights));
                let (leverages, directions) = symmetric_eigen(own.view())?;
                score = directions.dot(&(directions.t().dot(&score) * leverages.mapv(&mut gain)));
            }
            members().for_each(|i| residuals[i] += whitened.row(i).dot(&score));
        }
        Ok(())
    }

    /// Whether every coefficient, and its error, can be estimated.
    pub fn is_identified(&self) -> bool {
        self.root.is_square() && !self.saturated
    }

    /// The coefficient of one column of `x`.
    pub fn slope(&self, column: usize) -> Linear {
        self.combination((0..self.coefficients.len()).map(|j| f64::from(j == column + 1)).collect())
    }

    /// The fitted value at each row of `x`.
    pub fn predict(&self, x: ArrayView2<'_, f64>) -> Array1<f64> {
        let slopes = self.coefficients.slice(s![1..]);
        x.outer_iter()
            .map(|row| self.coefficients[0] + (&row - &self.center).dot(&slopes))
            .collect()
    }

    /// The fitted value at a point.
    pub fn at(&self, point: ArrayView1<'_, f64>) -> Linear {
        self.combination([1.0].into_iter().chain(&point - &self.center).collect())
    }

    fn combination(&self, contrast: Array1<f64>) -> Linear {
        let loadings = self.whitened.dot(&contrast.dot(&self.root)) * &self.shares;
        let mut influence = Array1::zeros(self.study_rows);
        for (i, &row) in self.rows.iter().enumerate() {
            influence[row] = loadings[i] * self.residuals[i];
        }
        Linear {
            value: contrast.dot(&self.coefficients),
            influence,
            freedom: self.freedom(&loadings),
        }
    }

    /// Satterthwaite's degrees of freedom, were the errors alike and equicorrelated in clusters.
    fn freedom(&self, loadings: &Array1<f64>) -> f64 {
        let largest = loadings.fold(f64::MIN_POSITIVE, |largest, l| largest.max(l.abs()));
        let (mut total, mut squares) = (0.0, 0.0);
        for members in self.clusters.iter() {
            let (sum, apart) = sums(members.iter().map(|&i| loadings[i as usize] / largest));
            let variance = apart + self.correlation * (sum * sum - apart);
            total += variance;
            squares += variance * variance;
        }
        (total * total / squares * (1.0 - 1.0 / self.clusters.count() as f64)).max(1.0)
    }
}

/// A matrix that turns `design` into orthonormal columns of the same span.
fn orthonormalizer(design: &Array2<f64>, shares: &Array1<f64>) -> Result<Array2<f64>> {
    // The eigenvectors find the rank; a Cholesky pass then removes their error.
    let rough = whitening(gram(design.view(), shares.as_slice()).view())?;
    let factor = cholesky(gram(design.dot(&rough).view(), shares.as_slice()).view())?;
    let mut polish = factor.clone();
    for (mut column, own) in polish.columns_mut().into_iter().zip(factor.columns()) {
        column.assign(&cholesky_solve(factor.view(), own));
    }
    Ok(rough.dot(&polish))
}

/// The sum and the sum of squares.
fn sums(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value))
}

/// The correlation between two residuals of one cluster, between 0 and 1.
fn within_correlation(residuals: &Array1<f64>, clusters: &Groups) -> f64 {
    let (mut products, mut pairs) = (0.0, 0.0);
    for members in clusters.iter() {
        let (sum, squares) = sums(members.iter().map(|&i| residuals[i as usize]));
        products += sum * sum - squares;
        pairs += members.len() as f64 * (members.len() - 1) as f64;
    }
    let correlation = products / pairs / (residuals.dot(residuals) / residuals.len() as f64);
    if correlation > 0.0 { correlation.min(1.0) } else { 0.0 }
}
