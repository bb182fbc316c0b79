//! What every part of ceteris shares: data that knows its design, estimates, and the traits
//! through which learners plug in.
//!
//! ```
//! use ceteris_core::{Column, Covariates, Study};
//!
//! let x = Covariates::new([
//!     Column::numeric("age", [34.0, 51.0, f64::NAN, 27.0]),
//!     Column::categorical("region", ["north", "south", "south", "north"].map(Some)),
//! ])?;
//! let study = Study::builder(x, ["mail", "none", "none", "mail"], [1.0, 0.0, 1.0, 1.0])
//!     .control("none")
//!     .randomized()
//!     .build()?;
//! assert_eq!(study.arms().treatments(), ["mail"]);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod arms;
mod atomic;
mod classes;
mod context;
mod covariates;
mod effects;
mod encoder;
mod error;
mod estimate;
mod folds;
mod groups;
mod learner;
pub mod linalg;
mod sample;
mod saved;
mod scale;
mod schema;
mod seed;
mod study;
mod study_builder;
mod tails;
mod text_table;
mod variance;

pub use arms::Arms;
pub use atomic::write_atomically;
pub use classes::ClassModel;
pub use context::{Context, Progress, Step, Task};
pub use covariates::{Column, Covariates, IntoCovariates};
pub use effects::{EffectLearner, EffectModel, Effects, HeldOutEffects};
pub use encoder::{Encoder, Term};
pub use error::{Error, Result, check};
pub use estimate::{Estimate, Estimates, Interval, format_p_value};
pub use folds::{Fold, Folds};
pub use groups::Groups;
pub use learner::{Learner, Predictor};
pub use sample::Sample;
pub use saved::{Saved, saved_kind};
pub use scale::Scale;
pub use schema::{Field, Kind, Rows, Schema};
pub use seed::{Generator, Seed};
pub use study::Study;
pub use study_builder::StudyBuilder;
pub use tails::Tails;
pub use text_table::{TextTable, decimals_for};
pub use variance::Covariance;

saved!(ClassModel<M>);

/// The entries of `values` at `rows`, in that order.
///
/// # Panics
/// If a row is out of range.
pub fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
