//! From a trial to a population: experiments combined with observational data.
//!
//! A [`Generalization`] carries a randomised study's effects to a [`Target`], known by its rows or
//! only by published means. The resulting [`PopulationEffects`] give [`Placebo`] tests against the
//! population's own outcomes, and the [`NetBenefit`] of a treatment. A [`PrognosticScore`] works
//! the other way, and lets outside data sharpen an experiment without biasing it.
//!
//! ```
//! use ceteris_core::{Column, Covariates, Study};
//! use ceteris_inference::population::{Generalization, Target};
//!
//! // The effect is 1 in the young and 5 in the old, who are half of the trial.
//! let old = |row: usize| f64::from(row % 4 >= 2);
//! let x = Covariates::new([Column::numeric("old", (0..40).map(old))])?;
//! let outcome = (0..40).map(|row| (row % 2) as f64 * (1.0 + 4.0 * old(row)));
//! let trial = Study::builder(x, (0..40).map(|row| row % 2), outcome).randomized().build()?;
//!
//! let census = Target::exact_means([("old", 0.75)])?;
//! let effect = Generalization::entropy().fit(&trial, &census)?.effects().only()?;
//! assert!((effect.value - 4.0).abs() < 1e-9);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod benefit;
mod diagnostics;
mod effects;
mod entropy;
mod estimators;
mod generalization;
mod learned;
mod placebo;
mod prognostic;
mod subgroups;
mod target;
mod terms;

pub use benefit::NetBenefit;
pub use diagnostics::{ArmWeights, Diagnostics, MomentBalance};
pub use effects::PopulationEffects;
pub use generalization::Generalization;
pub use placebo::{Agreement, Placebo, Placebos};
pub use prognostic::{PrognosticLearner, PrognosticModel, PrognosticScore};
pub use subgroups::PopulationSubgroups;
pub use target::Target;
pub use terms::Moments;

ceteris_core::saved!(PrognosticModel<M, R>, PrognosticScore<M>);
