//! The tree engine. A kind of forest is a [`rule::Rule`] and a way to summarise a leaf.

pub mod bagging;
pub mod binning;
mod cuts;
pub mod ensemble;
pub mod grower;
mod histogram;
pub mod jury;
pub mod monotone;
mod pivots;
mod random;
pub mod rule;
mod score;
pub mod tree;
