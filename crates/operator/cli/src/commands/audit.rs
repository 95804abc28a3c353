//! The audit log: its keys, its views, and exports that verify anywhere.

mod export;
mod keygen;
mod reader;
mod show;
mod verify;

use crate::context::Context;
use crate::exit::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the records of a task, of an action, or the newest of all
    Show(show::Arguments),
    /// Write the sealed log as JSON Lines
    Export(export::Arguments),
    /// Check an export's chain and signatures, with no secret and no server
    Verify(verify::Arguments),
    /// Make the audit keys that are missing, and print the [audit] table
    Keygen,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Show(arguments) => show::run(&arguments, context).await,
        Command::Export(arguments) => export::run(arguments, context).await,
        Command::Verify(arguments) => verify::run(arguments, context),
        Command::Keygen => keygen::run(context),
    }
}
