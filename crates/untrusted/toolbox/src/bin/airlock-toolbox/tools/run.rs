//! Runs one command, without a shell, and leaves nothing of it behind.

use std::io::{self, ErrorKind, Seek as _, Write as _};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use airlock_toolbox::arguments::Run;

use super::output::{self, Spool};
use super::supervise::{supervise, supervise_with_input};
use super::{Answer, Place};
use crate::services;

pub(super) fn run(call: &Run, cwd: &Place, timeout: Duration) -> Answer {
    let [program, args @ ..] = &call.argv[..] else {
        return Err(r#"argv is empty. Give a program and its arguments: ["git", "status"]."#.into());
    };
    let mut spool = Spool::default();
    let mut attempt = |program: &str, leading: &[&str]| {
        let mut command = Command::new(program);
        crate::variables::apply(&mut command);
        // Makefiles and scripts trust `PWD`, and there is no shell to keep it right.
        command.args(leading).args(args).current_dir(cwd.path()).env("PWD", cwd.path());
        match &call.stdin {
            Some(text) => supervise_with_input(command, input(text)?, timeout, &mut spool),
            None => supervise(command, timeout, &mut spool),
        }
    };
    let ended = attempt(program, &[]).or_else(|error| match error.raw_os_error() {
        // A script with no `#!` line is for `sh`, as `execvp` has it. The arguments stay data.
        Some(libc::ENOEXEC) => attempt("/bin/sh", &["-c", r#"exec "$0" "$@""#, program]),
        _ => Err(error),
    });
    let status = ended.map_err(|error| match error.kind() {
        ErrorKind::NotFound if program.contains(' ') => format!(
            "There is no program {program:?}. No shell splits it: give each argument on its own."
        ),
        ErrorKind::NotFound if program == "python" => {
            r#"There is no program "python" here. Try "python3"."#.to_owned()
        }
        ErrorKind::NotFound if program == "bash" => {
            r#"There is no program "bash" here. Try "sh"."#.to_owned()
        }
        ErrorKind::NotFound => format!(
            "There is no program {program:?} here, and no network to install it from. Try another."
        ),
        _ => format!("Cannot start {program:?}: {error}."),
    })?;

    let output = output::show(&spool.into_bytes(), call);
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

/// A file, since a pipe would fill up if the command writes before it reads.
pub(super) fn input(text: &str) -> io::Result<Stdio> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}
