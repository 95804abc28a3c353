use std::ffi::OsString;
use std::process::ExitCode;

use airlock_command::context::Context;
use airlock_command::exit::{Failure, OrBadInput as _};
use airlock_config::Role;
use airlock_local::Confinement;

#[derive(clap::Args)]
pub struct Arguments {
    /// ingest, gate, agent-loop, sandbox-runner, publisher or broker
    #[arg(value_parser = service)]
    service: Role,
    /// The program to run in its place, and the arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(crate) fn service(name: &str) -> Result<Role, String> {
    let known = Role::SERVICES.into_iter().find(|role| role.name() == name);
    known.ok_or_else(|| format!("the services are {}", Role::SERVICES.map(Role::name).join(", ")))
}

/// Must be called before any thread is started.
pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode, Failure> {
    let config = context.config_file().load().or_bad_input()?.config;
    let confinement = Confinement::of(arguments.service, &config, context.config_path())?;
    Ok(confinement.run(&arguments.command)?)
}
