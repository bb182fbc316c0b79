//! The settings of threshold blocking, and how strata, clusters and calipers reduce to plain problems.

use std::hash::Hash;

use ceteris_core::{Error, Groups, Progress, Result, check};
use ceteris_neighbors::Distance;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::geometry::Geometry;
use crate::solve::{FREE, Solution, Tally};
use crate::{Blocks, Units, Witness};

/// The most arcs in a neighbour graph, which takes four bytes for each.
const MAX_ARCS: u64 = 1 << 32;

/// How blocks are formed. λ is the least largest within-block distance that any blocking has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    /// Exactly λ for one covariate and at most 2λ otherwise, in blocks of under twice the size.
    #[default]
    Certified,
    /// The algorithm of Higgins, Sävje and Sekhon (2016) on the directed graph: at most 4λ, in
    /// blocks with no upper limit of size.
    HigginsSavjeSekhon,
}

impl Algorithm {
    pub(crate) fn factor(self) -> f64 {
        match self {
            Self::Certified => 2.0,
            Self::HigginsSavjeSekhon => 4.0,
        }
    }
}

/// Divides units into blocks of at least a given size, keeping the largest within-block distance small.
///
/// It is deterministic, and gives the same blocks on any number of threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThresholdBlocking {
    size: usize,
    algorithm: Algorithm,
    distance: Option<Distance>,
    caliper: f64,
    strata: Option<Groups>,
    clusters: Option<Groups>,
    progress: Progress,
}

