//! What several benchmarks share.

use std::path::Path;

use ceteris::Result;
use ceteris::prelude::*;

/// The Neighbors and control arms of Gerber, Green and Larimer (2008), from their CSV file.
pub fn voters(file: &Path, covariates: &[&str]) -> Result<Study> {
    let keep = |arm: &str| ["Neighbors", "Control"].contains(&arm);
    let study = Table::read_csv(file)?.filter("treatment", keep)?.study();
    let study = study.outcome("voted").treatment("treatment").control("Control");
    study.covariates(covariates).cluster("hh_id").randomized().build()
}
