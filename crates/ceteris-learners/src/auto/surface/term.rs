//! The terms that a surface is a sum of.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use crate::features::Columns;

/// How a factor changes with the distance from its knot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    Line,
    /// Flat, and then a line.
    Hinge,
    /// A hinge with a rounded corner.
    Bend,
    /// From 0 to 1 at once.
    Step,
    /// From 0 to 1 smoothly.
    Ramp,
    /// From 0 to 1 and back.
    Bump,
}

impl Shape {
    pub const ALL: [Self; 6] =
        [Self::Line, Self::Hinge, Self::Bend, Self::Step, Self::Ramp, Self::Bump];

    pub fn is_smooth(self) -> bool {
        matches!(self, Self::Bend | Self::Ramp | Self::Bump)
    }

    #[inline(always)]
    fn at(self, distance: f32, width: f32) -> f32 {
        let positive = |value: f32| if value > 0.0 { value } else { 0.0 };
        let u = (distance * width.recip()).clamp(-1.0, 1.0);
        match self {
            Self::Line => distance,
            Self::Hinge => positive(distance),
            Self::Bend => 0.25 * width * (u + 1.0) * (u + 1.0) + positive(distance - width),
            Self::Step => f32::from(distance > 0.0),
            Self::Ramp => 0.5 + u * (0.9375 + u * u * (0.1875 * u * u - 0.625)),
            Self::Bump => (1.0 - u * u) * (1.0 - u * u) * (1.0 - u * u),
        }
    }
}

/// A shape along one feature, or along a weighted sum of several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factor {
    /// Features and their weights, whose squares add up to one.
    pub direction: Vec<(usize, f32)>,
    pub shape: Shape,
    pub knot: f32,
    /// How far from the knot a smooth shape is curved.
    pub width: f32,
}

impl Factor {
    pub fn index_at(&self, columns: &Columns, row: usize) -> f32 {
        self.direction.iter().map(|&(feature, weight)| weight * columns.0[feature][row]).sum()
    }

    /// The slope of the chord across the bulk of the data.
    pub fn slope(&self) -> f32 {
        let at = |index: f32| self.shape.at(index - self.knot, self.width);
        (at(1.25) - at(-1.25)) / 2.5
    }

    pub fn normalize(&mut self) {
        let length = self.direction.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        self.direction.iter_mut().for_each(|(_, weight)| *weight /= length);
        self.knot /= length;
    }

    /// Multiplies `values` by the factor at `rows`.
    pub fn multiply(&self, columns: &Columns, rows: Range<usize>, values: &mut [f32]) {
        dispatch!(Level::new(), _ => self.multiply_inline(columns, rows, values));
    }

    #[inline(always)]
    fn multiply_inline(&self, columns: &Columns, rows: Range<usize>, values: &mut [f32]) {
        const BLOCK: usize = 512;
        if let [(feature, weight)] = self.direction[..] {
            return self.multiply_along(&columns.0[feature][rows], weight, values);
        }
        for (first, values) in rows.step_by(BLOCK).zip(values.chunks_mut(BLOCK)) {
            let mut index = [0.0; BLOCK];
            for &(feature, weight) in &self.direction {
                let column = &columns.0[feature][first..first + values.len()];
                index.iter_mut().zip(column).for_each(|(index, x)| *index += weight * x);
            }
            self.multiply_along(&index, 1.0, values);
        }
    }

    #[inline(always)]
    fn multiply_along(&self, index: &[f32], weight: f32, values: &mut [f32]) {
        let (knot, width) = (self.knot, self.width);
        // A loop for each shape, so that each is vectorised.
        macro_rules! each {
            ($($shape:ident)*) => {
                match self.shape {$(
                    Shape::$shape => for (value, x) in values.iter_mut().zip(index) {
                        *value *= Shape::$shape.at(weight * x - knot, width);
                    }
                )*}
            };
        }
        each!(Line Hinge Bend Step Ramp Bump);
    }
}

/// Whose outcomes a term moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Both arms' alike, so it is no part of the effect.
    Baseline,
    /// The treated's up and the controls' down, by half each.
    Contrast,
    Treated,
    Control,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Baseline, Self::Contrast, Self::Treated, Self::Control];

    /// The term's multiplier in an arm.
    pub fn in_arm(self, treated: bool) -> f32 {
        match self {
            Self::Baseline => 1.0,
            Self::Contrast => f32::from(treated) - 0.5,
            Self::Treated => f32::from(treated),
            Self::Control => f32::from(!treated),
        }
    }

    /// The term's multiplier in the effect.
    pub fn in_effect(self) -> f32 {
        self.in_arm(true) - self.in_arm(false)
    }
}

/// A product of factors, in a role.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub role: Role,
    pub factors: Vec<Factor>,
}

impl Term {
    pub fn constant(role: Role) -> Self {
        Self { role, factors: Vec::new() }
    }

    pub fn times(&self, factor: Factor) -> Self {
        Self { role: self.role, factors: self.factors.iter().cloned().chain([factor]).collect() }
    }
}

/// Replaces `values` with the product of `factors` at `rows`.
pub fn product(factors: &[Factor], columns: &Columns, rows: Range<usize>, values: &mut Vec<f32>) {
    values.clear();
    values.resize(rows.len(), 1.0);
    factors.iter().for_each(|factor| factor.multiply(columns, rows.clone(), values));
}
