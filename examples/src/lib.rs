//! What the examples share.

mod stages;

pub use stages::Stages;

#[cfg(doctest)]
#[doc = include_str!("../../docs/saved-models.md")]
mod saved_models {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/blocking.md")]
mod blocking {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/transport.md")]
mod transport {}
