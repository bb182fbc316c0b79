//! Causal inference at scale: blocking, treatment effects, uncertainty and transport.
//!
//! Declare a [`Study`] once, and every fold, resample and standard error respects its design.
//!
//! ```
//! use ceteris::prelude::*;
//! use ceteris::sim::{Design, NieWager, Simulator};
//!
//! let study = Design::nie_wager(NieWager::B, 6).sample(1_000, 1)?.study;
//! println!("{}", Scores::cross_fit(&study, &Boosting::default())?.average_effect()?);
//! println!("{}", Auto::default().fit(&study)?.predict(&study)?);
//! # Ok::<(), ceteris::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Read files and data frames | [`table`] |
//! | Design an experiment | [`blocking`], [`neighbors`] |
//! | Learn whom a treatment helps | [`learners`], [`forest`] |
//! | Say how sure that is, and decide | [`inference`] |
//! | Carry it to another population | [`inference::population`], [`transport`] |
//! | Check against a known truth | [`sim`] |
//! | Draw the results | [`plot`] |
//!
//! The features `parquet`, `arrow` and `polars` add those sources of data. `openblas-system`,
//! `openblas-static` and `intel-mkl` decompose matrices with LAPACK instead of in pure Rust.

pub use ceteris_blocking as blocking;
pub use ceteris_forest as forest;
pub use ceteris_inference as inference;
pub use ceteris_learners as learners;
pub use ceteris_neighbors as neighbors;
pub use ceteris_plot as plot;
pub use ceteris_sim as sim;
pub use ceteris_table as table;
pub use ceteris_transport as transport;
pub use ndarray;

pub use ceteris_core::*;

/// Everything that the usual workflows need, for a glob import.
pub mod prelude {
    pub use ceteris_blocking::{
        Balance, Distance, FullMatching, RandomizationTest, ThresholdBlocking, blocked_estimate,
        post_stratified_estimate,
    };
    pub use ceteris_core::{
        Column, Context, Covariates, EffectLearner, EffectModel, Learner, Predictor, Progress,
        Sample, Saved, Study,
    };
    pub use ceteris_forest::{Bart, BayesianCausalForest, Boosting, CausalForest, Forest};
    pub use ceteris_inference::population::{Generalization, PrognosticScore, Target};
    pub use ceteris_inference::{
        Conformal, CrossFit, Estimand, PolicySearch, Scores, Targeting, difference_in_means,
    };
    pub use ceteris_learners::{
        Auto, Comparison, DrLearner, Lasso, LeastSquares, Logistic, NearestNeighbors,
        NeuralNetwork, Nuisances, RLearner, Ridge, SLearner, Splines, TLearner, XLearner,
    };
    pub use ceteris_plot::Plot;
    pub use ceteris_table::{Csv, Table};
    pub use ceteris_transport::Verdict::{Identified, NotIdentified};
    pub use ceteris_transport::{
        Bootstrap, CausalDiagram, Dataset, ProbabilityTable, Query, Samples, SelectionDiagram,
        Tables,
    };
}
