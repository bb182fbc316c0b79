//! Simulated studies with a known truth, and Monte Carlo checks of estimators.
