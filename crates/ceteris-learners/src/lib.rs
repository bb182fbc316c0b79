//! Meta-learners, which turn any way of regressing into a way of learning conditional effects.
//!
//! ```
//! use ceteris_core::{EffectLearner, EffectModel, Study};
//! use ceteris_forest::Forest;
//! use ceteris_learners::XLearner;
//! use ndarray::{Array2, array};
//!
//! let x = Array2::from_shape_fn((1000, 1), |(row, _)| row as f64);
//! let treated = (0..1000).map(|row| row % 2 == 1);
//! let outcome = (0..1000).map(|row| f64::from(row % 2 == 1 && row >= 500));
//! let study = Study::builder(&x, treated, outcome).randomized().build()?;
//!
//! let model = XLearner::new(Forest::default()).seed(7).fit(&study)?;
//! let effects = model.predict(array![[100.0], [900.0]])?;
//! assert_eq!(effects.only()?.round(), array![0.0, 1.0]);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod auto;
mod comparison;
mod drivers;
mod features;
mod linear;
mod meta;
mod nearest;
mod network;
mod nuisances;

pub use auto::{Auto, AutoModel, Candidate, Choice};
pub use comparison::{Comparison, Loss, ModelScore};
pub use drivers::drivers;
pub use linear::logistic::Logistic;
pub use linear::model::LinearModel;
pub use linear::regression::{Lasso, LeastSquares, Ridge};
pub use linear::splines::{SplineModel, Splines};
pub use meta::orthogonal::{DirectModel, DrLearner, RLearner};
pub use meta::s::{SLearner, SModel};
pub use meta::t::{TLearner, TModel};
pub use meta::x::{Blend, XLearner, XModel};
pub use nearest::{NearestNeighbors, NeighborsModel};
pub use network::{NetworkModel, NeuralNetwork};
pub use nuisances::{ArmMeans, NuisanceLearner, Nuisances, overlap_limits};

ceteris_core::saved!(
    AutoModel,
    DirectModel<M>,
    LinearModel,
    NeighborsModel,
    NetworkModel,
    SplineModel,
    SModel<M>,
    TModel<C, T>,
    XModel<E, P>
);
