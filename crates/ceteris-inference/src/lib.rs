//! From data and fitted models to claims: average effects, subgroups, tests, intervals and
//! targeting. Every result respects the study's clusters, blocks, weights and arms.
//!
//! ```
//! use ceteris_core::{Covariates, Study};
//! use ceteris_inference::difference_in_means;
//!
//! let arm = ["mail", "none", "mail", "none", "mail", "none"];
//! let study = Study::builder(Covariates::none(6), arm, [5.0, 1.0, 7.0, 3.0, 6.0, 2.0])
//!     .control("none")
//!     .randomized()
//!     .build()?;
//! assert!((difference_in_means(&study)?.get("mail")?.value - 4.0).abs() < 1e-12);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod allocation;
mod average;
mod betting;
mod bootstrap;
mod checks;
mod conformal;
mod curves;
mod design;
mod heterogeneity;
mod linear;
mod means;
mod metric;
mod overlap;
mod per_treatment;
mod policy_search;
mod policy_tree;
pub mod population;
mod projection;
mod regression;
mod scores;
mod sensitivity;
mod simultaneous;
mod subgroups;
mod targeting;
mod validation;

pub use allocation::Allocation;
pub use average::Estimand;
pub use bootstrap::{Bootstrap, EffectIntervals};
pub use ceteris_core::Tails;
pub use checks::{Balance, Imbalance, SampleRatio, balance, sample_ratio};
pub use conformal::{Conformal, ConformalModel, PredictionInterval};
pub use curves::Curve;
pub use heterogeneity::HeterogeneityTest;
pub use means::{
    arm_means, difference_in_means, ratio_difference, regression_adjusted, relative_lift,
};
pub use metric::{Method, Metric, MetricEstimate};
pub use overlap::{ArmOverlap, Overlap};
pub use per_treatment::PerTreatment;
pub use policy_tree::{PolicySearch, PolicyTree};
pub use scores::{CrossFit, Scores};
pub use sensitivity::Sensitivity;
pub use simultaneous::Simultaneous;
pub use subgroups::Subgroups;
pub use targeting::Targeting;
pub use validation::Validation;

ceteris_core::saved!(ConformalModel<M>, PolicyTree);
