//! Checks the claims of Sekhon's 2017 talk against known truths, for docs/simulation.md.

mod forests;
mod learners;
mod rates;
mod warnings;

use std::path::PathBuf;

use ceteris::Result;
use clap::Parser;

#[derive(Parser)]
enum Claim {
    /// The S-, T- and X-learners on six designs.
    Learners,
    /// The X-learner's rates of convergence.
    Theorems,
    /// The learners on experiments resampled from real voters.
    Turnout {
        /// The voters of Gerber, Green and Larimer (2008), as CSV.
        voters: PathBuf,
    },
    /// Honesty, and the smoothing of weights.
    Forests,
    /// Heavy tails, individual effects, and targeting on outcomes.
    Warnings,
}

fn main() -> Result<()> {
    match Claim::parse() {
        Claim::Learners => learners::six_designs(),
        Claim::Theorems => rates::linear_effect().and_then(|()| rates::lipschitz_outcomes()),
        Claim::Turnout { voters } => learners::turnout(&voters),
        Claim::Forests => forests::honesty().and_then(|()| forests::smoothing()),
        Claim::Warnings => {
            warnings::heavy_tails()?;
            warnings::individual_effects()?;
            warnings::targeting()
        }
    }
}
