//! Trees on one binned engine: regression, quantile and causal forests, gradient boosting, BART
//! and the Bayesian causal forest.
//!
//! Covariates are binned once, a byte to a cell, and every tree, stage and fold shares the result.
//! Categories split as sets of levels, and missing values learn which way to go.
//!
//! ```
//! use ceteris_core::{Context, Learner, Sample};
//! use ceteris_forest::Forest;
//! use ndarray::{Array2, array};
//!
//! let x = Array2::from_shape_fn((400, 1), |(row, _)| row as f64);
//! let y = x.column(0).mapv(|x| f64::from(x >= 200.0));
//! let model = Forest::default().fit(&Sample::new(&x, y)?, &Context::new(7))?;
//! assert_eq!(model.predict(array![[10.0], [390.0]])?.round(), array![0.0, 1.0]);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod bayes;
mod boosting;
mod causal;
mod causal_model;
mod engine;
mod importance;
mod little_bags;
mod neighborhoods;
mod parts;
mod quantile;
mod regression;
mod ridge;

pub use bayes::{
    Bart, BartModel, BayesianCausalForest, BayesianCausalForestModel, Credible, CredibleEffects,
    Schedule,
};
pub use boosting::{Boosting, BoostingModel};
pub use causal::CausalForest;
pub use causal_model::{CausalForestModel, EffectEstimates, OutOfBag};
pub use engine::bagging::Honesty;
pub use engine::binning::{Binned, Binning, Lane};
pub use importance::Importance;
pub use neighborhoods::Neighborhoods;
pub use parts::Part;
pub use quantile::QuantileForestModel;
pub use regression::{Forest, ForestModel};
pub use ridge::{RidgeForest, RidgeForestModel};

ceteris_core::saved!(
    BartModel,
    BayesianCausalForestModel,
    BoostingModel,
    CausalForestModel,
    ForestModel,
    Neighborhoods,
    Part<M>,
    QuantileForestModel,
    RidgeForestModel
);
