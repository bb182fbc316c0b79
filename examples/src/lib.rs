//! What the examples share.

#[cfg(doctest)]
#[doc = include_str!("../../docs/saved-models.md")]
mod saved_models {}
