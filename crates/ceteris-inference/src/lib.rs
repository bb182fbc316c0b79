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

mod average;
mod linear;
mod means;
mod overlap;
mod regression;
mod scores;

pub use average::Estimand;
pub use means::{
    arm_means, difference_in_means, ratio_difference, regression_adjusted, relative_lift,
};
pub use scores::{CrossFit, Scores};
