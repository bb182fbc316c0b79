//! Average effects, intervals, tests and targeting that respect a study's design.
