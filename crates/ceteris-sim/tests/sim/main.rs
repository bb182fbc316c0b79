//! Tests of the simulators and the Monte Carlo runner.

mod degenerate;
mod generators;
mod monte_carlo;
mod structural;
