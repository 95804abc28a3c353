mod github;
mod sandbox;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Outcome;

#[derive(Subcommand)]
pub(crate) enum Target {
    /// Start a sandbox as a task would, and try its boundaries from the inside
    Sandbox(sandbox::Arguments),
    /// Push `agent/probe` to a throwaway repository, see what it starts, and clean up
    Github(github::Arguments),
}

pub(super) async fn run(target: Target, context: &Context) -> Outcome {
    match target {
        Target::Sandbox(arguments) => sandbox::run(arguments, context).await,
        Target::Github(arguments) => github::run(arguments, context).await,
    }
}
