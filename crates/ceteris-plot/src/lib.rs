//! Results as SVG. Drawing needs no fonts or system libraries: the viewer sets the text.
//!
//! ```
//! use ceteris_inference::difference_in_means;
//! use ceteris_plot::Plot;
//! use ceteris_sim::{Design, Simulator};
//!
//! let study = Design::turnout().sample(5000, 1)?.study;
//! let plot = Plot::estimates(&difference_in_means(&study)?)?.title("Mail & turnout");
//! assert!(plot.to_svg()?.contains("Mail &amp; turnout")); // or plot.save("mail.svg")?
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod axis;
mod diagnostics;
mod effects;
mod estimates;
mod plot;
mod render;
mod series;
mod simulation;

pub use plot::Plot;
