//! Runs one command, without a shell, and leaves nothing of it behind.

use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use super::{Answer, BUDGET, Place};
use crate::{both_ends, processes, services};

pub(super) fn run(argv: &[String], cwd: &Place, timeout: Duration) -> Answer {
    let [program, args @ ..] = argv else {
        return Err(r#"argv is empty. Give a program and its arguments: ["git", "status"]."#.into());
    };
    if !cwd.metadata()?.is_dir() {
        return Err(format!("{cwd} is not a directory."));
    }
    let mut command = Command::new(program);
    // Makefiles and scripts trust `PWD`, and there is no shell to keep it right.
    command.args(args).current_dir(cwd.path()).env("PWD", cwd.path());
    let (status, output) = supervise(command, timeout).map_err(|error| match error.kind() {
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

/// How the command ended, unless it timed out, and its stdout and stderr in the order written.
fn supervise(mut command: Command, timeout: Duration) -> io::Result<(Option<ExitStatus>, String)> {
    // The threads start first, because the command may use up the limit on processes.
    let (reader, writer) = io::pipe()?;
    let output = thread::Builder::new().spawn(move || both_ends::read(reader, BUDGET))?;
    let (running, ended) = mpsc::channel::<()>();
    let timer = thread::Builder::new().spawn(move || {
        let timed_out = ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
        if timed_out {
            processes::kill_all();
        }
        timed_out
    })?;

    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    let child = command.spawn()?;
    // Its copies of the pipe would keep the reader waiting.
    drop(command);
    // When memory runs out, the kernel should pick the command and not the toolbox.
    let _ = fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000");

    let status = processes::wait_for(&child)?;
    drop(running);
    let timed_out = timer.join().unwrap_or(true);
    processes::kill_and_reap_all();
    Ok(((!timed_out).then_some(status), output.join().unwrap_or_default()))
}
