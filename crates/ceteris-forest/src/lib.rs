//! Honest regression and causal forests on one binned tree engine.
