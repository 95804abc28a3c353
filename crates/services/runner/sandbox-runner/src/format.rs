//! Runs the profile's format commands on the model's files, before they are proposed.

use std::time::Duration;

use airlock_config::Format;
use airlock_proto::Fault;
use airlock_proto::v1::SandboxWarning;
use airlock_proto::v1::sandbox_warning::Kind;
use airlock_sandbox::Sandbox;

use crate::{calls, faults};

const FILES: &str = "{files}";

/// Formats what the sandbox's last bundle changed. A command that fails is only a warning.
pub(crate) async fn format(
    sandbox: &Sandbox,
    commands: &[Format],
    command_time: Duration,
) -> Result<Vec<SandboxWarning>, Fault> {
    // A change that is too large to list will be refused anyway.
    let changed = sandbox.changed_paths().await.map_err(faults::of_sandbox)?.unwrap_or_default();
    let present = sandbox.digests(changed).await.map_err(faults::of_sandbox)?;
    let present: Vec<_> = present.keys().map(String::as_str).collect();
    let mut failed = Vec::new();
    for argv in commands.iter().filter_map(|format| command(format, &present)) {
        if !calls::run(sandbox, &argv, command_time).await?.ok {
            failed
                .push(SandboxWarning { kind: Kind::FormatFailed.into(), subject: argv[0].clone() });
        }
    }
    Ok(failed)
}

fn command(Format { run, paths }: &Format, changed: &[&str]) -> Option<Vec<String>> {
    let is_due = |path: &&&str| paths.as_ref().is_none_or(|scope| scope.contains(&(**path).into()));
    // With the prefix, no name can pass for an option.
    let files: Vec<_> = changed.iter().filter(is_due).map(|path| format!("./{path}")).collect();
    let fill = |word: &String| if word == FILES { files.clone() } else { vec![word.clone()] };
    (!files.is_empty()).then(|| run.iter().flat_map(fill).collect())
}
