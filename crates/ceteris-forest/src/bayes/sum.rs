//! A sum of trees with its intercept, and the parts of its prior that are learned.

use ceteris_core::Generator;
use rand::RngExt;
use rand_distr::{Gamma, StandardNormal, weighted::WeightedIndex};

use super::posterior::Draw;
use super::tree::{Cell, Given, LiveTree, MAX_DEPTH, Scratch, Strip};

/// The prior of a sum of trees, for an outcome of unit variance.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    pub trees: usize,
    /// A node at depth `d` is split with probability `root / (1 + d)^decay`.
    pub root: f64,
    pub decay: i32,
    /// The scale of the half-normal prior on the sum's standard deviation.
    pub scale: f64,
    /// The Dirichlet prior on the lanes' shares of the splits is worth this many splits.
    pub concentration: f64,
}

/// One term of a model: a sum of trees, times a known factor for each row.
pub struct Sum<'a> {
    prior: Prior,
    strips: &'a [Strip],
    trees: Vec<LiveTree>,
    /// A tree of no value, to come before the first.
    blank: LiveTree,
    /// `None` if there is nothing to split on.
    lanes: Option<WeightedIndex<f64>>,
    /// The prior standard deviation of the sum.
    spread: f64,
    intercept: f64,
    /// The sum at each row, less the intercept.
    fit: Vec<f64>,
    cells: Vec<Cell>,
    scratch: Scratch,
}

/// What the rows tell a [`Sum`].
pub struct Evidence<'a> {
    /// Each row's weight, times its factor.
    pub loads: &'a [f64],
    pub factors: &'a [f64],
    pub noise: f64,
}

impl<'a> Sum<'a> {
    pub fn new(prior: Prior, strips: &'a [Strip], rows: usize) -> Self {
        let blank = LiveTree::new(rows);
        Self {
            prior,
            strips,
            trees: vec![blank.clone(); if strips.is_empty() { 0 } else { prior.trees }],
            blank,
            lanes: WeightedIndex::new(vec![1.0; strips.len()]).ok(),
            spread: prior.scale,
            intercept: 0.0,
            fit: vec![0.0; rows],
            cells: vec![[0.0; 2]; rows],
            scratch: Scratch::default(),
        }
    }

    pub fn value(&self, row: usize) -> f64 {
        self.intercept + self.fit[row]
    }

    /// Redraws every tree, the intercept and the spread, keeping the model's `residuals` current.
    pub fn sweep(
        &mut self,
        residuals: &mut [f64],
        evidence: &Evidence<'_>,
        generator: &mut Generator,
    ) {
        let Evidence { loads, factors, noise } = *evidence;
        let cell = |row: usize, residual: f64| {
            [(loads[row] * residual) as f32, (loads[row] * factors[row]) as f32]
        };
        for (row, own) in self.cells.iter_mut().enumerate() {
            *own = cell(row, residuals[row]);
        }
        if let Some(lanes) = &self.lanes {
            let Prior { root, decay, trees, .. } = self.prior;
            let chance =
                |depth| f64::from(depth < MAX_DEPTH) * root / (1.0 + depth as f64).powi(decay);
            let given = Given {
                strips: self.strips,
                lanes,
                splitting: std::array::from_fn(chance),
                leaf_variance: self.spread * self.spread / trees as f64,
                noise,
            };
            let mut previous = &self.blank;
            for tree in &mut self.trees {
                tree.step(previous, &mut self.cells, &given, &mut self.scratch, generator);
                previous = tree;
            }
            previous.subtract_from(&mut self.cells);
        }
        for (row, &[sum, mass]) in self.cells.iter().enumerate() {
            if mass.is_normal() {
                let change = f64::from(cell(row, residuals[row])[0] - sum) / f64::from(mass);
                self.fit[row] += change;
                residuals[row] -= factors[row] * change;
            }
        }
        self.stretch(residuals, evidence, generator);
        self.draw_spread(generator);
    }

    /// Redraws the intercept and the spread while the leaves keep their ratios to the spread.
    /// Alternating this with [`Self::draw_spread`] mixes well whether the data say much or little
    /// (Yu and Meng 2011), so a sum with nothing to explain soon shrinks to its intercept.
    fn stretch(
        &mut self,
        residuals: &mut [f64],
        evidence: &Evidence<'_>,
        generator: &mut Generator,
    ) {
        let Evidence { loads, factors, noise } = *evidence;
        let [mut mass, mut f, mut ff, mut r, mut fr] = [0.0; 5];
        for (row, &fit) in self.fit.iter().enumerate() {
            let (own, sum) = (loads[row] * factors[row], loads[row] * residuals[row]);
            (mass, f, ff) = (mass + own, f + own * fit, ff + own * fit * fit);
            (r, fr) = (r + sum, fr + sum * fit);
        }
        let mut normal = || generator.sample::<f64, _>(StandardNormal);
        let information = (ff - f * f / mass).max(0.0);
        let precision = information + noise * (self.spread / self.prior.scale).powi(2);
        let drawn =
            (information + fr - f * r / mass) / precision + normal() * (noise / precision).sqrt();
        // Below the floor the leaves would be lost in the rounding of the residuals.
        let factor = if (drawn * self.spread).abs() > SMALLEST_SPREAD { drawn } else { 1.0 };
        let shift = (r - (factor - 1.0) * f) / mass + normal() * (noise / mass).sqrt();
        for ((fit, residual), own) in self.fit.iter_mut().zip(residuals).zip(factors) {
            *residual -= own * (shift + (factor - 1.0) * *fit);
            *fit *= factor;
        }
        self.trees.iter_mut().for_each(|tree| tree.scale(factor as f32));
        self.intercept += shift;
        self.spread *= factor.abs();
    }

    /// Proposes the spread from the leaves' values alone, and accepts by its prior.
    fn draw_spread(&mut self, generator: &mut Generator) {
        let values = self.trees.iter().flat_map(LiveTree::leaf_values).map(f64::from);
        let (count, squares) = values.fold((0.0, 0.0), |(n, sum), v| (n + 1.0, sum + v * v));
        if count < 2.0 {
            return;
        }
        let variance = self.prior.trees as f64 * squares / chi_squared(count - 1.0, generator);
        let log_odds = (self.spread.powi(2) - variance) / (2.0 * self.prior.scale.powi(2));
        if generator.random::<f64>().ln() < log_odds && variance.sqrt() > SMALLEST_SPREAD {
            self.spread = variance.sqrt();
        }
    }

    /// Redraws the lanes' shares of the splits, which lets irrelevant ones fade (Linero 2018).
    pub fn draw_lanes(&mut self, generator: &mut Generator) {
        let mut counts =
            vec![self.prior.concentration / self.strips.len() as f64; self.strips.len()];
        self.trees.iter().flat_map(LiveTree::lanes).for_each(|lane| counts[lane] += 1.0);
        let shares = counts.into_iter().map(|count| chi_squared(2.0 * count, generator));
        self.lanes = WeightedIndex::new(shares).ok();
    }

    /// The current state, for keeping.
    pub fn freeze(&self) -> Draw {
        Draw::new(self.intercept, self.trees.iter().map(LiveTree::freeze))
    }
}

const SMALLEST_SPREAD: f64 = 1e-3;

/// A positive draw from a chi-squared distribution with positive degrees of freedom.
pub fn chi_squared(degrees: f64, generator: &mut Generator) -> f64 {
    let gamma = Gamma::new(degrees / 2.0, 2.0).expect("the degrees of freedom are positive");
    generator.sample(gamma).max(1e-200)
}
