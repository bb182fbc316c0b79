//! The nearest stored points to new points.

use std::cmp::Ordering;
use std::num::NonZero;
use std::sync::Arc;

use ceteris_core::{Error, Result, check};
use kiddo::{ImmutableKdTree, Manhattan, SquaredEuclidean};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::points::check_coordinates;
use crate::space::replace_farthest;
use crate::tiles::{Batch, TILE};
use crate::{Neighbor, Norm, Points, Space, Tiles};

/// Distances this near, relatively, may be ordered differently by a search's own arithmetic.
const ROUNDING: f64 = 1e-12;

/// Finds the exact nearest stored points to new points, in any dimension.
///
/// Equal distances go to the lower row. Identical points are searched as one, so duplicates cost
/// nothing. An index is serialised as its [`Points`], and rebuilt when it is read.
///
/// ```
/// use ceteris_neighbors::{Index, Norm, Points};
/// use ndarray::array;
///
/// let points = Points::new(array![[0.0, 0.0], [3.0, 4.0], [0.0, 0.0]], Norm::Euclidean)?;
/// let nearest = Index::new(points).nearest(array![[3.0, 4.0]].view(), 2)?;
/// let found: Vec<_> = nearest.row(0).iter().map(|n| (n.index, n.distance)).collect();
/// assert_eq!(found, [(1, 0.0), (0, 5.0)]);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Points", into = "Points")]
pub struct Index {
    points: Points,
    /// The rows of each distinct point, or *site*, are `rows[starts[site]..starts[site + 1]]`, ascending.
    rows: Vec<u32>,
    starts: Vec<u32>,
    sites: Arc<dyn Sites>,
}

impl Index {
    /// Indexes `points`.
    pub fn new(points: Points) -> Self {
        let (view, norm) = (points.coordinates(), points.norm());
        let compare = |a: u32, b: u32| {
            let order = view.row(a as usize).iter().partial_cmp(view.row(b as usize));
            order.unwrap_or(Ordering::Equal)
        };
        let mut rows: Vec<u32> = (0..view.nrows() as u32).collect();
        rows.par_sort_by(|&a, &b| compare(a, b));
        let (mut starts, mut firsts) = (vec![0], Vec::new());
        for site in rows.chunk_by(|&a, &b| compare(a, b).is_eq()) {
            starts.push(starts[firsts.len()] + site.len() as u32);
            firsts.push(site[0] as usize);
        }
        let distinct = view.select(Axis(0), &firsts);
        let tree = match distinct.ncols() {
            1 => KdTree::<1>::build(distinct.view(), norm),
            2 => KdTree::<2>::build(distinct.view(), norm),
            3 => KdTree::<3>::build(distinct.view(), norm),
            4 => KdTree::<4>::build(distinct.view(), norm),
            _ => None,
        };
        let sites = tree.unwrap_or_else(|| Arc::new(Tiles::from_checked(distinct.view(), norm)));
        Self { points, rows, starts, sites }
    }

    /// The stored points.
    pub fn points(&self) -> &Points {
        &self.points
    }

    /// The `count` nearest stored points to each row of `queries`, nearest first: one row per query.
    ///
    /// # Errors
    /// If `count` is 0 or more than the number of stored points, or a query has another dimension
    /// or a coordinate that is not finite.
    pub fn nearest(&self, queries: ArrayView2<f64>, count: usize) -> Result<Array2<Neighbor>> {
        let (stored, dimension) = self.points.coordinates().dim();
        check::within("neighbors", count, 1..=stored)?;
        if queries.ncols() != dimension {
            let given = queries.ncols();
            let problem = format!("have {given} coordinates, and the indexed points {dimension}");
            return Err(Error::column("queries", problem));
        }
        check_coordinates(queries)?;
        let nobody = Neighbor { index: 0, distance: 0.0 };
        let mut found = Array2::from_elem((queries.nrows(), count), nobody);
        let mut open: Vec<_> = found
            .rows_mut()
            .into_iter()
            .zip(queries.rows())
            .map(|(answer, query)| (0, query, answer))
            .collect();
        open.par_iter_mut().for_each(|(place, query, _)| *place = self.sites.place(*query));
        open.par_sort_by_key(|query| query.0);
        open.par_chunks_mut(TILE).for_each(|batch| {
            // One site more than can be needed shows whether a tie straddles the boundary.
            let (mut open, mut wanted): (Vec<_>, _) = (batch.iter_mut().collect(), count + 1);
            while !open.is_empty() {
                let asked = wanted.min(self.starts.len() - 1);
                let points: Vec<_> = open.iter().map(|query| query.1).collect();
                let sites = self.sites.nearest(&points, asked);
                let mut sites = sites.chunks(asked);
                open.retain_mut(|(_, query, answer)| {
                    let rows = sites.next().and_then(|sites| self.resolve(*query, sites, count));
                    rows.map(|rows| answer.assign(&ndarray::aview1(&rows))).is_none()
                });
                wanted *= 4;
            }
        });
        Ok(found)
    }

