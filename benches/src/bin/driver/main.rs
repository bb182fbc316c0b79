//! Runs one library call on files and prints its timing as JSON, for measurement beside peers.

mod block;
mod effects;
mod identify;

use clap::Parser;

/// Runs one library call on files and prints its timing as JSON.
#[derive(Parser)]
enum Command {
    Block(block::Block),
    Effects(effects::Effects),
    Identify(identify::Identify),
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = match Command::parse() {
        Command::Block(command) => command.run()?,
        Command::Effects(command) => command.run()?,
        Command::Identify(command) => command.run()?,
    };
    println!("{report}");
    Ok(())
}
