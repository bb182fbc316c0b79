//! Studies, covariates, estimates and learner traits for ceteris.
