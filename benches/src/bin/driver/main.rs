//! Runs one library call on files and prints its timing as JSON, for measurement beside peers.

mod block;
mod effects;

use clap::Parser;

/// Runs one library call on files and prints its timing as JSON.
#[derive(Parser)]
enum Command {
    Block(block::Block),
    Effects(effects::Effects),
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = match Command::parse() {
        Command::Block(command) => command.run()?,
        Command::Effects(command) => command.run()?,
    };
    println!("{report}");
    Ok(())
}
