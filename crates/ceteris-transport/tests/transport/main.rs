//! Tests of the public interface, against enumerated models and closed forms.

mod degenerate;
mod diagrams;
mod formulas;
mod model;
mod planning;
mod random_models;
mod samples;
mod scale;
mod tables;

use proptest::test_runner::{Config, RngSeed};

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn diagram(text: &str) -> ceteris_transport::SelectionDiagram {
    text.parse().unwrap()
}

fn query(text: &str) -> ceteris_transport::Query {
    text.parse().unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: ceteris_core::Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "`{message}` lacks `{expected}`");
}
