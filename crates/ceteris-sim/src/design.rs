//! Simulated studies, composed from parts.

use std::fmt;
use std::sync::Arc;

use ceteris_core::{
    Arms, Covariates, Effects, Error, Generator, Result, Seed, Study, StudyBuilder, check,
};
use ndarray::{Array2, aview1};
use rand::{RngExt, seq::SliceRandom};
use rand_distr::StandardNormal;

use crate::truth::pick;
use crate::{Clusters, Noise, Population, Simulated, Simulator, Truth, check_size, population};

type Function = Arc<dyn Fn(&[f64]) -> f64 + Send + Sync>;

#[derive(Clone)]
struct Treatment {
    label: String,
    effect: Function,
    /// `None` for an equal share of what the others leave.
    propensity: Option<Function>,
}

/// A recipe for studies. Its functions take a row of the [`Population`].
///
/// By default it is an even experiment on the arms `0` and `1`, with no effect and standard
/// normal noise.
///
/// ```
/// use ceteris_sim::{Clusters, Design, Population, Simulator};
///
/// let design = Design::new(Population::uniform(3))
///     .baseline(|x| 2.0 * x[0])
///     .control("none")
///     .treatment("call").effect(|x| x[1]).probability(0.1)
///     .treatment("letter").effect(|_| 0.2).probability(0.3)
///     .clusters(Clusters::of_size(1..=4).correlation(0.3));
/// let simulated = design.sample(1000, 7)?;
/// assert_eq!(simulated.truth.effects().of("letter")?[0], 0.2);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Design {
    population: Population,
    baseline: Function,
    control: String,
    earlier: Vec<Treatment>,
    /// The treatment that is being described, and whether it has been given a label.
    current: (Treatment, bool),
    noise: Noise,
    arm_correlation: f64,
    clusters: Option<Clusters>,
    confounded: bool,
    randomized: bool,
}

/// Units before they are assigned.
struct Draw {
    truth: Truth,
    clusters: Vec<usize>,
    /// Each row's probability of each arm.
    probabilities: Array2<f64>,
}

impl Design {
    /// The default design on these covariates.
    pub fn new(population: Population) -> Self {
        let treatment =
            Treatment { label: "1".into(), effect: Arc::new(|_| 0.0), propensity: None };
        Self {
            population,
            baseline: Arc::new(|_| 0.0),
            control: "0".into(),
            earlier: Vec::new(),
            current: (treatment, false),
            noise: Noise::normal(1.0),
            arm_correlation: 0.0,
            clusters: None,
            confounded: false,
            randomized: false,
        }
    }

    /// Sets the mean outcome under the control.
    pub fn baseline(self, mean: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self { baseline: Arc::new(mean), ..self }
    }

    /// Labels the control.
    pub fn control(self, label: impl Into<String>) -> Self {
        Self { control: label.into(), ..self }
    }

    /// Labels the first treatment, or starts another. The effect and the probability or
    /// propensity that follow are this one's.
    pub fn treatment(mut self, label: impl Into<String>) -> Self {
        if self.current.1 {
            let blank = Self::new(self.population.clone()).current;
            self.earlier.push(std::mem::replace(&mut self.current, blank).0);
        }
        (self.current.0.label, self.current.1) = (label.into(), true);
        self
    }

    /// Sets the treatment's conditional average effect.
    pub fn effect(mut self, effect: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        self.current.0.effect = Arc::new(effect);
        self
    }

    /// Sets the treatment's probability. Arms without one share the remainder equally.
    pub fn probability(mut self, probability: f64) -> Self {
        self.current.0.propensity = Some(Arc::new(move |_| probability));
        self
    }

