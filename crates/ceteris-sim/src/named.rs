//! Designs from the literature, and others that are ready to use.

use std::f64::consts::PI;

use ceteris_core::{Field, Kind, Seed, check};
use rand::RngExt;

use crate::truth::pick;
use crate::{Clusters, Design, Metric, Noise, Population, vine_correlation};

/// The six simulations of Künzel, Sekhon, Bickel and Yu (2019).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kunzel {
    /// One unit in a hundred is treated. The effect is a step, and the baseline is complex.
    Unbalanced,
    /// The arms have unrelated linear means.
    ComplexLinear,
    /// The arms have opposite nonlinear means.
    ComplexNonlinear,
    /// No effect, and a linear baseline in five covariates.
    GlobalLinear,
    /// No effect, and a baseline that is linear in each of three regions.
    PiecewiseLinear,
    /// No effect, and confounding.
    BetaConfounded,
}

impl Kunzel {
    /// The designs in the paper's order.
    pub const ALL: [Self; 6] = [
        Self::Unbalanced,
        Self::ComplexLinear,
        Self::ComplexNonlinear,
        Self::GlobalLinear,
        Self::PiecewiseLinear,
        Self::BetaConfounded,
    ];
}

/// The four setups of Nie and Wager (2021).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NieWager {
    /// A hard baseline and propensity, and an easy effect.
    A,
    /// A randomised trial.
    B,
    /// An easy propensity, a hard baseline and a constant effect.
    C,
    /// Unrelated arms.
    D,
}

/// The simulations of Wager and Athey (2018), and their combination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WagerAthey {
    /// Confounding, and no effect.
    Confounded,
    /// A randomised trial with an effect that rises smoothly in two covariates.
    Heterogeneous,
    /// Both the confounding and the effect.
    Both,
}

fn logistic(u: f64) -> f64 {
    1.0 / (1.0 + (-u).exp())
}

