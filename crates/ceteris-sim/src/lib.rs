//! Simulated studies with a known truth, and Monte Carlo checks of estimators.
//!
//! ```
//! use ceteris_sim::{Design, MonteCarlo, Population};
//!
//! let design = Design::new(Population::normal(2))
//!     .baseline(|x| x[0])
//!     .effect(|_| 1.0)
//!     .propensity(|x| if x[0] > 0.0 { 0.7 } else { 0.3 });
//!
//! // Comparing raw means ignores the confounder.
//! let report = MonteCarlo::new(200).average_effects(&design, 500, |study, _| {
//!     let mean = |rows: Vec<usize>| {
//!         rows.iter().map(|&row| study.outcome()[row]).sum::<f64>() / rows.len() as f64
//!     };
//!     Ok(mean(study.rows_in(1)) - mean(study.rows_in(0)))
//! })?;
//! assert!(report[0].bias.value > 0.5);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod accuracy;
mod clusters;
mod design;
mod monte_carlo;
mod named;
mod noise;
mod performance;
mod population;
mod report;
mod resampled;
mod structural;
mod truth;

pub use accuracy::Accuracy;
pub use clusters::Clusters;
pub use design::Design;
pub use monte_carlo::{MonteCarlo, Runs};
pub use named::{Kunzel, NieWager, WagerAthey};
pub use noise::{Metric, Noise};
pub use performance::{Answer, IntoAnswers, Performance};
pub use population::{Population, vine_correlation};
pub use report::{Failures, Figure, Report, ReportRow};
pub use resampled::Resampled;
pub use structural::StructuralModel;
pub use truth::{Simulated, Simulator, Truth};

use ceteris_core::{Error, Result};

/// Refuses a draw of no rows, or of more values than any simulation holds in memory.
fn check_size(rows: usize, width: usize) -> Result<()> {
    ceteris_core::check::within("rows", rows, 1..=(i32::MAX as usize) / width.max(1))
}

/// A fault in a part whose constructor cannot fail, kept until the part is used.
#[derive(Clone, Debug)]
struct Deferred(std::sync::Arc<Error>);

impl From<Error> for Deferred {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl From<&Deferred> for Error {
    fn from(Deferred(error): &Deferred) -> Self {
        match &**error {
            Self::Setting { name, problem } => Self::setting(name, problem),
            other => Self::Design(other.to_string()),
        }
    }
}
