//! Tests against closed forms, brute force and simulated truths.

mod average;
mod support;
