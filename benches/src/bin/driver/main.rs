//! Runs one library call on files and prints its timing as JSON, for measurement beside peers.

fn main() {}