fn softplus(u: f64) -> f64 {
    u.exp().ln_1p()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A quarter of one plus the Beta(2, 4) density.
fn beta_propensity(x: &[f64]) -> f64 {
    (1.0 + 20.0 * x[0] * (1.0 - x[0]).powi(3)) / 4.0
}

fn at_least(least: usize, width: usize, population: fn(usize) -> Population) -> Population {
    check::within("covariates", width, least..=usize::MAX)
        .map_or_else(Population::invalid, |()| population(width))
}

impl Design {
    /// One of Künzel et al.'s designs. `seed` fixes its coefficients and its vine correlations, so
    /// every study drawn from it has the same truth.
    pub fn kunzel(which: Kunzel, seed: impl Into<Seed>) -> Self {
        let seed = seed.into();
        let mut rng = seed.derive("coefficients", 0).generator();
        let mut slopes = |low, high| [(); 20].map(|()| rng.random_range::<f64, _>(low..high));
        let vine = |width| {
            let correlated = |matrix: ndarray::Array2<f64>| Population::correlated(matrix.view());
            Self::new(
                vine_correlation(width, 10.0, seed).map_or_else(Population::invalid, correlated),
            )
        };
        match which {
            Kunzel::Unbalanced => {
                let b = slopes(-5.0, 5.0);
                vine(20)
                    .baseline(move |x| dot(x, &b) + 5.0 * f64::from(x[0] > 0.5))
                    .effect(|x| 8.0 * f64::from(x[1] > 0.1))
                    .probability(0.01)
            }
            Kunzel::ComplexLinear => {
                let (b0, b1) = (slopes(1.0, 30.0), slopes(1.0, 30.0));
                vine(20).baseline(move |x| dot(x, &b0)).effect(move |x| dot(x, &b1) - dot(x, &b0))
            }
            Kunzel::ComplexNonlinear => {
                let step = |u: f64| 2.0 * logistic(12.0 * (u - 0.5));
                let effect = move |x: &[f64]| step(x[0]) * step(x[1]);
                vine(20).baseline(move |x| -effect(x) / 2.0).effect(effect)
            }
            Kunzel::GlobalLinear => {
                let b = slopes(1.0, 30.0);
                vine(5).baseline(move |x| dot(x, &b))
            }
            Kunzel::PiecewiseLinear => {
                let b = slopes(-15.0, 15.0);
                vine(20).baseline(move |x| {
                    let start = 5 * (usize::from(x[19] >= -0.4) + usize::from(x[19] > 0.4));
                    dot(&x[start..start + 5], &b[start..])
                })
            }
            Kunzel::BetaConfounded => Self::wager_athey(WagerAthey::Confounded, 20),
        }
    }

    /// One of Nie and Wager's setups, on five covariates or more, with standard normal noise.
    pub fn nie_wager(which: NieWager, width: usize) -> Self {
        type Part = fn(&[f64]) -> f64;
        let (midpoint, effect, propensity): (Part, Part, Option<Part>) = match which {
            NieWager::A => (
                |x| (PI * x[0] * x[1]).sin() + 2.0 * (x[2] - 0.5).powi(2) + x[3] + 0.5 * x[4],
                |x| (x[0] + x[1]) / 2.0,
                Some(|x| (PI * x[0] * x[1]).sin().clamp(0.1, 0.9)),
            ),
            NieWager::B => (
                |x| (x[0] + x[1]).max(x[2]).max(0.0) + (x[3] + x[4]).max(0.0),
                |x| x[0] + softplus(x[1]),
                None,
            ),
            NieWager::C => {
                (|x| 2.0 * softplus(x[0] + x[1] + x[2]), |_| 1.0, Some(|x| logistic(-x[1] - x[2])))
            }
            NieWager::D => (
                |x| ((x[0] + x[1] + x[2]).max(0.0) + (x[3] + x[4]).max(0.0)) / 2.0,
                |x| (x[0] + x[1] + x[2]).max(0.0) - (x[3] + x[4]).max(0.0),
                Some(|x| 1.0 / (1.0 + (-x[0]).exp() + (-x[1]).exp())),
            ),
        };
        let population =
            if which == NieWager::A { Population::uniform } else { Population::normal };
        Self::centred(at_least(5, width, population), midpoint, effect, propensity)
    }

    /// One of Wager and Athey's designs, on two covariates or more, with standard normal noise.
    pub fn wager_athey(which: WagerAthey, width: usize) -> Self {
        let population = at_least(2, width, Population::uniform);
        let rise =
            |x: &[f64]| x[..2].iter().map(|u| 1.0 + logistic(20.0 * (u - 1.0 / 3.0))).product();
        let slope = |x: &[f64]| 2.0 * x[0] - 1.0;
        match which {
            WagerAthey::Confounded => {
                Self::centred(population, slope, |_| 0.0, Some(beta_propensity))
            }
            WagerAthey::Heterogeneous => Self::centred(population, |_| 0.0, rise, None),
            WagerAthey::Both => Self::centred(population, slope, rise, Some(beta_propensity)),
        }
    }

    /// A design given by the midpoint of its arms' means.
    fn centred(
        population: Population,
        midpoint: fn(&[f64]) -> f64,
        effect: fn(&[f64]) -> f64,
        propensity: Option<fn(&[f64]) -> f64>,
    ) -> Self {
        let design = Self::new(population).baseline(move |x| midpoint(x) - effect(x) / 2.0);
        propensity.into_iter().fold(design.effect(effect), Self::propensity)
    }

    /// An even experiment on `metric`, which the treatment multiplies by `1 + lift`. Its one
    /// covariate is noise.
    pub fn heavy_tailed(metric: Metric, lift: f64) -> Self {
        let mean = metric.mean();
        let design = Self::new(Population::uniform(1)).noise(Noise::shaped_like(metric));
        design.baseline(move |_| mean).effect(move |_| lift * mean)
    }

    /// A turnout experiment in the manner of Gerber, Green and Larimer (2008), with invented voters.
    ///
    /// Households get no mail (`Control`, 5 in 8) or one of three mailings. The covariates are
    /// `age` (missing for 5%), `sex`, `region`, `party` (missing for 15%), `household_size`, and
    /// `past_votes` in the last four elections. The mailings raise turnout by:
    ///
    /// | Arm | Effect |
    /// | --- | --- |
    /// | `Civic Duty` | 0.02 for everyone |
    /// | `Self` | 0.02, plus 0.06 from the age of 50 |
    /// | `Neighbors` | 0.01, plus 0.12 with one to three past votes, plus 0.06 if `rural` |
    pub fn turnout() -> Self {
        const AGE: usize = 0;
        const REGION: usize = 2;
        const PARTY: usize = 3;
        const VOTES: usize = 5;
        const RURAL: f64 = 0.0;
        let numeric = |name: &str| Field { name: name.into(), kind: Kind::Numeric };
        let categorical = |name, labels: &[&str]| Field {
            kind: Kind::Categorical(labels.iter().map(|&label| label.into()).collect()),
            ..numeric(name)
        };
        let fields = [
            numeric("age"),
            categorical("sex", &["female", "male"]),
            categorical("region", &["rural", "suburban", "urban"]),
            categorical("party", &["blue", "independent", "red"]),
            numeric("household_size"),
            numeric("past_votes"),
        ];
        let voters = Population::custom(fields, |rng, row| {
            let age = f64::from(rng.random_range(9..=45_u8) + rng.random_range(9..=45));
            let habit = (0.1 + age / 200.0) * (0.2 + 1.6 * rng.random::<f64>());
            let votes = (0..4).filter(|_| rng.random_bool(habit)).count();
            let mut choose = |chances: &[f64]| pick(chances, rng.random()) as f64;
            row.copy_from_slice(&[
                if choose(&[0.05, 0.95]) == 0.0 { f64::NAN } else { age },
                choose(&[0.5, 0.5]),
                choose(&[0.3, 0.45, 0.25]),
                Some(choose(&[0.3, 0.25, 0.3, 0.15]))
                    .filter(|&code| code < 3.0)
                    .unwrap_or(f64::NAN),
                1.0 + choose(&[0.25, 0.6, 0.1, 0.05]),
                votes as f64,
            ]);
        });
        let baseline = |x: &[f64]| {
            let age = if x[AGE].is_nan() { 35.0 } else { x[AGE] };
            0.06 + 0.12 * x[VOTES] + 0.002 * (age - 18.0) - 0.04 * f64::from(x[PARTY].is_nan())
        };
        let occasional = |x: &[f64]| f64::from((1.0..=3.0).contains(&x[VOTES]));
        Self::new(voters)
            .baseline(baseline)
            .control("Control")
            .treatment("Civic Duty")
            .effect(|_| 0.02)
            .probability(0.125)
            .treatment("Self")
            .effect(|x| 0.02 + 0.06 * f64::from(x[AGE] >= 50.0))
            .probability(0.125)
            .treatment("Neighbors")
            .effect(move |x| 0.01 + 0.12 * occasional(x) + 0.06 * f64::from(x[REGION] == RURAL))
            .probability(0.125)
            .noise(Noise::binary())
            .arm_correlation(1.0)
            .clusters(Clusters::sized_by("household_size").sharing(["region"]).correlation(0.6))
    }
}
