//! A Markov chain over sets of terms: births, deaths and changes, judged with every coefficient
//! integrated out.

use std::ops::Range;

use ceteris_core::{Error, Generator, Result};
use ndarray::Array1;
use rand::RngExt;
use rand_distr::{ChiSquared, Exp1};

use super::Data;
use super::proposal::Proposer;
use super::regression::{Basis, Products, Regression, Signal, add_scaled};
use super::slab::Slab;
use super::term::{Factor, Role, Shape, Term};
use crate::features::Columns;

/// The intercept and the constant effect, which are always in the model.
const CONSTANTS: usize = 2;
const MAX_TERMS: usize = 150;

/// A column must have this share of its squared length to itself, to keep the algebra stable.
const DISTINCT: f64 = 1e-4;

/// The fewest rows that a term may rest on.
const MIN_SUPPORT: f64 = 5.0;

/// The prior odds of a proposed term.
const BIRTH_ODDS: f64 = 0.65;

/// Where residuals are clipped, in standard deviations.
const CLIP: f64 = 3.0;

pub struct Chain<'a> {
    data: &'a Data,
    /// The rows' features, the treated first.
    columns: Columns,
    treated: usize,
    /// The square root of each row's weight.
    roots: Vec<f32>,
    /// The number of independent rows that the weights amount to.
    size: f64,
    pub terms: Vec<Term>,
    variances: Vec<f64>,
    /// The weighted outcome, which the coefficients are estimated from.
    outcome: Basis,
    /// The terms are chosen on an outcome whose wild residuals are clipped, lest they chase those.
    regression: Regression,
    /// What the clipping took from the sum of squares.
    clipped: f64,
    noise: f64,
    /// For terms of the baseline, and for those of the effect.
    slabs: [Slab; 2],
    generator: Generator,
}

impl<'a> Chain<'a> {
    /// Starts on `rows`, from the terms of an earlier chain or else from the clear linear ones.
    pub fn new(
        data: &'a Data,
        rows: &[usize],
        earlier: Option<Self>,
        generator: Generator,
    ) -> Result<Self> {
        let (mut rows, controls): (Vec<usize>, Vec<usize>) =
            rows.iter().partition(|&&row| data.treated[row]);
        let treated = rows.len();
        rows.extend(controls);
        let roots: Vec<_> = rows.iter().map(|&row| data.weights[row].sqrt()).collect();
        let size = rows.iter().map(|&row| f64::from(data.weights[row])).sum();
        let values = rows.iter().zip(&roots).map(|(&row, root)| data.outcome[row] * root).collect();
        let outcome = Basis { first: 0, values };
        let start = earlier.map(|chain| (chain.terms, chain.variances));
        let mut chain = Self {
            data,
            columns: data.columns.rows(&rows),
            treated,
            roots,
            size,
            terms: Vec::new(),
            variances: Vec::new(),
            regression: Regression::new(outcome.clone()),
            outcome,
            clipped: 0.0,
            noise: 1.0,
            slabs: [Slab::new(size, std::iter::empty()); 2],
            generator,
        };
        let is_fresh = start.is_none();
        let constants =
            || ([Role::Baseline, Role::Contrast].map(Term::constant).into(), vec![1e8; 2]);
        let (terms, variances) = start.unwrap_or_else(constants);
        for (term, variance) in terms.into_iter().zip(variances) {
            let column = chain.column(&term);
            let products = chain.regression.products(&column);
            chain.add(term, column, products, variance);
        }
        chain.clip()?;
        if is_fresh {
            chain.add_lines()?;
        }
        Ok(chain)
    }

    fn add_lines(&mut self) -> Result<()> {
        let needed = (2.0 * self.data.covariates as f64).ln() + 2.0;
        for role in [Role::Baseline, Role::Contrast].repeat(2) {
            self.clip()?;
            self.update_noise()?;
            for feature in 0..self.data.covariates {
                let direction = vec![(feature, 1.0)];
                let line = Factor { direction, shape: Shape::Line, knot: 0.0, width: 1.0 };
                let term = Term::constant(role).times(line);
                let column = self.column(&term);
                self.offer(term, column, None, needed);
            }
        }
        Ok(())
    }

    fn span(&self, role: Role) -> Range<usize> {
        match role {
            Role::Treated => 0..self.treated,
            Role::Control => self.treated..self.roots.len(),
            _ => 0..self.roots.len(),
        }
    }

    fn column(&self, term: &Term) -> Basis {
        let rows = self.span(term.role);
        let mut values = self.roots[rows.clone()].to_vec();
        if term.role == Role::Contrast {
            let (treated, controls) = values.split_at_mut(self.treated);
            treated.iter_mut().for_each(|value| *value *= Role::Contrast.in_arm(true));
            controls.iter_mut().for_each(|value| *value *= Role::Contrast.in_arm(false));
        }
        term.factors.iter().for_each(|f| f.multiply(&self.columns, rows.clone(), &mut values));
        Basis { first: rows.start, values }
    }

