//! Backfitting on normal equations, in which each component learns its own penalty.
//!
//! A component is a slope, a category's levels or a curve. In an orthonormal basis its coefficients
//! have prior variances `t · noise · d_k`, where `d` falls with roughness. Each update takes the
//! `t` of highest marginal likelihood given the other components, and zero drops the component.
//! Strong components are thus barely shrunk and weak ones vanish, which no single penalty does.
//! `noise` is the one number that cross-validation chooses.

use ceteris_core::{Result, Term, linalg};
use ndarray::{Array1, Array2, Axis, s};

use super::design::Design;
use super::moments::Equations;
use super::path::Path;

/// Each component pays as if it had this many more coefficients, which keeps chance ones out.
const ENTRY_FEE: f64 = 4.0;

/// A category with more levels has a component for each, which spares a large decomposition.
const POOLED_LEVELS: usize = 64;

/// The values of `t` that are tried.
fn sizes() -> impl Iterator<Item = f64> {
    std::iter::successors(Some(0.25), |size| Some(size * 2.0)).take(64)
}

struct Component {
    features: Vec<usize>,
    /// Columns of the features' coefficients, whose fits are uncorrelated and of variance 1.
    basis: Array2<f64>,
    /// `d`, which starts at 1.
    variances: Vec<f64>,
    /// The part of −2 log likelihood that depends on `t` alone, at each of the [`sizes`].
    complexities: Vec<f64>,
    coordinates: Array1<f64>,
}

impl Component {
    /// The component whose features' coefficients are `root` times independent standard normals.
    fn new(equations: &Equations, features: Vec<usize>, root: &Array2<f64>) -> Result<Self> {
        let gram = equations.gram.select(Axis(0), &features).select(Axis(1), &features);
        let (values, vectors) = linalg::symmetric_eigen(root.t().dot(&gram).dot(root).view())?;
        // Judged against the root too, for a curve that is a line has only rounding error left.
        let floor = 1e-11 * root.pow2().sum();
        let rank = values.iter().take_while(|&&value| value > floor).count();
        let basis = root.dot(&vectors.slice(s![.., ..rank])) / values.slice(s![..rank]).sqrt();
        let variances: Vec<_> = (0..rank).map(|k| values[k] / values[0]).collect();
        let complexity = |size: f64| {
            ENTRY_FEE * size.ln_1p() + variances.iter().map(|d| (size * d).ln_1p()).sum::<f64>()
        };
        let complexities = sizes().map(complexity).collect();
        Ok(Self { features, basis, variances, complexities, coordinates: Array1::zeros(rank) })
    }

    /// Writes the unpenalised coordinates, given the other components, to `free`.
    fn free(&self, gradient: &Array1<f64>, free: &mut Vec<f64>) {
        free.clear();
        free.extend(&self.coordinates);
        for (&feature, row) in self.features.iter().zip(self.basis.rows()) {
            free.iter_mut().zip(row).for_each(|(z, entry)| *z += entry * gradient[feature]);
        }
    }

    /// The most likely `t`.
    fn size(&self, free: &[f64], noise: f64) -> f64 {
        let misfit = |size: f64| {
            let terms = free.iter().zip(&self.variances).map(|(z, d)| z * z / (1.0 + size * d));
            terms.sum::<f64>() / noise
        };
        let (mut best, mut least) = (0.0, misfit(0.0));
        for (size, &complexity) in sizes().zip(&self.complexities) {
            if complexity >= least {
                break;
            }
            let cost = complexity + misfit(size);
            if cost < least {
                (best, least) = (size, cost);
            }
        }
        best
    }
}

/// The state of an additive fit.
pub(crate) struct Backfit {
    components: Vec<Component>,
    gradient: Array1<f64>,
}

impl Backfit {
    pub fn new(design: &Design, equations: &Equations) -> Result<Self> {
        let spreads = |features: &[usize]| equations.spreads.select(Axis(0), features);
        let mut components = Vec::new();
        let terms: Vec<_> = design.encoder.terms().iter().enumerate().collect();
        let one_category =
            |a: &(usize, Term), b: &(usize, Term)| a.0 == b.0 && matches!(a.1, Term::Level(_));
        for run in terms.chunk_by(|a, b| one_category(a.1, b.1)) {
            for part in run.chunks(if run.len() > POOLED_LEVELS { 1 } else { POOLED_LEVELS }) {
                let features: Vec<_> = part.iter().map(|(feature, _)| *feature).collect();
                let root = Array2::from_diag(&spreads(&features));
                components.push(Component::new(equations, features, &root)?);
            }
        }
        for (curve, splines) in design.curve_features() {
            let features: Vec<_> = splines.clone().collect();
            let scaled = |root: Array2<f64>| root * spreads(&features).insert_axis(Axis(1));
            let (bends, line) = (scaled(curve.bends()), scaled(curve.line().insert_axis(Axis(1))));
            // The curve is what bending adds to the best line, which is a component of its own.
            let along = line.t().dot(&equations.gram.slice(s![splines.clone(), splines]));
            let length = along.dot(&line)[[0, 0]].max(f64::MIN_POSITIVE);
            let root = &bends - line.dot(&(along.dot(&bends) / length));
            components.push(Component::new(equations, features, &root)?);
        }
        Ok(Self { components, gradient: equations.cross.clone() })
    }

    /// Updates each component once, and returns the largest squared change in a fit.
    fn sweep(&mut self, equations: &Equations, noise: f64) -> f64 {
        let (mut largest, mut changes) = (0.0_f64, Vec::new());
        for component in &mut self.components {
            component.free(&self.gradient, &mut changes);
            let size = component.size(&changes, noise);
            let Component { features, basis, variances, coordinates, .. } = component;
            for ((change, d), own) in changes.iter_mut().zip(&*variances).zip(coordinates) {
                let shrunk = *change * size * d / (1.0 + size * d);
                (*change, *own) = (shrunk - *own, shrunk);
            }
            let changes = ndarray::aview1(&changes);
            let moved = changes.dot(&changes);
            if moved > 0.0 {
                for (&feature, row) in features.iter().zip(basis.rows()) {
                    self.gradient.scaled_add(-row.dot(&changes), &equations.gram.row(feature));
                }
                largest = largest.max(moved);
            }
        }
        largest
    }
}

impl Path for Backfit {
    const RATIO: f64 = 0.5;
    const STEPS: usize = 36;
    // The penalty stands for that variance, so less could win only by the folds' luck.
    const FLOOR: f64 = 1.0;

    fn ceiling(&self, equations: &Equations) -> f64 {
        let mut free = Vec::new();
        let strength = |component: &Component| {
            component.free(&equations.cross, &mut free);
            free.iter().map(|z| z * z).sum::<f64>() / (1.0 + ENTRY_FEE)
        };
        self.components.iter().map(strength).fold(0.0, f64::max)
    }

    fn solve(&mut self, equations: &Equations, noise: f64) -> Array1<f64> {
        for _ in 0..100 {
            if self.sweep(equations, noise) <= 2e-3 * noise {
                break;
            }
        }
        let mut coefficients = Array1::zeros(self.gradient.len());
        for Component { features, basis, coordinates, .. } in &self.components {
            for (&feature, row) in features.iter().zip(basis.rows()) {
                coefficients[feature] += row.dot(coordinates);
            }
        }
        coefficients
    }
}
