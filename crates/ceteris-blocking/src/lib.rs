//! Threshold blocking, assignment and design-based estimates.
//!
//! [`ThresholdBlocking`] puts similar units in [`Blocks`], and proves how near the optimum they are.
//! An [`Assignment`] randomises within them. [`blocked_estimate`] and a [`RandomizationTest`] then
//! rest on that randomisation alone. [`FullMatching`] does the like for observational data.
//!
//! ```
//! use ceteris_blocking::{ThresholdBlocking, blocked_estimate};
//! use ndarray::Array2;
//!
//! let x = Array2::from_shape_fn((200, 2), |(row, axis)| (row as f64 * (1.0 + axis as f64)).sin());
//! let blocks = ThresholdBlocking::new(4).fit(&x)?;
//! assert!(blocks.largest_distance() <= 2.0 * blocks.lower_bound());
//!
//! let assignment = blocks.assign(2, 7)?;
//! let outcome = (0..200).map(|row| 5.0 * x[[row, 0]] + f64::from(assignment.arm_of(row) == Some("1")));
//! let effect = blocked_estimate(&assignment.study(&x, outcome)?)?.only()?;
//! assert!((effect.value - 1.0).abs() < 0.1);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod assignment;
mod balance;
mod blocks;
mod design;
mod estimate;
mod geometry;
mod matching;
mod randomization;
mod solve;
mod threshold;

pub use assignment::Assignment;
pub use balance::Balance;
pub use blocks::{Blocks, Witness};
pub use ceteris_neighbors::Distance;
pub use estimate::{blocked_estimate, post_stratified_estimate};
pub use geometry::Units;
pub use matching::{FullMatching, Matching};
pub use randomization::{PValues, RandomizationTest};
pub use threshold::{Algorithm, ThresholdBlocking};