impl ThresholdBlocking {
    /// Blocks of at least `size` units. Every arm of an experiment needs a unit in every block.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            algorithm: Algorithm::default(),
            distance: None,
            caliper: f64::INFINITY,
            strata: None,
            clusters: None,
            progress: Progress::default(),
        }
    }

    /// Chooses the algorithm.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Chooses the distance. The default is standardised for named covariates, and Euclidean for a matrix.
    pub fn distance(self, distance: Distance) -> Self {
        Self { distance: Some(distance), ..self }
    }

    /// Allows no within-block distance above `caliper`, by [leaving units out](Blocks::left_out).
    ///
    /// Nobody is left out if the blocks without a caliper already meet it. Otherwise estimates
    /// speak only of the units kept, and so do the largest distance and the lower bound.
    pub fn caliper(self, caliper: f64) -> Self {
        Self { caliper, ..self }
    }

    /// Blocks only rows with equal keys together. Distances keep the scale of the whole table.
    pub fn strata<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Self {
        Self { strata: Some(Groups::new(keys)), ..self }
    }

    /// Blocks and assigns the rows with equal keys as one unit, which lies at their mean point.
    /// The size then counts clusters.
    pub fn cluster<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Self {
        Self { clusters: Some(Groups::new(keys)), ..self }
    }

    /// Reports to `progress`, through which the work can also be cancelled.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Blocks the rows of a matrix or of named covariates.
    ///
    /// # Errors
    /// If the size is below 2 or above the number of units in a stratum, a matrix has a value that
    /// is not finite, a cluster spans strata, or the caliper leaves everybody out.
    pub fn fit<'a>(&self, units: impl Into<Units<'a>>) -> Result<Blocks> {
        let distance = self.distance.as_ref();
        self.run(match units.into() {
            Units::Points(points) => Geometry::of_points(points.reborrow(), distance)?,
            Units::Covariates(x) => Geometry::of_covariates(x, distance)?,
        })
    }

    /// Blocks `rows` rows under any `metric`, which gives the distance between two of them.
    ///
    /// The guarantees hold if it is symmetric and obeys the triangle inequality. Clusters are
    /// compared by the Hausdorff distance between their rows.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a distance is negative or not finite.
    pub fn fit_metric(
        &self,
        rows: usize,
        metric: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Result<Blocks> {
        if self.distance.is_some() {
            return Err(Error::setting("distance", "cannot be set beside a metric of your own"));
        }
        self.run(Geometry::Metric(rows, Box::new(metric)))
    }

    fn run<'a>(&'a self, mut geometry: Geometry<'a>) -> Result<Blocks> {
        for (name, groups) in [("strata", &self.strata), ("cluster", &self.clusters)] {
            groups
                .iter()
                .try_for_each(|groups| check::length(name, groups.rows(), geometry.units()))?;
        }
        if let Some(clusters) = &self.clusters {
            geometry = geometry.of_clusters(clusters);
        }
        self.check_settings(geometry.units())?;
        let Solution { mut labels, tally, lower_bound, witness } = match self.strata_of_units()? {
            Some(strata) => self.solve_strata(&geometry, &strata)?,
            None => self.solve(&geometry)?,
        };
        if tally.blocks == 0 {
            return Err(Error::setting("caliper", "leaves every unit out; widen it"));
        }
        let clusters = self.clusters.as_ref().map(|clusters| clusters.ids().to_vec());
        if let Some(clusters) = &clusters {
            labels = clusters.iter().map(|&cluster| labels[cluster as usize]).collect();
        }
        let witness = witness.renumbered(|unit| self.first_row(unit));
        Ok(Blocks { labels, clusters, tally, lower_bound, witness })
    }

    fn check_settings(&self, units: usize) -> Result<()> {
        let size = self.size;
        if size < 2 {
            return Err(Error::setting(
                "size",
                format!("a block needs 2 units or more, not {size}"),
            ));
        }
        if size > units {
            let kind = if self.clusters.is_some() { "clusters" } else { "units" };
            return Err(Error::TooFew(format!("{units} {kind} are too few for a block of {size}")));
        }
        if (units as u64).saturating_mul(size as u64 - 1) > MAX_ARCS {
            let most = MAX_ARCS / units as u64 + 1;
            return Err(Error::setting(
                "size",
                format!("can be at most {most} with {units} units"),
            ));
        }
        check::within("caliper", self.caliper, 0.0..=f64::INFINITY)
    }

    fn first_row(&self, unit: usize) -> usize {
        self.clusters.as_ref().map_or(unit, |clusters| clusters.members(unit)[0] as usize)
    }

    fn strata_of_units(&self) -> Result<Option<Groups>> {
        let (Some(strata), Some(clusters)) = (&self.strata, &self.clusters) else {
            return Ok(self.strata.clone());
        };
        let first = |row: usize| self.first_row(clusters.ids()[row] as usize);
        if let Some(row) =
            (0..strata.rows()).find(|&row| strata.ids()[row] != strata.ids()[first(row)])
        {
            let problem = format!("shares a cluster with row {}, but not its stratum", first(row));
            return Err(Error::value("strata", row, problem));
        }
        let firsts: Vec<_> = (0..clusters.count()).map(|cluster| self.first_row(cluster)).collect();
        Ok(Some(strata.subset(&firsts)))
    }

    fn solve_strata(&self, geometry: &Geometry, strata: &Groups) -> Result<Solution> {
        if self.caliper.is_infinite()
            && let Some(few) = strata.iter().find(|units| units.len() < self.size)
        {
            let problem = format!(
                "its stratum has {} of the {} units that a block needs; merge it with another",
                few.len(),
                self.size
            );
            return Err(Error::value("strata", self.first_row(few[0] as usize), problem));
        }
        let solve = |stratum| {
            let units: Vec<_> = strata.members(stratum).iter().map(|&unit| unit as usize).collect();
            let solution = self.solve(&geometry.subset(&units));
            solution.map(|solution| (units, solution))
        };
        let parts: Vec<_> = (0..strata.count()).into_par_iter().map(solve).collect();
        let mut whole = Solution::nobody(geometry.units());
        for part in parts {
            let (units, solution) = part?;
            whole.absorb(&units, solution);
        }
        Ok(whole)
    }

    fn solve(&self, geometry: &Geometry) -> Result<Solution> {
        if geometry.units() < self.size {
            return Ok(Solution::nobody(geometry.units()));
        }
        let trimmed = geometry.solve(self.size, self.algorithm, self.caliper, &self.progress)?;
        if self.caliper.is_infinite() || !trimmed.labels.contains(&FREE) {
            return Ok(trimmed);
        }
        // The bound must be proved afresh for the units kept. Either blocking then meets it.
        let kept: Vec<_> =
            (0..geometry.units()).filter(|&unit| trimmed.labels[unit] != FREE).collect();
        let mut afresh = Solution::nobody(geometry.units());
        if !kept.is_empty() {
            afresh.absorb(
                &kept,
                geometry.subset(&kept).solve(
                    self.size,
                    self.algorithm,
                    f64::INFINITY,
                    &self.progress,
                )?,
            );
        }
        if afresh.tally.largest > self.caliper {
            (afresh.labels, afresh.tally) = (trimmed.labels, trimmed.tally);
        }
        Ok(afresh)
    }
}

impl Solution {
    fn nobody(units: usize) -> Self {
        let witness = Witness::Anchors(Vec::new());
        Self { labels: vec![FREE; units], tally: Tally::default(), lower_bound: 0.0, witness }
    }

    /// Adds the solution of a problem over `units`.
    fn absorb(&mut self, units: &[usize], part: Self) {
        for (&unit, &label) in units.iter().zip(&part.labels).filter(|unit| *unit.1 != FREE) {
            self.labels[unit] = self.tally.blocks + label;
        }
        self.tally.merge(&part.tally);
        if part.lower_bound > self.lower_bound {
            self.lower_bound = part.lower_bound;
            self.witness = part.witness.renumbered(|unit| units[unit]);
        }
    }
}
