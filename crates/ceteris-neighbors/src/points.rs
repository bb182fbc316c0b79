//! Checked coordinates.

use ceteris_core::{Covariates, Error, Result, check};
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Norm;

/// At least one point, with finite coordinates, and the norm that measures distances between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Points {
    coordinates: Array2<f64>,
    norm: Norm,
}

#[derive(Deserialize)]
struct Unchecked {
    coordinates: Array2<f64>,
    norm: Norm,
}

impl TryFrom<Unchecked> for Points {
    type Error = Error;

    fn try_from(Unchecked { coordinates, norm }: Unchecked) -> Result<Self> {
        Self::new(coordinates, norm)
    }
}

impl Points {
    /// Takes one point per row, and fails as [`check_points`] does.
    pub fn new(coordinates: Array2<f64>, norm: Norm) -> Result<Self> {
        check_points(coordinates.view())?;
        Ok(Self { coordinates, norm })
    }

    /// One row per point.
    pub fn coordinates(&self) -> ArrayView2<'_, f64> {
        self.coordinates.view()
    }

    /// The norm.
    pub fn norm(&self) -> Norm {
        self.norm
    }

    /// The coordinates and the norm.
    pub fn into_parts(self) -> (Array2<f64>, Norm) {
        (self.coordinates, self.norm)
    }
}

/// Requires at least one row and column, and coordinates whose squares can be summed: within
/// ±1e100, and not all within ±1e-100 unless all are 0.
pub fn check_points(points: ArrayView2<'_, f64>) -> Result<()> {
    check_rows(points.nrows())?;
    if points.ncols() == 0 {
        return Err(Error::TooFew("the points have no coordinates".into()));
    }
    check_coordinates(points)?;
    if points.iter().all(|x| x.abs() < check::LARGEST.recip()) && points.iter().any(|&x| x != 0.0) {
        let problem = "every coordinate is too near 0 for distances to be computed; rescale them";
        return Err(Error::Numerical(problem.into()));
    }
    Ok(())
}

pub(crate) fn check_rows(rows: usize) -> Result<()> {
    check::within("rows", rows, 1..=Covariates::MAX_ROWS)
}

pub(crate) fn check_coordinates(points: ArrayView2<'_, f64>) -> Result<()> {
    let valid = |block: ArrayView2<f64>| block.fold(true, |ok, x| ok & (x.abs() <= check::LARGEST));
    if points.axis_chunks_iter(Axis(0), 1 << 15).par_bridge().all(valid) {
        return Ok(());
    }
    let check = |(axis, values): (usize, ndarray::ArrayView1<f64>)| {
        check::finite(&format!("x{axis}"), &values.to_vec())
    };
    points.columns().into_iter().enumerate().try_for_each(check)
}
