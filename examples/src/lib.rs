//! What the examples share.

mod stages;

pub use stages::Stages;

/// The manual's pages, so that their samples are compiled and run.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/tutorial.md")]
    mod tutorial {}
    #[doc = include_str!("../../docs/learners.md")]
    mod learners {}
    #[doc = include_str!("../../docs/forests.md")]
    mod forests {}
    #[doc = include_str!("../../docs/inference.md")]
    mod inference {}
    #[doc = include_str!("../../docs/populations.md")]
    mod populations {}
    #[doc = include_str!("../../docs/simulation.md")]
    mod simulation {}
    #[doc = include_str!("../../docs/data.md")]
    mod data {}
    #[doc = include_str!("../../docs/saved-models.md")]
    mod saved_models {}
    #[doc = include_str!("../../docs/blocking.md")]
    mod blocking {}
    #[doc = include_str!("../../docs/transport.md")]
    mod transport {}
}
