//! Random assignment within blocks.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt::Display;

use ceteris_core::{Arms, Error, Groups, IntoCovariates, Result, Seed, Study, check};
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::{Balance, Blocks};

/// The arm of each row, drawn within blocks, with the design that drew it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    arms: Arms,
    ratio: Vec<u32>,
    /// `None` for a row that was left out.
    rows: Vec<Option<Place>>,
    clustered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Place {
    arm: u8,
    block: u32,
    cluster: u32,
}

impl Blocks {
    /// Assigns units with equal probability to `arms` arms, labelled `0` (the control), `1` and so on.
    ///
    /// # Errors
    /// If there are fewer than 2 arms, or a block has fewer units than arms.
    pub fn assign(&self, arms: usize, seed: u64) -> Result<Assignment> {
        check::within("arms", arms, 2..=Arms::MAX)?;
        self.assign_in_ratio((0..arms).map(|arm| (arm, 1)), seed)
    }

    /// Assigns units to labelled arms in a ratio, such as `[("control", 2), ("letter", 1)]`. The
    /// first arm is the control.
    ///
    /// In every block each arm gets its share of the units, rounded up or down at random so that
    /// every unit has exactly the stated probabilities.
    ///
    /// # Errors
    /// If a label is repeated, a part is 0, or a block is too small to give every arm a unit.
    pub fn assign_in_ratio(
        &self,
        ratio: impl IntoIterator<Item = (impl Display, u32)>,
        seed: u64,
    ) -> Result<Assignment> {
        let named = ratio.into_iter().map(|(label, part)| (label.to_string(), part));
        let (labels, ratio): (Vec<_>, Vec<_>) = named.unzip();
        check::within("arms", labels.len(), 2..=Arms::MAX)?;
        if labels.iter().collect::<HashSet<_>>().len() < labels.len()
            || labels.contains(&String::new())
        {
            return Err(Error::setting("arms", "each needs a label of its own"));
        }
        ratio.iter().try_for_each(|&part| check::within("ratio", part, 1..=1_000_000))?;
        let total: u64 = ratio.iter().map(|&part| u64::from(part)).sum();
        let needed = total.div_ceil(ratio.iter().min().map_or(1, |&part| part.into()));

        let n = self.labels.len();
        let clusters = self.clusters.as_ref().map_or_else(|| Groups::singletons(n), Groups::new);
        check::length("cluster", clusters.rows(), n)?;
        let label = |cluster: usize| self.labels[clusters.members(cluster)[0] as usize];
        let mut generator = Seed::from(seed).derive("assignment", 0).generator();
        let mut order: Vec<u8> = (0..=(ratio.len() - 1) as u8).collect();
        let (mut rows, mut arms) = (vec![None; n], Vec::new());
        for units in Groups::new((0..clusters.count()).map(label)).iter() {
            let (block, size) = (label(units[0] as usize), units.len() as u64);
            if block == Self::LEFT_OUT {
                continue;
            }
            if size < needed {
                return Err(Error::Design(format!(
                    "a block of {size} units cannot give every arm its share; use a size of {needed} or more"
                )));
            }
            // Systematic rounding: one random offset, with the arms in random order.
            order.shuffle(&mut generator);
            let mut reached = generator.random_range(0..total);
            arms.clear();
            for &arm in &order {
                reached += u64::from(ratio[usize::from(arm)]) * size;
                arms.resize((reached / total) as usize, arm);
            }
            arms.shuffle(&mut generator);
            for (&cluster, &arm) in units.iter().zip(&arms) {
                for &row in clusters.members(cluster as usize) {
                    rows[row as usize] = Some(Place { arm, block, cluster });
                }
            }
        }
        Ok(Assignment { arms: labels.try_into()?, ratio, rows, clustered: self.clusters.is_some() })
    }
}

impl Assignment {
    /// The arms, in the order given.
    pub fn arms(&self) -> &Arms {
        &self.arms
    }

    /// The label of a row's arm, or `None` if there is no such row or a caliper left it out.
    pub fn arm_of(&self, row: usize) -> Option<&str> {
        let place = (*self.rows.get(row)?)?;
        self.arms.labels().get(usize::from(place.arm)).map(String::as_str)
    }

    /// The [arm](Self::arm_of) of each row in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.rows.len()).map(|row| self.arm_of(row))
    }

    /// The finished experiment, as a study that knows its blocks, clusters and probabilities.
    ///
    /// Give `covariates` and `outcome` for all the rows that were blocked, in the same order. Rows
    /// that a caliper left out are not in the study, and their outcomes may be NaN.
    pub fn study(
        &self,
        covariates: impl IntoCovariates,
        outcome: impl IntoIterator<Item = impl Borrow<f64>>,
    ) -> Result<Study> {
        let covariates = covariates.into_covariates()?;
        let mut outcome: Vec<f64> = outcome.into_iter().map(|y| *y.borrow()).collect();
        check::length("covariates", covariates.rows(), self.rows.len())?;
        check::length("outcome", outcome.len(), self.rows.len())?;
        // Checked before rows are dropped, so that an error names the caller's row.
        outcome
            .iter_mut()
            .zip(&self.rows)
            .filter(|row| row.1.is_none())
            .for_each(|row| *row.0 = 0.0);
        check::finite("outcome", &outcome)?;

        let kept: Vec<_> = (0..self.rows.len()).filter(|&row| self.rows[row].is_some()).collect();
        let places = || self.rows.iter().flatten();
        let total: f64 = self.ratio.iter().map(|&part| f64::from(part)).sum();
        let probabilities = self.ratio.iter().map(|&part| f64::from(part) / total);
        let outcome = kept.iter().map(|&row| outcome[row]);
        let mut study = Study::builder(covariates.subset(&kept)?, self.iter().flatten(), outcome)
            .control(self.arms.control())
            .block(places().map(|place| place.block))
            .probabilities(self.arms.labels().iter().zip(probabilities));
        if self.clustered {
            study = study.cluster(places().map(|place| place.cluster));
        }
        study.build()
    }

    /// How alike the arms are in `covariates`, which need not be those that were blocked on.
    pub fn balance(&self, covariates: impl IntoCovariates) -> Result<Balance> {
        Balance::of(&self.study(covariates, std::iter::repeat_n(0.0, self.rows.len()))?)
    }
}
