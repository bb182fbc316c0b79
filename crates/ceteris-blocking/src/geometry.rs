//! The units to be blocked and the distances between them, however they were given.

use ceteris_core::{Covariates, Error, Groups, Progress, Result};
use ceteris_neighbors::{Distance, Embedding, Norm, Tiles, VantageTree, check_points};
use ndarray::{Array2, ArrayBase, ArrayView2, Axis, CowArray, Data, Ix2};

use crate::Algorithm;
use crate::solve::{Solution, line, solve};

/// What [`ThresholdBlocking::fit`](crate::ThresholdBlocking::fit) takes. Both kinds convert into it.
#[derive(Clone, Debug)]
pub enum Units<'a> {
    /// One point per row, with no missing values. The default distance is Euclidean.
    Points(ArrayView2<'a, f64>),
    /// Named covariates. The default distance is standardised, so their units do not matter.
    Covariates(&'a Covariates),
}

impl<'a> From<ArrayView2<'a, f64>> for Units<'a> {
    fn from(points: ArrayView2<'a, f64>) -> Self {
        Self::Points(points)
    }
}

impl<'a, S: Data<Elem = f64>> From<&'a ArrayBase<S, Ix2>> for Units<'a> {
    fn from(points: &'a ArrayBase<S, Ix2>) -> Self {
        Self::Points(points.view())
    }
}

impl<'a> From<&'a Covariates> for Units<'a> {
    fn from(covariates: &'a Covariates) -> Self {
        Self::Covariates(covariates)
    }
}

type Metric<'a> = Box<dyn Fn(usize, usize) -> f64 + Sync + 'a>;

pub(crate) enum Geometry<'a> {
    Points(CowArray<'a, f64, Ix2>, Norm),
    Metric(usize, Metric<'a>),
}

impl<'a> Geometry<'a> {
    pub(crate) fn of_covariates(x: &Covariates, distance: Option<&Distance>) -> Result<Self> {
        let embedding = Embedding::fit(x, distance.unwrap_or(&Distance::default()))?;
        let (coordinates, norm) = embedding.points(x)?.into_parts();
        Ok(Self::Points(coordinates.into(), norm))
    }

    pub(crate) fn of_points(
        points: ArrayView2<'a, f64>,
        distance: Option<&Distance>,
    ) -> Result<Self> {
        check_points(points)?;
        match distance.map_or(Some(Norm::Euclidean), Distance::as_norm) {
            Some(norm) => Ok(Self::Points(points.into(), norm)),
            None => Self::of_covariates(&Covariates::from_array(points)?, distance),
        }
    }

    pub(crate) fn units(&self) -> usize {
        match self {
            Self::Points(points, _) => points.nrows(),
            Self::Metric(units, _) => *units,
        }
    }

    /// Clusters as units: at their mean points, or else under the Hausdorff metric.
    pub(crate) fn of_clusters(self, clusters: &'a Groups) -> Self {
        match self {
            Self::Points(points, norm) => {
                let means =
                    Array2::from_shape_fn((clusters.count(), points.ncols()), |(cluster, axis)| {
                        let rows = clusters.members(cluster);
                        rows.iter().map(|&row| points[[row as usize, axis]]).sum::<f64>()
                            / rows.len() as f64
                    });
                Self::Points(means.into(), norm)
            }
            Self::Metric(_, metric) => {
                let hausdorff = move |a, b| {
                    let (a, b) = (clusters.members(a), clusters.members(b));
                    let mut nearest = vec![f64::INFINITY; a.len() + b.len()];
                    for (i, &from) in a.iter().enumerate() {
                        for (j, &to) in (a.len()..).zip(b) {
                            let distance = metric(from as usize, to as usize);
                            if !(0.0..f64::INFINITY).contains(&distance) {
                                return distance;
                            }
                            [i, j]
                                .into_iter()
                                .for_each(|at| nearest[at] = nearest[at].min(distance));
                        }
                    }
                    nearest.into_iter().fold(0.0, f64::max)
                };
                Self::Metric(clusters.count(), Box::new(hausdorff))
            }
        }
    }

    /// These units alone, numbered in this order.
    pub(crate) fn subset<'b>(&'b self, units: &'b [usize]) -> Geometry<'b> {
        match self {
            Self::Points(points, norm) => {
                Geometry::Points(points.select(Axis(0), units).into(), *norm)
            }
            Self::Metric(_, metric) => {
                Geometry::Metric(units.len(), Box::new(|a, b| metric(units[a], units[b])))
            }
        }
    }

    /// Blocks at least `size` units. The bound counts any units that the caliper leaves out.
    pub(crate) fn solve(
        &self,
        size: usize,
        algorithm: Algorithm,
        caliper: f64,
        progress: &Progress,
    ) -> Result<Solution> {
        match self {
            Self::Points(points, norm) => {
                if points.ncols() == 1 && algorithm == Algorithm::Certified {
                    let exact = line::solve(points.iter().copied(), size);
                    if exact.tally.largest <= caliper {
                        return Ok(exact);
                    }
                }
                solve(&Tiles::new(points.view(), *norm)?, size, algorithm, caliper, progress)
            }
            Self::Metric(units, metric) => {
                let tree = VantageTree::new(*units, metric)?;
                let solution = solve(&tree, size, algorithm, caliper, progress)?;
                tree.check()?;
                if solution.tally.largest > algorithm.factor() * solution.lower_bound * (1.0 + 1e-9)
                {
                    let problem = "breaks the triangle inequality, as a squared distance does";
                    return Err(Error::setting("metric", problem));
                }
                Ok(solution)
            }
        }
    }
}