    /// The nearest rows among `sites`, or `None` if a site that was not listed could tie with them.
    fn resolve(
        &self,
        query: ArrayView1<f64>,
        sites: &[u32],
        count: usize,
    ) -> Option<Vec<Neighbor>> {
        let rows_of =
            |site: usize| &self.rows[self.starts[site] as usize..self.starts[site + 1] as usize];
        let measure = |&site: &u32| {
            let point = self
                .points
                .coordinates()
                .index_axis_move(Axis(0), rows_of(site as usize)[0] as usize);
            Neighbor { index: site as usize, distance: self.points.norm().distance(query, point) }
        };
        let mut sites: Vec<_> = sites.iter().map(measure).collect();
        sites.sort_unstable_by(Neighbor::by_distance);
        let mut rows: Vec<Neighbor> = Vec::with_capacity(count + 1);
        for &Neighbor { index, distance } in &sites {
            if rows.get(count - 1).is_some_and(|last| last.distance < distance) {
                break;
            }
            let members = rows_of(index).iter().take(count);
            rows.extend(members.map(|&row| Neighbor { index: row as usize, distance }));
        }
        rows.sort_unstable_by(Neighbor::by_distance);
        rows.truncate(count);
        let clear = sites.last()?.distance > rows.last()?.distance * (1.0 + ROUNDING);
        (clear || sites.len() == self.starts.len() - 1).then_some(rows)
    }
}

impl From<Points> for Index {
    fn from(points: Points) -> Self {
        Self::new(points)
    }
}

impl From<Index> for Points {
    fn from(index: Index) -> Self {
        index.points
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Index").field("points", &self.points).finish_non_exhaustive()
    }
}

/// A search over distinct points.
trait Sites: Send + Sync {
    /// A key by which to sort queries, so that those of a batch are near each other.
    fn place(&self, query: ArrayView1<f64>) -> u32;

    /// The `count` nearest sites to each of up to [`TILE`] queries in turn, in any order.
    fn nearest(&self, queries: &[ArrayView1<f64>], count: usize) -> Vec<u32>;
}

impl Sites for Tiles {
    fn place(&self, query: ArrayView1<f64>) -> u32 {
        self.locate(|axis| query[axis])
    }

    fn nearest(&self, queries: &[ArrayView1<f64>], count: usize) -> Vec<u32> {
        let mut batch = Batch::new(queries[0].len());
        queries.iter().for_each(|query| batch.push(query.iter().copied(), f64::INFINITY));
        let mut heaps = vec![(f64::INFINITY, 0); queries.len() * count];
        self.search(&mut batch, &mut |query, position, sum| {
            replace_farthest(&mut heaps[query * count..][..count], (sum, position))
        });
        heaps.iter().map(|entry| self.rows()[entry.1 as usize]).collect()
    }
}

/// kiddo's tree, which answers scattered queries one at a time in up to four dimensions.
struct KdTree<const D: usize>(ImmutableKdTree<f64, D>, Norm);

impl<const D: usize> KdTree<D> {
    /// `None` if an axis has many ties: kiddo splits the axes in turn, and its leaves then swell.
    fn build(sites: ArrayView2<f64>, norm: Norm) -> Option<Arc<dyn Sites>> {
        let tied = |axis: ArrayView1<f64>| {
            let mut values = axis.to_vec();
            values.par_sort_unstable_by(f64::total_cmp);
            values.windows(TILE).any(|run| run[0] == run[TILE - 1])
        };
        if sites.columns().into_iter().any(tied) {
            return None;
        }
        let sites: Vec<_> = sites.rows().into_iter().map(Self::array).collect();
        Some(Arc::new(Self(ImmutableKdTree::new_from_slice(&sites).ok()?, norm)))
    }

    fn array(point: ArrayView1<f64>) -> [f64; D] {
        std::array::from_fn(|axis| point[axis])
    }
}

impl<const D: usize> Sites for KdTree<D> {
    fn place(&self, _: ArrayView1<f64>) -> u32 {
        0
    }

    fn nearest(&self, queries: &[ArrayView1<f64>], count: usize) -> Vec<u32> {
        let count = NonZero::new(count).unwrap_or(NonZero::<usize>::MIN);
        let search = |point: [f64; D]| match self.1 {
            Norm::Euclidean => {
                self.0.query(&point).nearest_n::<SquaredEuclidean<f64>>(count).execute()
            }
            Norm::Manhattan => self.0.query(&point).nearest_n::<Manhattan<f64>>(count).execute(),
        };
        let found = queries.iter().flat_map(|&query| search(Self::array(query)));
        found.map(|site| site.item).collect()
    }
}
