//! Selection diagrams: what carries over to a new population, and by which formula.
//!
//! Draw the causes and mark where the populations may differ in a [`SelectionDiagram`]. Ask a
//! [`Query`] of the [`Dataset`]s at hand, and get a [`Formula`] or a [`Refusal`] that says what is
//! missing. A [`Planner`] finds what to measure. A formula turns [`Tables`] into exact answers, and
//! [`Samples`] into estimates with intervals.
//!
//! ```
//! use ceteris_transport::{ProbabilityTable, SelectionDiagram, Tables};
//!
//! let diagram: SelectionDiagram = "W -> Y; [S] -> W".parse()?;
//! let formula = diagram.transport("P*(Y)".parse()?, ["W"])?.formula()?;
//! assert_eq!(formula.to_string(), "P*(y) = Σ_w P(y | w) P*(w)");
//!
//! let source = ProbabilityTable::numbered(&[("W", 2), ("Y", 2)], [0.4, 0.1, 0.2, 0.3])?;
//! let target = ProbabilityTable::numbered(&[("W", 2)], [0.25, 0.75])?;
//! let answer = formula.evaluate(&Tables::new().source(source).target(target))?;
//! assert!((answer.get(&[("Y", "1")])? - 0.5).abs() < 1e-12);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod admissible;
mod builder;
mod dataset;
mod decide;
mod diagram;
mod error;
mod evaluate;
mod formula;
mod graph;
mod identify;
mod names;
mod plan;
mod query;
mod refusal;
mod text;

pub use admissible::{Admissibility, NoAdmissibleSet, Remedy};
pub use builder::DiagramBuilder;
pub use dataset::Dataset;
pub use diagram::{CausalDiagram, SelectionDiagram, StableMechanism};
pub use error::{DiagramError, Position};
pub use evaluate::{
    Bootstrap, Distribution, Inputs, Observations, ProbabilityTable, Samples, Tables,
};
pub use formula::Formula;
pub use identify::Verdict;
pub use plan::{MeasurementPlan, Planner};
pub use query::Query;
pub use refusal::{Obstacle, Refusal};

use ceteris_core::{Error, Result};