    fn proposer(&mut self) -> Proposer<'_> {
        Proposer {
            features: &self.data.features,
            covariates: self.data.covariates,
            columns: &self.columns,
            terms: &self.terms[CONSTANTS..],
            coefficients: &self.regression.means[CONSTANTS..],
            generator: &mut self.generator,
        }
    }

    fn slab(&self, role: Role) -> Slab {
        self.slabs[usize::from(role != Role::Baseline)]
    }

    fn evidence_of(&self, index: usize) -> f64 {
        self.slab(self.terms[index].role).evidence(self.regression.signal_of(index), self.noise)
    }

    /// The log of a uniform draw: a move is taken if its log odds are above this.
    fn luck(&mut self) -> f64 {
        -self.generator.sample::<f64, _>(Exp1)
    }

    fn add(&mut self, term: Term, column: Basis, products: Products, variance: f64) {
        self.regression.add(column, products, variance);
        self.terms.push(term);
        self.variances.push(variance);
    }

    /// Takes a term in, perhaps in place of another, if its evidence exceeds what is `needed`.
    fn offer(&mut self, term: Term, column: Basis, replacing: Option<usize>, needed: f64) {
        if replacing.is_none() && self.terms.len() >= MAX_TERMS.min(self.roots.len() / 2) {
            return;
        }
        let (products, slab) = (self.regression.products(&column), self.slab(term.role));
        let signal = self.regression.signal(&products, replacing);
        if signal.information > DISTINCT * products.own
            && slab.evidence(signal, self.noise) > needed
            && column.support() > MIN_SUPPORT
        {
            let variance = slab.draw(signal, self.noise, &mut self.generator);
            let Some(old) = replacing else { return self.add(term, column, products, variance) };
            self.regression.replace(old, column, products, variance);
            self.terms.swap_remove(old);
            self.variances.swap_remove(old);
            self.terms.push(term);
            self.variances.push(variance);
        }
    }

    /// Clips the residuals of the current fit afresh.
    pub fn clip(&mut self) -> Result<()> {
        let mut residuals = self.regression.residuals();
        add_scaled(&mut residuals.values, -1.0, &self.regression.target().values);
        add_scaled(&mut residuals.values, 1.0, &self.outcome.values);
        let squares = residuals.dot(&residuals);
        let limit = (CLIP * (squares / self.roots.len() as f64).sqrt()) as f32;
        let mut target = self.outcome.clone();
        for (value, residual) in target.values.iter_mut().zip(&mut residuals.values) {
            let kept = residual.min(limit).max(-limit);
            *value -= *residual - kept;
            *residual = kept;
        }
        self.clipped = squares - residuals.dot(&residuals);
        self.regression.refit(target)
    }

    /// The coefficients' means given the terms, and one draw of them.
    pub fn coefficients(&mut self) -> Result<[Array1<f64>; 2]> {
        self.regression.draw(&self.outcome, self.noise, &mut self.generator)
    }

    /// Draws the noise's variance, learns the slabs' weights, and returns the residuals.
    fn update_noise(&mut self) -> Result<Basis> {
        let residuals = self.regression.residuals();
        let squares = residuals.dot(&residuals) + self.regression.penalty() + self.clipped;
        let chi_squared = ChiSquared::new(self.roots.len() as f64 + 1.0).map_err(Error::other)?;
        // Single precision cannot tell terms apart below this floor.
        self.noise =
            (self.data.design_effect * squares / self.generator.sample(chi_squared)).max(1e-6);
        self.slabs = [true, false].map(|baseline| {
            let terms = self.terms.iter().zip(&self.variances).skip(CONSTANTS);
            let alike = terms.filter(|(term, _)| (term.role == Role::Baseline) == baseline);
            Slab::new(self.size, alike.map(|(_, &variance)| variance))
        });
        Ok(residuals)
    }

    /// Tries as many deaths as births, and then some changes.
    pub fn sweep(&mut self) -> Result<()> {
        if self.data.covariates == 0 {
            return self.update_noise().map(drop);
        }
        let residuals = self.update_noise()?;
        for _ in 0..12 {
            self.try_family(&residuals);
        }
        for _ in 0..(3 * (self.terms.len() - CONSTANTS)).min(48) {
            self.try_change();
        }
        Ok(())
    }

    /// Tries several children of one parent.
    fn try_family(&mut self, residuals: &Basis) {
        let parent = self.proposer().parent();
        let stem = self.column(&parent);
        let (stem_squares, mut column) = (stem.dot(&stem), stem.clone());
        for _ in 0..8 {
            self.try_death();
            let factor = self.proposer().factor(parent.role);
            column.values.copy_from_slice(&stem.values);
            factor.multiply(&self.columns, self.span(parent.role), &mut column.values);
            // Most births fail, which shows without their products with every other term.
            let beyond_stem = column.dot(&column) - column.dot(&stem).powi(2) / stem_squares;
            let hopeful = Signal { information: 0.5 * beyond_stem, score: column.dot(residuals) };
            let needed = self.luck() - BIRTH_ODDS.ln();
            if beyond_stem > 0.0 && self.slab(parent.role).evidence(hopeful, self.noise) > needed {
                let term = parent.times(factor);
                if self.proposer().allows(&term) {
                    self.offer(term, column.clone(), None, needed);
                }
            }
        }
    }

    fn any_term(&mut self) -> Option<usize> {
        let count = self.terms.len() as u32;
        (count > CONSTANTS as u32)
            .then(|| self.generator.random_range(CONSTANTS as u32..count) as usize)
    }

    fn try_death(&mut self) {
        let Some(index) = self.any_term() else { return };
        if -self.evidence_of(index) - BIRTH_ODDS.ln() > self.luck() {
            self.regression.remove(index);
            self.terms.swap_remove(index);
            self.variances.swap_remove(index);
        }
    }

    fn try_change(&mut self) {
        // Of two terms, the one with more to tune.
        let (Some(a), Some(b)) = (self.any_term(), self.any_term()) else { return };
        let dials =
            |index: usize| self.terms[index].factors.iter().map(|f| f.direction.len()).max();
        let index = if dials(b) > dials(a) { b } else { a };
        let old = self.terms[index].clone();
        let Some((term, odds)) = self.proposer().variant(&old) else { return };
        let (column, needed) = (self.column(&term), self.evidence_of(index) + self.luck() - odds);
        self.offer(term, column, Some(index), needed);
    }
}
