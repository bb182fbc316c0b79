//! Running Markov chains over a model that adds up sums of trees.

use ceteris_core::{Context, Error, Generator, Result, Sample, Scale, check};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;

use super::posterior::{Draw, Posterior};
use super::sum::{Evidence, Prior, Sum, chi_squared};
use super::tree::Strip;
use crate::engine::rule::on_grid;

/// How long the sampler of a Bayesian forest runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The number of independent chains, which run in parallel.
    pub chains: usize,
    /// The sweeps over all trees that each chain discards at its start.
    pub burn_in: usize,
    /// The draws that are kept, over all chains.
    pub draws: usize,
    /// The sweeps for each draw that is kept.
    pub thinning: usize,
}

impl Schedule {
    fn check(&self, trees: usize, rows: usize) -> Result<()> {
        check::within("chains", self.chains, 1..=64)?;
        check::within("burn_in", self.burn_in, 0..=1_000_000)?;
        check::within("draws", self.draws, self.chains..=100_000)?;
        check::within("thinning", self.thinning, 1..=1000)?;
        // A chain holds a byte for each row and tree, and the model holds every tree drawn.
        if trees as u64 * rows as u64 > 1 << 32 || trees as u64 * self.draws as u64 > 1 << 24 {
            let problem = "trees times rows must be within 2^32, and trees times draws within 2^24";
            return Err(Error::setting("trees", problem));
        }
        Ok(())
    }
}

/// One term of the model.
pub struct Term<'a> {
    pub prior: Prior,
    pub strips: &'a [Strip],
    /// What multiplies the sum at each row.
    pub factors: Vec<f64>,
    /// Whether its draws are wanted.
    pub is_kept: bool,
}

/// How the terms' total gives rise to the target.
pub enum Response {
    /// It is the mean of these standardised values.
    Normal(Vec<f64>),
    /// It is the probit of the chance that the target is 1.
    Probit,
}

impl Response {
    /// The target with mean 0 and variance 1, and the way back. A constant has the unit 0.
    pub fn standardized(sample: &Sample) -> (Self, Scale) {
        let first = Scale::of(sample.target());
        let values: Vec<_> =
            sample.target().iter().map(|&y| f64::from(on_grid(first.apply(y)))).collect();
        let mean_of = |value: &dyn Fn(f64) -> f64| {
            let weighted =
                values.iter().enumerate().map(|(row, &y)| weight(sample, row) * value(y));
            weighted.sum::<f64>() / values.len() as f64
        };
        let mean = mean_of(&|y| y);
        let unit = mean_of(&|y| (y - mean).powi(2)).sqrt();
        let standard = |(row, y)| {
            if unit > 0.0 && weight(sample, row) > 0.0 { (y - mean) / unit } else { 0.0 }
        };
        let scale = Scale { origin: first.restore(mean), unit: first.unit * unit };
        (Self::Normal(values.iter().copied().enumerate().map(standard).collect()), scale)
    }
}

/// A row's weight, rounded so that rescaling the weights cannot send a chain another way.
pub fn weight(sample: &Sample, row: usize) -> f64 {
    on_grid(sample.weight(row)).into()
}

/// The prior of the noise variance is worth this many rows, with this variance.
const NOISE_PRIOR: (f64, f64) = (3.0, 0.1);

/// Samples the posterior of each term that is kept.
pub fn run(
    sample: &Sample,
    response: &Response,
    terms: &[Term<'_>],
    schedule: Schedule,
    context: &Context,
) -> Result<Vec<Posterior>> {
    schedule.check(terms.iter().map(|term| term.prior.trees).sum(), sample.rows())?;
    let Schedule { chains, burn_in, draws, thinning } = schedule;
    let task = context.task("sweeps", chains * burn_in + draws * thinning);
    let one_chain = |index: usize| {
        let mut chain = Chain::new(sample, response, terms, context.generator("chain", index));
        for sweep in 0..burn_in {
            // Every lane gets a fair hearing before any may fade.
            chain.sweep(4 * sweep >= burn_in);
            task.advance(1)?;
        }
        let mut kept = vec![Vec::new(); terms.iter().filter(|term| term.is_kept).count()];
        for _ in (index..draws).step_by(chains) {
            for _ in 0..thinning {
                chain.sweep(true);
                task.advance(1)?;
            }
            let sums = chain.sums.iter().zip(terms).filter(|(_, term)| term.is_kept);
            kept.iter_mut().zip(sums).for_each(|(kept, (sum, _))| kept.push(sum.freeze()));
        }
        Ok(kept)
    };
    let chains: Vec<Vec<Vec<Draw>>> =
        (0..chains).into_par_iter().map(one_chain).collect::<Result<_>>()?;
    let mut pooled = vec![Vec::new(); chains[0].len()];
    for chain in chains {
        pooled.iter_mut().zip(chain).for_each(|(pooled, draws)| pooled.extend(draws));
    }
    Ok(pooled.into_iter().map(Posterior::new).collect())
}

struct Chain<'a> {
    sample: &'a Sample,
    terms: &'a [Term<'a>],
    sums: Vec<Sum<'a>>,
    is_probit: bool,
    weights: Vec<f64>,
    residuals: Vec<f64>,
    loads: Vec<f64>,
    generator: Generator,
}