    /// Makes the treatment's probability depend on the covariates (a cluster's first member's).
    /// The study is then observational, unless it is declared [`randomized`](Self::randomized).
    pub fn propensity(
        mut self,
        propensity: impl Fn(&[f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.current.0.propensity = Some(Arc::new(propensity));
        Self { confounded: true, ..self }
    }

    /// Lets the study know its propensities.
    pub fn randomized(self) -> Self {
        Self { randomized: true, ..self }
    }

    /// Sets how outcomes scatter about their means.
    pub fn noise(self, noise: Noise) -> Self {
        Self { noise, ..self }
    }

    /// Sets the correlation between one unit's shocks under two arms (default 0). No study can
    /// reveal it, but it decides how far individual effects stray from conditional ones.
    pub fn arm_correlation(self, correlation: f64) -> Self {
        Self { arm_correlation: correlation, ..self }
    }

    /// Draws and assigns rows in clusters. The last is cut short to give the rows asked for.
    pub fn clusters(self, clusters: Clusters) -> Self {
        Self { clusters: Some(clusters), ..self }
    }

    /// Draws a completely randomised experiment with exactly these numbers of rows in the control
    /// and in each treatment, in the order of their sorted labels.
    pub fn sample_arms(&self, sizes: &[usize], seed: impl Into<Seed>) -> Result<Simulated> {
        if self.confounded || self.clusters.is_some() {
            let problem = "exact sizes need a design without propensities or clusters";
            return Err(Error::setting("sizes", problem));
        }
        check::length("sizes", sizes.len(), self.earlier.len() + 2)?;
        let seed = seed.into();
        let rows = sizes.iter().fold(0, |sum: usize, &size| sum.saturating_add(size));
        let Draw { truth, .. } = self.draw(rows, seed.derive("study", 0))?;
        let mut arms: Vec<_> = (0..sizes.len()).flat_map(|arm| vec![arm; sizes[arm]]).collect();
        arms.shuffle(&mut seed.derive("assignment", 0).generator());
        Ok(Simulated { study: observe(&truth, &arms)?.randomized().build()?, truth })
    }

    /// The arms as a study orders them, and the treatments in that order.
    fn arms(&self) -> Result<(Arms, Vec<&Treatment>)> {
        let mut treatments: Vec<_> = self.earlier.iter().chain([&self.current.0]).collect();
        let labels = treatments.iter().map(|treatment| &treatment.label).chain([&self.control]);
        let count = treatments.len() + 1;
        let one_each = Study::builder(Covariates::none(count), labels, vec![0.0; count]);
        let arms = one_each.control(&self.control).build()?.arms().clone();
        if arms.count() < count {
            return Err(Error::setting("treatment", "two arms have the same label"));
        }
        treatments.sort_by_key(|treatment| arms.position(&treatment.label).ok());
        Ok((arms, treatments))
    }

    /// Fills in a standard normal shock for each arm.
    fn shocks(&self, rng: &mut Generator, shocks: &mut [f64]) {
        let common = rng.sample(StandardNormal);
        shocks.fill_with(|| blend(self.arm_correlation, common, rng.sample(StandardNormal)));
    }

    fn draw(&self, rows: usize, seed: Seed) -> Result<Draw> {
        let (schema, draw_row) = self.population.parts()?;
        let (arms, treatments) = self.arms()?;
        let (width, count) = (schema.fields().len(), arms.count());
        check_size(rows, width + count)?;
        check::within("arm_correlation", self.arm_correlation, 0.0..=1.0)?;
        let grouping = self.clusters.clone().unwrap_or(Clusters::of_size(1..=1));
        let shared = grouping.shared_columns(schema)?;

        let mut rng = seed.generator();
        let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
        let mut effects = Array2::zeros((rows, count - 1));
        let mut outcomes = Array2::zeros((rows, count));
        let mut probabilities = Array2::zeros((rows, count));
        let mut clusters = Vec::with_capacity(rows);
        let (mut x, mut first) = (vec![0.0; width], vec![0.0; width]);
        let (mut chances, mut common, mut own) =
            (vec![0.0; count], vec![0.0; count], vec![0.0; count]);
        let (mut start, mut end) = (0, 0);
        for row in 0..rows {
            draw_row(&mut rng, &mut x);
            if row == end {
                (start, end) = (row, row.saturating_add(grouping.size(schema, &x, &mut rng)?));
                first.copy_from_slice(&x);
                fill_chances(&treatments, &x, &mut chances)?;
                self.shocks(&mut rng, &mut common);
            }
            shared.iter().for_each(|&j| x[j] = first[j]);
            self.shocks(&mut rng, &mut own);
            let baseline = (self.baseline)(&x);
            for arm in 0..count {
                let mut mean = baseline;
                if arm > 0 {
                    effects[[row, arm - 1]] = (treatments[arm - 1].effect)(&x);
                    mean += effects[[row, arm - 1]];
                }
                let shock = blend(grouping.correlation, common[arm], own[arm]);
                outcomes[[row, arm]] = self.noise.outcome(&x, mean, shock)?;
            }
            columns.iter_mut().zip(&x).for_each(|(column, &value)| column.push(value));
            probabilities.row_mut(row).assign(&aview1(&chances));
            clusters.push(start);
        }
        let covariates = population::covariates(schema, columns)?;
        let truth = Truth::new(covariates, Effects::new(arms, effects)?, outcomes)?;
        Ok(Draw { truth, clusters, probabilities })
    }
}

/// A standard normal with this correlation to any other that is made from the same `common`.
fn blend(correlation: f64, common: f64, own: f64) -> f64 {
    correlation.sqrt() * common + (1.0 - correlation).sqrt() * own
}

fn fill_chances(treatments: &[&Treatment], x: &[f64], chances: &mut [f64]) -> Result<()> {
    let (mut left, mut sharers) = (1.0, 1.0);
    for (chance, treatment) in chances[1..].iter_mut().zip(treatments) {
        *chance = treatment.propensity.as_ref().map_or(0.0, |propensity| propensity(x));
        check::within("propensity", *chance, 0.0..=1.0)?;
        left -= *chance;
        sharers += f64::from(treatment.propensity.is_none());
    }
    if left < -1e-12 {
        return Err(Error::setting("propensity", "the treatments' add up to more than 1"));
    }
    chances[0] = left / sharers;
    for (chance, treatment) in chances[1..].iter_mut().zip(treatments) {
        if treatment.propensity.is_none() {
            *chance = left / sharers;
        }
    }
    Ok(())
}

/// Starts the study in which each unit gets its arm in `arms`.
pub(crate) fn observe(truth: &Truth, arms: &[usize]) -> Result<StudyBuilder> {
    let labels = truth.arms().labels();
    if let Some(empty) = (0..labels.len()).find(|arm| !arms.contains(arm)) {
        let (label, rows) = (&labels[empty], arms.len());
        return Err(Error::TooFew(format!("none of the {rows} rows drawn is in arm `{label}`")));
    }
    let assigned = arms.iter().map(|&arm| &labels[arm]);
    Ok(Study::builder(truth.covariates(), assigned, truth.observed(arms)).control(&labels[0]))
}

impl Simulator for Design {
    fn sample(&self, rows: usize, seed: impl Into<Seed>) -> Result<Simulated> {
        let seed = seed.into();
        let Draw { truth, clusters, probabilities } = self.draw(rows, seed.derive("study", 0))?;
        let mut rng = seed.derive("assignment", 0).generator();
        let mut arms = Vec::with_capacity(rows);
        for (chances, &first) in probabilities.outer_iter().zip(&clusters) {
            let first_arm = arms.get(first).copied();
            arms.push(first_arm.unwrap_or_else(|| pick(&chances.to_vec(), rng.random())));
        }
        let mut study = observe(&truth, &arms)?;
        if self.clusters.is_some() {
            study = study.cluster(&clusters);
        }
        if self.randomized || !self.confounded {
            for (label, column) in truth.arms().labels().iter().zip(probabilities.columns()) {
                study = study.row_probabilities(label, column);
            }
        }
        Ok(Simulated { study: study.build()?, truth })
    }

    fn units(&self, rows: usize, seed: impl Into<Seed>) -> Result<Truth> {
        Ok(self.draw(rows, seed.into().derive("units", 0))?.truth)
    }
}

impl fmt::Debug for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Design")
            .field("population", &self.population)
            .field("arms", &self.arms().map(|(arms, _)| arms))
            .field("clusters", &self.clusters)
            .finish_non_exhaustive()
    }
}
