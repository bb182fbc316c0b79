//! Metrics and exact nearest neighbours in any dimension, with ties.
//!
//! An [`Embedding`] turns covariates into [`Points`] under a [`Distance`], and an [`Index`] finds
//! the nearest of them to new points. A [`Space`] searches a set of units against itself: [`Tiles`]
//! for points, and a [`VantageTree`] for any other metric.
//!
//! ```
//! use ceteris_core::{Column, Covariates};
//! use ceteris_neighbors::{Distance, Embedding, Index};
//!
//! let people = |ages: &[f64], towns: &[&str]| {
//!     let towns = Column::categorical("town", towns.iter().map(Some));
//!     Covariates::new([Column::numeric("age", ages.to_vec()), towns])
//! };
//! let known = people(&[25.0, 60.0, 58.0, f64::NAN], &["Ayr", "Ayr", "Ely", "Ely"])?;
//! let embedding = Embedding::fit(&known, &Distance::STANDARDIZED)?;
//! let index = Index::new(embedding.points(&known)?);
//!
//! let queries = embedding.coordinates(people(&[61.0], &["Ely"])?)?;
//! assert_eq!(index.nearest(queries.view(), 1)?[[0, 0]].index, 2);
//! # Ok::<(), ceteris_core::Error>(())
//! ```

mod embedding;
mod index;
mod norm;
mod points;
mod space;
mod tiles;
mod vantage;

pub use embedding::{Distance, Embedding};
pub use index::Index;
pub use norm::Norm;
pub use points::{Points, check_points};
pub use space::{Graph, Neighbor, Space};
pub use tiles::Tiles;
pub use vantage::VantageTree;
