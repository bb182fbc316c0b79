//! Simulation from real data.

use std::borrow::Borrow;

use ceteris_core::{Covariates, EffectModel, Effects, Error, Result, Seed, Study, check, gather};
use ndarray::{Array1, Array2, Axis};
use rand::RngExt;

use crate::design::observe;
use crate::truth::{column_means, pick};
use crate::{Simulated, Simulator, Truth, check_size};

/// Experiments of any size on a real study's units, whose effects are declared to be known.
///
/// Each unit's other potential outcomes are its observed one, moved by the declared effects, so
/// the real noise, ties and tails are kept. Whole clusters are drawn with replacement and assigned
/// afresh. Weights and blocks are not carried over: the population is the study's rows.
#[derive(Clone, Debug)]
pub struct Resampled {
    study: Study,
    population: Truth,
    probabilities: Vec<f64>,
}

impl Resampled {
    /// Declares that `model`'s effects are the truth.
    pub fn new(study: &Study, model: &impl EffectModel) -> Result<Self> {
        Self::with_effects(study, model.predict(study)?)
    }

    /// Declares each row's true effects, which should depend on its covariates alone.
    pub fn with_effects(study: &Study, effects: Effects) -> Result<Self> {
        let (rows, arms) = (study.rows(), study.arms().count());
        check::length("effects", effects.values().nrows(), rows)?;
        if effects.arms() != study.arms() {
            return Err(Error::column("effects", "must compare the study's arms"));
        }
        let values = effects.values();
        let effect = |row, arm: usize| arm.checked_sub(1).map_or(0.0, |t| values[[row, t]]);
        let outcomes = Array2::from_shape_fn((rows, arms), |(row, arm)| {
            study.outcome()[row] + (effect(row, arm) - effect(row, study.assignment()[row].into()))
        });
        let probabilities = (0..arms).map(|arm| study.rows_in(arm).len() as f64 / rows as f64);
        Ok(Self {
            population: Truth::new(study.covariates().clone(), effects, outcomes)?,
            probabilities: probabilities.collect(),
            study: study.clone(),
        })
    }

    /// A/A experiments: every unit keeps its outcome, whichever arm it gets.
    pub fn without_effect(study: &Study) -> Result<Self> {
        let zeros = Array2::zeros((study.rows(), study.arms().count() - 1));
        Self::with_effects(study, Effects::new(study.arms().clone(), zeros)?)
    }

    /// Even A/A experiments on the values of a metric.
    pub fn of_metric(values: impl IntoIterator<Item = impl Borrow<f64>>) -> Result<Self> {
        let values: Vec<f64> = values.into_iter().map(|value| *value.borrow()).collect();
        if values.len() < 2 {
            return Err(Error::TooFew("a metric needs two values or more".into()));
        }
        let arms = (0..values.len()).map(|row| row % 2);
        let study = Study::builder(Covariates::none(values.len()), arms, values).build()?;
        Self::without_effect(&study)?.probabilities([0.5, 0.5])
    }

    /// Sets each arm's probability, the control's first. The default is its share of the study.
    pub fn probabilities(self, by_arm: impl IntoIterator<Item = f64>) -> Result<Self> {
        let probabilities: Vec<_> = by_arm.into_iter().collect();
        check::length("probabilities", probabilities.len(), self.probabilities.len())?;
        probabilities.iter().try_for_each(|&p| check::fraction("probabilities", p))?;
        if (probabilities.iter().sum::<f64>() - 1.0).abs() > 1e-6 {
            return Err(Error::setting("probabilities", "must add up to 1"));
        }
        Ok(Self { probabilities, ..self })
    }

    /// The units that are drawn from, with their completed potential outcomes.
    pub fn population(&self) -> &Truth {
        &self.population
    }

    /// Draws units, and numbers their clusters. Two draws of one cluster are independent.
    fn draw(&self, rows: usize, seed: Seed) -> Result<(Truth, Vec<usize>)> {
        check_size(rows, self.probabilities.len())?;
        let (mut rng, source) = (seed.generator(), self.study.clusters());
        let (mut drawn, mut clusters) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        while drawn.len() < rows {
            let members = source.members(rng.random_range(0..source.count())).iter();
            drawn.extend(members.take(rows - drawn.len()).map(|&row| row as usize));
            clusters.resize(drawn.len(), clusters.last().map_or(0, |last| last + 1));
        }
        let all = &self.population;
        let effects =
            Effects::new(all.arms().clone(), all.effects().values().select(Axis(0), &drawn));
        let outcomes = all.potential_outcomes().select(Axis(0), &drawn);
        Ok((Truth::new(all.covariates().subset(&drawn)?, effects?, outcomes)?, clusters))
    }
}

impl Simulator for Resampled {
    fn sample(&self, rows: usize, seed: impl Into<Seed>) -> Result<Simulated> {
        let seed = seed.into();
        let (truth, clusters) = self.draw(rows, seed.derive("study", 0))?;
        let mut rng = seed.derive("assignment", 0).generator();
        let count = clusters.last().map_or(0, |last| last + 1);
        let arms: Vec<_> = (0..count).map(|_| pick(&self.probabilities, rng.random())).collect();
        let by_arm = truth.arms().labels().iter().zip(self.probabilities.iter().copied());
        let mut study = observe(&truth, &gather(&arms, &clusters))?.probabilities(by_arm);
        if !self.study.clusters().are_singletons() {
            study = study.cluster(clusters);
        }
        Ok(Simulated { study: study.build()?, truth })
    }

    fn units(&self, rows: usize, seed: impl Into<Seed>) -> Result<Truth> {
        Ok(self.draw(rows, seed.into().derive("units", 0))?.0)
    }

    fn average_effects(&self) -> Option<Array1<f64>> {
        Some(column_means(self.population.effects().values()))
    }
}
