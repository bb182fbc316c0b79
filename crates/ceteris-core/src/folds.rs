//! Folds for cross-fitting that keep clusters whole.

use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::{Context, Error, Groups, Result, Sample, Seed, Study, check};

/// One fold: the rows to fit on, and the rows held out from them.
#[derive(Clone, Debug)]
pub struct Fold {
    /// The fold's number.
    pub index: usize,
    /// The rows to fit on.
    pub training: Vec<usize>,
    /// The rows to predict.
    pub held_out: Vec<usize>,
}

impl Fold {
    /// The training rows in one arm of `study` that have weight. Fails if there are none.
    pub fn training_in(&self, study: &Study, arm: usize) -> Result<Vec<usize>> {
        Self::part_in(&self.training, study, arm, false)
    }

    /// The training and the held-out rows in one arm of `study` that have weight. Fails unless
    /// some are held out, and the training rows could themselves be divided into folds.
    pub fn both_in(&self, study: &Study, arm: usize) -> Result<[Vec<usize>; 2]> {
        Ok([
            Self::part_in(&self.training, study, arm, true)?,
            Self::part_in(&self.held_out, study, arm, false)?,
        ])
    }

    fn part_in(
        rows: &[usize],
        study: &Study,
        arm: usize,
        needs_two_units: bool,
    ) -> Result<Vec<usize>> {
        check::indices(rows, study.rows())?;
        check::indices(&[arm], study.arms().count())?;
        let usable =
            |&row: &usize| usize::from(study.assignment()[row]) == arm && study.weight(row) > 0.0;
        let rows: Vec<_> = rows.iter().copied().filter(usable).collect();
        let unit = |&row: &usize| study.units().ids()[row];
        let is_one_unit = || rows.iter().all(|row| unit(row) == unit(&rows[0]));
        if rows.is_empty() || (needs_two_units && is_one_unit()) {
            let label = &study.arms().labels()[arm];
            return Err(Error::TooFew(format!(
                "arm `{label}` has too few rows or clusters to hold any out"
            )));
        }
        Ok(rows)
    }
}

/// A random partition of rows into folds, which never looks at outcomes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folds {
    fold_of: Vec<u16>,
    count: usize,
}

impl Folds {
    /// The number of folds used unless another is asked for.
    pub const DEFAULT: usize = 5;

    /// Deals a study's [units](Study::units) into folds, evenly within each arm and block.
    pub fn of_study(study: &Study, count: usize, seed: Seed) -> Result<Self> {
        let block = |row: usize| study.blocks().map_or(0, |blocks| blocks.ids()[row]);
        let stratum = |row: usize| (study.assignment()[row], block(row));
        Self::stratified(study.units(), count, seed, stratum)
    }

    /// Deals a sample's clusters into folds.
    pub fn of_sample(sample: &Sample, count: usize, seed: Seed) -> Result<Self> {
        Self::stratified(sample.clusters(), count, seed, |_| ())
    }

    /// Deals `units` into folds, evenly within the stratum of each unit's first row. With fewer
    /// units than `count`, each is a fold.
    pub fn stratified<K: Ord>(
        units: &Groups,
        count: usize,
        seed: Seed,
        stratum: impl Fn(usize) -> K,
    ) -> Result<Self> {
        check::within("folds", count, 2..=1000)?;
        if units.count() < 2 {
            return Err(Error::TooFew("holding rows out needs two rows or clusters".into()));
        }
        let count = count.min(units.count());
        let key = |(unit, members): (usize, &[u32])| (stratum(members[0] as usize), unit as u32);
        let mut order: Vec<_> = units.iter().enumerate().map(key).collect();
        order.shuffle(&mut seed.derive("folds", 0).generator());
        order.sort_by(|a, b| a.0.cmp(&b.0));
        let mut unit_fold = vec![0; units.count()];
        for (turn, (_, unit)) in order.into_iter().enumerate() {
            unit_fold[unit as usize] = (turn % count) as u16;
        }
        let fold_of = units.ids().iter().map(|&unit| unit_fold[unit as usize]).collect();
        Ok(Self { fold_of, count })
    }

    /// The number of folds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Each row's fold.
    pub fn ids(&self) -> &[u16] {
        &self.fold_of
    }

    /// One fold's rows.
    pub fn fold(&self, index: usize) -> Fold {
        let (held_out, training) =
            (0..self.fold_of.len()).partition(|&row| usize::from(self.fold_of[row]) == index);
        Fold { index, training, held_out }
    }

    /// Calls `fit` on every fold, with a context of its own, and returns the results in order.
    pub fn map<T: Send>(
        &self,
        context: &Context,
        fit: impl Fn(&Fold, &Context) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let task = context.task("folds", self.count);
        task.advance(0)?;
        let one = |index| {
            let result = fit(&self.fold(index), &context.stage("fold", index))?;
            task.advance(1).map(|()| result)
        };
        // Gathered first, so that the error reported does not depend on which thread met one first.
        let results: Vec<_> = (0..self.count).into_par_iter().map(one).collect();
        results.into_iter().collect()
    }

    /// Cross-fits: `predict` returns a row for each of a fold's held-out rows, and these are put
    /// back in the order of the data.
    pub fn cross_fit(
        &self,
        context: &Context,
        predict: impl Fn(&Fold, &Context) -> Result<Array2<f64>> + Sync,
    ) -> Result<Array2<f64>> {
        self.scatter(&self.map(context, predict)?)
    }

    /// Puts each fold's held-out predictions back in the order of the data.
    pub fn scatter(&self, parts: &[Array2<f64>]) -> Result<Array2<f64>> {
        check::length("folds", parts.len(), self.count)?;
        let mut all = Array2::zeros((self.fold_of.len(), parts[0].ncols()));
        for (index, part) in parts.iter().enumerate() {
            let held_out = self.fold(index).held_out;
            check::length("predictions", part.nrows(), held_out.len())?;
            check::length("predicted columns", part.ncols(), all.ncols())?;
            for (&row, values) in held_out.iter().zip(part.axis_iter(Axis(0))) {
                all.row_mut(row).assign(&values);
            }
        }
        Ok(all)
    }
}
