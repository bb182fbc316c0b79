//! Threshold blocking, assignment and design-based estimates.
