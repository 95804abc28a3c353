//! Runs one command, without a shell, and leaves nothing of it behind.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use super::supervise::supervise;
use super::{Answer, Place};
use crate::services;

pub(super) fn run(argv: &[String], cwd: &Place, timeout: Duration) -> Answer {
    let [program, args @ ..] = argv else {
        return Err(r#"argv is empty. Give a program and its arguments: ["git", "status"]."#.into());
    };
    if !cwd.metadata()?.is_dir() {
        return Err(format!("{cwd} is not a directory."));
    }
    let attempt = |program: &str, leading: &[&str]| {
        let mut command = Command::new(program);
        crate::variables::apply(&mut command);
        // Makefiles and scripts trust `PWD`, and there is no shell to keep it right.
        command.args(leading).args(args).current_dir(cwd.path()).env("PWD", cwd.path());
        supervise(command, timeout)
    };
    let ended = attempt(program, &[]).or_else(|error| match error.raw_os_error() {
        // A script with no `#!` line is for `sh`, as `execvp` has it. The arguments stay data.
        Some(libc::ENOEXEC) => attempt("/bin/sh", &["-c", r#"exec "$0" "$@""#, program]),
        _ => Err(error),
    });
    let (status, output) = ended.map_err(|error| match error.kind() {
        ErrorKind::NotFound if program.contains(' ') => format!(
            "There is no program {program:?}. No shell splits it: give each argument on its own."
        ),
        ErrorKind::NotFound if program == "python" => {
            r#"There is no program "python" here. Try "python3"."#.to_owned()
        }
        ErrorKind::NotFound => format!(
            "There is no program {program:?} here, and no network to install it from. Try another."
        ),
        _ => format!("Cannot start {program:?}: {error}."),
    })?;

    let ending = match status.map(|status| (status.code(), status.signal().unwrap_or_default())) {
        None => format!(
            "timed out after {} s and was killed; run less at once, or raise timeout_seconds",
            timeout.as_secs()
        ),
        Some((Some(code), _)) => format!("exit status {code}"),
        Some((None, libc::SIGKILL)) => "killed by signal 9, perhaps for lack of memory".to_owned(),
        Some((None, signal)) => format!("killed by signal {signal}"),
    };
    let gap = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    let report = format!("{output}{gap}[{ending}]");
    if status.is_some_and(|status| status.success()) {
        Ok(report)
    } else {
        Err(report + &services::stopped())
    }
}
