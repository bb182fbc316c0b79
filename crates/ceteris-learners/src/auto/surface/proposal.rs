//! Proposals of new and altered terms.
//!
//! They double as the prior: a term is likelier if it shares features, shapes or factors with the
//! terms already in the model.

use ceteris_core::Generator;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_distr::StandardNormal;

use super::term::{Factor, Role, Shape, Term};
use crate::features::{Columns, Feature};

/// The most factors in a term.
const MAX_FACTORS: usize = 3;

/// The prior odds of a term against the same term with a factor fewer.
const FACTOR_ODDS: f64 = 0.5;

/// The narrowest and the widest curve, in standard deviations.
const WIDTHS: (f32, f32) = (0.15, 5.0);

pub struct Proposer<'a> {
    pub features: &'a [Feature],
    /// The features from here on, which hold the propensity, may enter only the baseline.
    pub covariates: usize,
    pub columns: &'a Columns,
    /// The terms in the model, without the constants, and their coefficients.
    pub terms: &'a [Term],
    pub coefficients: &'a [f64],
    pub generator: &'a mut Generator,
}

impl Proposer<'_> {
    fn chance(&mut self, probability: f32) -> bool {
        self.generator.random::<f32>() < probability
    }

    fn below(&mut self, count: usize) -> usize {
        self.generator.random_range(0..count as u32) as usize
    }

    /// A normal step whose size varies from the finest that data can resolve to about one.
    fn nudge(&mut self) -> f32 {
        let size = (self.generator.random_range(-4.6..0.0_f32)).exp();
        size * self.generator.sample::<f32, _>(StandardNormal)
    }

    fn role(&mut self) -> Role {
        match self.terms.choose(self.generator) {
            Some(term) if self.chance(0.5) => term.role,
            // The baseline and the contrast come up twice as often as one arm alone.
            _ => Role::ALL[self.below(6) % 4],
        }
    }

    /// A factor in the model, with this chance.
    fn precedent(&mut self, chance: f32) -> Option<&Factor> {
        let term = self.terms.choose(self.generator).filter(|_| self.chance(chance))?;
        term.factors.choose(self.generator)
    }

    fn feature(&mut self, role: Role) -> usize {
        let count = if role == Role::Baseline { self.features.len() } else { self.covariates };
        let (lot, any) = (self.generator.random::<u32>() as usize, self.below(count));
        let used = self.precedent(0.5).map(|f| f.direction[lot % f.direction.len()].0);
        used.filter(|&feature| feature < count).unwrap_or(any)
    }

    fn shape(&mut self) -> Shape {
        let any = Shape::ALL[self.below(Shape::ALL.len())];
        self.precedent(0.5).map_or(any, |factor| factor.shape)
    }

    /// Gives a factor a new shape, side, knot and width.
    fn reshape(&mut self, factor: &mut Factor) {
        factor.shape = self.shape();
        if self.chance(0.5) {
            factor.direction.iter_mut().for_each(|(_, weight)| *weight = -*weight);
        }
        let row = self.below(self.columns.0[0].len());
        factor.knot = factor.index_at(self.columns, row) + 1e-4;
        factor.width = self.generator.random_range(WIDTHS.0.ln()..WIDTHS.1.ln()).exp();
        if let [(feature, sign)] = factor.direction[..]
            && let Feature { is_binary: true, range, .. } = self.features[feature]
        {
            factor.knot = sign * range.0.midpoint(range.1);
            factor.shape = if factor.shape == Shape::Line { Shape::Line } else { Shape::Step };
        }
        if factor.shape == Shape::Line {
            factor.knot = 0.0;
        }
    }

    /// A new factor for a term in this role.
    pub fn factor(&mut self, role: Role) -> Factor {
        if let Some(factor) = self.precedent(0.1) {
            return factor.clone();
        }
        let trend = if self.chance(0.04) { self.trend(role) } else { Vec::new() };
        let direction = if trend.len() > 1 { trend } else { vec![(self.feature(role), 1.0)] };
        let mut factor = Factor { direction, shape: Shape::Line, knot: 0.0, width: 1.0 };
        factor.normalize();
        self.reshape(&mut factor);
        factor
    }

    /// The direction in which the model's main effects rise, as this role sees them. A curve
    /// along it can replace many terms at once.
    fn trend(&mut self, role: Role) -> Vec<(usize, f32)> {
        let mut slopes = vec![0.0; self.covariates];
        let arm = if role == Role::Baseline { self.chance(0.5) } else { role == Role::Treated };
        for (term, &coefficient) in self.terms.iter().zip(self.coefficients) {
            let [factor] = &term.factors[..] else { continue };
            let share =
                if role == Role::Contrast { term.role.in_effect() } else { term.role.in_arm(arm) };
            for &(feature, weight) in factor.direction.iter().filter(|d| d.0 < self.covariates) {
                slopes[feature] += share * coefficient as f32 * factor.slope() * weight;
            }
        }
        let steepest = slopes.iter().fold(1e-6, |most, slope| slope.abs().max(most));
        let least = steepest * self.generator.random_range(0.02..0.5);
        slopes.into_iter().enumerate().filter(|(_, slope)| slope.abs() > least).collect()
    }

    /// A term that new terms extend by one factor.
    pub fn parent(&mut self) -> Term {
        let root = Term::constant(self.role());
        let Some(mut term) = self.terms.choose(self.generator).cloned() else { return root };
        match self.below(10) {
            0..4 => return root,
            4 => return root.times(self.factor(root.role)),
            5 => term.role = root.role,
            6 if term.factors.len() > 1 => _ = term.factors.swap_remove(self.below(2)),
            _ => {}
        }
        if term.factors.len() == MAX_FACTORS {
            term.factors.swap_remove(self.below(MAX_FACTORS));
        }
        term
    }

    /// A term like this one, and the log of the prior odds in its favour.
    pub fn variant(&mut self, term: &Term) -> Option<(Term, f64)> {
        let (mut term, mut odds) = (term.clone(), 1.0_f64);
        let (role, count) = (term.role, term.factors.len());
        let position = self.below(count);
        let factor = &mut term.factors[position];
        let features = factor.direction.len();
        let is_plain = count == 1 && features == 1 && factor.shape == Shape::Line;
        // The odds of a direction of one more feature than this many.
        let longer = |features| if features == 1 { 0.3 } else { 1.0 };
        // Each move has a share of the lots. The last twelve only turn a direction of several
        // features. The others change the role, the shape, the factors, the knot, the width and the
        // side, then add a feature (14), and drop one or copy another term's knot (15).
        match self.below(if features > 1 { 28 } else { 16 }) {
            0..2 => term.role = Role::ALL[(role as usize + 1 + self.below(3)) % 4],
            2 => self.reshape(factor),
            3 | 4 => factor.shape = Some(self.shape()).filter(|&shape| shape != factor.shape)?,
            5 => *factor = self.factor(role),
            6 if count < MAX_FACTORS => {
                term.factors.push(self.factor(role));
                odds = FACTOR_ODDS;
            }
            7 if count > 1 => {
                term.factors.swap_remove(position);
                odds = 1.0 / FACTOR_ODDS;
            }
            _ if is_plain => return None,
            // The data can place a step between two neighbouring rows.
            8 if factor.shape == Shape::Step => factor.knot += 0.03 * self.nudge(),
            8..11 => factor.knot += self.nudge(),
            11 | 12 if factor.shape.is_smooth() => {
                factor.width *= (2.0 * self.nudge()).exp();
                factor.knot += 0.3 * self.nudge();
            }
            13 => {
                factor.direction.iter_mut().for_each(|(_, weight)| *weight = -*weight);
                factor.knot = -factor.knot;
            }
            14 | 16..19 => {
                let feature = Some(self.feature(role))
                    .filter(|&new| factor.direction.iter().all(|&(old, _)| old != new))?;
                let size = (features as f32).sqrt().recip();
                factor
                    .direction
                    .push((feature, size * self.generator.sample::<f32, _>(StandardNormal)));
                factor.normalize();
                odds = longer(features);
            }
            15 if features == 1 => {
                let (feature, sign) = factor.direction[0];
                let factors = self.terms.iter().flat_map(|term| &term.factors);
                let alike = factors
                    .filter(|other| matches!(other.direction[..], [(own, _)] if own == feature));
                let other = alike.choose(self.generator).filter(|&other| other != factor)?;
                let knot = sign * other.direction[0].1 * other.knot;
                *factor = Factor { knot, direction: vec![(feature, sign)], ..*other };
            }
            15 | 19..22 => {
                factor.direction.swap_remove(self.below(features));
                factor.normalize();
                odds = longer(features - 1).recip();
            }
            22.. => {
                factor.direction[self.below(features)].1 += 0.3 * self.nudge();
                factor.normalize();
            }
            _ => return None,
        }
        self.allows(&term).then(|| (term, odds.ln()))
    }

    pub fn allows(&self, term: &Term) -> bool {
        term.factors.iter().all(|factor| {
            let reach = |end: fn(f32, f32) -> f32| -> f32 {
                let ends = |&(feature, weight): &(usize, f32)| {
                    end(
                        weight * self.features[feature].range.0,
                        weight * self.features[feature].range.1,
                    )
                };
                factor.direction.iter().map(ends).sum()
            };
            let is_covariate = |&(feature, _): &(usize, f32)| feature < self.covariates;
            (term.role == Role::Baseline || factor.direction.iter().all(is_covariate))
                && (WIDTHS.0..=WIDTHS.1).contains(&factor.width)
                && (reach(f32::min)..reach(f32::max)).contains(&factor.knot)
        })
    }
}
