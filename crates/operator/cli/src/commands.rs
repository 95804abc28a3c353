//! The commands, in the order in which `--help` lists them.

mod audit;
mod brakes;
mod candidates;
mod check;
pub(crate) mod confine;
mod controls;
mod decide;
mod describe;
mod doctor;
mod engine_proxy;
mod halt;
mod history;
mod image;
mod init;
mod lint_workflows;
mod migrate;
mod probe;
mod replay;
mod report;
mod sanitize;
mod status;
mod tasks;
mod trial;
mod up;

use airlock_proto::v1::Control;
use clap::Subcommand;

use crate::context::Context;
use crate::exit::{Failure, Outcome};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// See a request become a pull request, on this machine, with a simulated GitHub
    Try(trial::Arguments),
    /// Set up a folder: the configuration, the secrets and the GitHub App
    Init(Box<init::Arguments>),
    /// Run Airlock on this machine, with a Postgres and a NATS of its own
    Up(up::Arguments),
    /// Check everything that should hold before the bot works unasked
    Doctor,
    /// Build a sandbox image that holds a repository's dependencies
    #[command(subcommand)]
    Image(image::Command),
    /// Show what the bot would have done with past events
    Replay(replay::Arguments),
    /// Judge a git bundle by the diff rules
    Check(check::Arguments),
    /// Filter Markdown from stdin as it is filtered to or from the model
    Sanitize(sanitize::Arguments),
    /// Find the CI jobs that the agent could start, and what they hold
    LintWorkflows(lint_workflows::Arguments),
    /// Show what is wrong, the kill switch, today's spend, the queue and what needs a person
    Status,
    /// Show what came of the work over a period, and what it cost
    Report(report::Arguments),
    /// List, show, follow, stop and retry tasks
    Tasks(tasks::Arguments),
    /// Approve a parked command or a held proposal
    Approve(decide::Approval),
    /// Reject a parked command or a held proposal
    Reject(decide::Rejection),
    /// Start no new runs, and let the others finish
    Pause(controls::Arguments),
    /// End every run and block every push
    Halt(halt::Arguments),
    /// Lift a pause or a halt
    Resume(controls::Arguments),
    /// Export a repository's past events, and measure its time to a first review
    History(history::Arguments),
    /// List and mark the events that matched a rule
    Candidates(candidates::Arguments),
    /// List and release the rules that have fallen back to observe
    Brakes(brakes::Arguments),
    /// Try a boundary, to show that it holds
    #[command(subcommand)]
    Probe(probe::Target),
    /// Show, export and verify the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Create or update the tables in Postgres
    Migrate(migrate::Arguments),
    /// Run a program with no more reach than a service has under `up`
    Confine(confine::Arguments),
    /// Start sandboxes on a Docker engine for runners that may not use its socket
    EngineProxy(engine_proxy::Arguments),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of airlock.toml
    Schema,
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Try(arguments) => trial::run(arguments, context).await,
            Self::Init(arguments) => init::run(*arguments, context).await,
            Self::Up(arguments) => up::run(&arguments, context).await,
            Self::Doctor => doctor::run(context).await,
            Self::Image(command) => image::run(command, context).await,
            Self::Replay(arguments) => replay::run(arguments, context).await,
            Self::Check(arguments) => check::run(&arguments, context),
            Self::Sanitize(arguments) => sanitize::run(&arguments, context),
            Self::LintWorkflows(arguments) => lint_workflows::run(arguments, context),
            Self::Status => status::run(context).await,
            Self::Report(arguments) => report::run(arguments, context).await,
            Self::Tasks(arguments) => tasks::run(arguments, context).await,
            Self::Approve(arguments) => decide::approve(arguments, context).await,
            Self::Reject(arguments) => decide::reject(arguments, context).await,
            Self::Pause(arguments) => controls::set(Control::Paused, &arguments, context).await,
            Self::Halt(arguments) => halt::run(arguments, context).await,
            Self::Resume(arguments) => controls::set(Control::Running, &arguments, context).await,
            Self::History(arguments) => history::run(arguments, context).await,
            Self::Candidates(arguments) => candidates::run(arguments, context).await,
            Self::Brakes(arguments) => brakes::run(arguments, context).await,
            Self::Probe(target) => probe::run(target, context).await,
            Self::Audit(command) => audit::run(command, context).await,
            Self::Migrate(arguments) => migrate::run(&arguments, context).await,
            Self::Confine(_) => Err(Failure::failed("`confine` runs before any thread starts")),
            Self::EngineProxy(arguments) => engine_proxy::run(&arguments, context).await,
            Self::Completions { shell } => describe::completions(shell, context),
            Self::Schema => describe::schema(context),
        }
    }
}