impl<'a> Chain<'a> {
    fn new(
        sample: &'a Sample,
        response: &Response,
        terms: &'a [Term<'a>],
        generator: Generator,
    ) -> Self {
        let rows = sample.rows();
        Self {
            sample,
            terms,
            sums: terms.iter().map(|term| Sum::new(term.prior, term.strips, rows)).collect(),
            is_probit: matches!(response, Response::Probit),
            weights: (0..rows).map(|row| weight(sample, row)).collect(),
            residuals: match response {
                Response::Normal(values) => values.clone(),
                Response::Probit => vec![0.0; rows],
            },
            loads: vec![0.0; rows],
            generator,
        }
    }

    fn sweep(&mut self, learns_lanes: bool) {
        if self.is_probit {
            self.draw_latents();
        }
        let squares: f64 = self.residuals.iter().zip(&self.weights).map(|(r, w)| w * r * r).sum();
        let (prior_rows, prior_variance) = NOISE_PRIOR;
        let rows = self.residuals.len() as f64;
        let variance = if self.is_probit {
            1.0
        } else {
            (squares + prior_rows * prior_variance)
                / chi_squared(rows + prior_rows, &mut self.generator)
        };
        for (index, Term { factors, .. }) in self.terms.iter().enumerate() {
            for ((load, weight), factor) in self.loads.iter_mut().zip(&self.weights).zip(factors) {
                *load = weight * factor;
            }
            // The outcome has variance 1, so no design leaves more noise than this. Without the
            // limit, two or three clusters can feed the noise its own draws until it overflows.
            let noise = (variance * self.design_effect(factors, squares / rows)).min(rows);
            let evidence = Evidence { loads: &self.loads, factors, noise };
            self.sums[index].sweep(&mut self.residuals, &evidence, &mut self.generator);
            if learns_lanes {
                self.sums[index].draw_lanes(&mut self.generator);
            }
        }
    }

    /// How much more a term's score varies, by a sandwich estimate, than the model supposes.
    /// Inflating the noise by this keeps clusters and unequal weights from passing for more
    /// information than they hold.
    fn design_effect(&self, factors: &[f64], variance: f64) -> f64 {
        let clusters = self.sample.clusters();
        if clusters.are_singletons() && self.sample.weights().is_none() {
            return 1.0;
        }
        let score = |&row: &u32| self.loads[row as usize] * self.residuals[row as usize];
        let (mut by_cluster, mut by_row) = (0.0, 0.0);
        for rows in clusters.iter() {
            by_cluster += rows.iter().map(score).sum::<f64>().powi(2);
            by_row += rows.iter().map(|row| score(row).powi(2)).sum::<f64>();
        }
        let mass: f64 = self.loads.iter().zip(factors).map(|(load, factor)| load * factor).sum();
        // Trees that can tell the clusters apart absorb their means, so rows set a floor.
        (by_cluster.max(by_row) / (mass * variance)).max(1.0)
    }

    /// Draws the normal variable whose sign is each row's target (Albert and Chib 1993).
    fn draw_latents(&mut self) {
        for (row, residual) in self.residuals.iter_mut().enumerate() {
            let terms = self.sums.iter().zip(self.terms);
            let mean: f64 = terms.map(|(sum, term)| term.factors[row] * sum.value(row)).sum();
            let sign = 2.0 * self.sample.target()[row] - 1.0;
            *residual = sign * normal_above(-sign * mean, &mut self.generator);
        }
    }
}

/// A standard normal draw given that it exceeds `bound`, by rejection (Robert 1995).
fn normal_above(bound: f64, generator: &mut Generator) -> f64 {
    if bound > 0.0 && bound < 1e6 {
        let rate = bound.midpoint(bound.hypot(2.0));
        loop {
            let value = bound + generator.sample::<f64, _>(Exp1) / rate;
            if (value - rate).powi(2) <= 2.0 * generator.sample::<f64, _>(Exp1) {
                return value;
            }
        }
    }
    if bound <= 0.0 {
        let mut normals = std::iter::repeat_with(|| generator.sample(StandardNormal));
        return normals.find(|&value| value > bound).unwrap_or(bound);
    }
    bound
}
