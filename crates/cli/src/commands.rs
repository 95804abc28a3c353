//! The commands, in the order in which `--help` lists them.

mod migrate;

use clap::Subcommand;

use crate::context::Context;
use crate::exit::Outcome;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create or update the tables in Postgres
    Migrate,
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Migrate => migrate::run(context).await,
        }
    }
}
