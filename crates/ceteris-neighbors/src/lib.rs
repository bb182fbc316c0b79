//! Metrics and exact nearest neighbours in any dimension, with ties.
