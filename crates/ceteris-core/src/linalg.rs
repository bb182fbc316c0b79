//! Decompositions and weighted least squares, in pure Rust or through LAPACK.
//!
//! No other module names a back end.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use rayon::prelude::*;

use crate::{Error, Result, check};

#[cfg(not(feature = "lapack"))]
mod backend {
    use linfa_linalg::{cholesky::Cholesky, eigh::Eigh};
    use ndarray::{Array1, Array2, ArrayView2};

    pub fn eigen(matrix: ArrayView2<'_, f64>) -> Option<(Array1<f64>, Array2<f64>)> {
        matrix.eigh().ok()
    }

    pub fn cholesky(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
        matrix.cholesky().ok()
    }
}

#[cfg(feature = "lapack")]
mod backend {
    use ndarray::{Array1, Array2, ArrayView2};
    use ndarray_linalg::{Cholesky, Eigh, UPLO};

    pub fn eigen(matrix: ArrayView2<'_, f64>) -> Option<(Array1<f64>, Array2<f64>)> {
        matrix.to_owned().eigh(UPLO::Lower).ok()
    }

    pub fn cholesky(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
        matrix.to_owned().cholesky(UPLO::Lower).ok()
    }
}

/// Eigenvalues below this share of the largest are rounding error.
pub const RANK_CUTOFF: f64 = 1e-12;

fn require_square_and_finite(matrix: ArrayView2<'_, f64>) -> Result<()> {
    if matrix.is_square() && matrix.iter().all(|value| value.is_finite()) {
        return Ok(());
    }
    Err(Error::Numerical("a matrix to decompose is not square and finite".into()))
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as columns.
pub fn symmetric_eigen(matrix: ArrayView2<'_, f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    require_square_and_finite(matrix)?;
    if matrix.iter().all(|&value| value == 0.0) {
        return Ok((Array1::zeros(matrix.nrows()), Array2::eye(matrix.nrows())));
    }
    let (values, vectors) = backend::eigen(matrix)
        .ok_or_else(|| Error::Numerical("an eigendecomposition did not converge".into()))?;
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    Ok((values.select(Axis(0), &order), vectors.select(Axis(1), &order)))
}

/// The lower-triangular `L` with `L Lᵀ` equal to a positive definite matrix.
pub fn cholesky(matrix: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
    require_square_and_finite(matrix)?;
    if matrix.is_empty() {
        return Ok(matrix.to_owned());
    }
    backend::cholesky(matrix)
        .filter(|factor| factor.iter().all(|value| value.is_finite()))
        .ok_or_else(|| Error::Numerical("a matrix is not positive definite".into()))
}

/// Solves `A x = b` for a positive definite `A`, given its [`cholesky`] factor.
///
/// # Panics
/// If the sizes disagree.
pub fn cholesky_solve(factor: ArrayView2<'_, f64>, b: ArrayView1<'_, f64>) -> Array1<f64> {
    let mut x = b.to_owned();
    for i in 0..x.len() {
        x[i] = (x[i] - factor.slice(s![i, ..i]).dot(&x.slice(s![..i]))) / factor[[i, i]];
    }
    for i in (0..x.len()).rev() {
        x[i] /= factor[[i, i]];
        let solved = x[i];
        x.slice_mut(s![..i]).scaled_add(-solved, &factor.slice(s![i, ..i]));
    }
    x
}

/// A matrix `W`, with a column for each direction in which a positive semi-definite `A` is not
/// zero, such that `Wᵀ A W` is the identity and `W Wᵀ` is a generalised inverse of `A`.
///
/// The rank is judged after scaling to a unit diagonal, so it does not depend on units.
pub fn whitening(matrix: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
    require_square_and_finite(matrix)?;
    let scale = matrix.diag().mapv(|d| if d > 0.0 { d.sqrt().recip() } else { 0.0 });
    let by_row = scale.view().insert_axis(Axis(1));
    let (values, vectors) = symmetric_eigen((&matrix * &scale * by_row).view())?;
    let rank = values.iter().take_while(|&&value| value > RANK_CUTOFF * values[0]).count();
    Ok(&vectors.slice(s![.., ..rank]) / &values.slice(s![..rank]).sqrt() * by_row)
}

/// The weighted cross-product `Xᵀ diag(weights) X`, the same on any number of threads.
///
/// # Panics
/// If there are fewer weights than rows.
pub fn gram(x: ArrayView2<'_, f64>, weights: Option<&[f64]>) -> Array2<f64> {
    const BLOCK: usize = 2048;
    if x.nrows() > BLOCK {
        let middle = x.nrows() / 2;
        let (top, bottom) = x.split_at(Axis(0), middle);
        let halves = [(top, weights), (bottom, weights.map(|weights| &weights[middle..]))];
        let parts: Vec<_> = halves.into_par_iter().map(|(x, weights)| gram(x, weights)).collect();
        return &parts[0] + &parts[1];
    }
    match weights {
        Some(weights) => (&x.t() * &ndarray::aview1(&weights[..x.nrows()])).dot(&x),
        None => x.t().dot(&x),
    }
}

/// A weighted least-squares fit.
#[derive(Clone, Debug)]
pub struct LeastSquares {
    /// The coefficients. Among equally good ones, the shortest when columns are scaled alike.
    pub coefficients: Array1<f64>,
    /// A generalised inverse of `Xᵀ diag(weights) X`: the bread of a sandwich variance.
    pub inverse_gram: Array2<f64>,
    /// The number of linearly independent columns.
    pub rank: usize,
}

/// Regresses `y` on the columns of `x`, which may be collinear. No intercept is added; centre
/// columns that lie far from zero, or they will look collinear with one.
pub fn least_squares(
    x: ArrayView2<'_, f64>,
    y: ArrayView1<'_, f64>,
    weights: Option<&[f64]>,
) -> Result<LeastSquares> {
    check::length("target", y.len(), x.nrows())?;
    check::length("weights", weights.map_or(x.nrows(), <[f64]>::len), x.nrows())?;
    let root = whitening(gram(x, weights).view())?;
    let solve = |mut target: Array1<f64>| {
        if let Some(weights) = weights {
            target *= &ndarray::aview1(weights);
        }
        root.dot(&root.t().dot(&x.t().dot(&target)))
    };
    // Forming the cross-product squares the condition number; one refinement wins that back.
    let first = solve(y.to_owned());
    let coefficients = solve(&y - &x.dot(&first)) + first;
    if coefficients.iter().any(|value| !value.is_finite()) {
        return Err(Error::Numerical("a least-squares fit is not finite".into()));
    }
    Ok(LeastSquares { coefficients, inverse_gram: root.dot(&root.t()), rank: root.ncols() })
}
