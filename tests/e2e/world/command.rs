//! Running the `airlock` command.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(240);

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// With none of the environment's keys or settings, so that no test can reach a real model.
pub(crate) fn airlock(arguments: &[&str]) -> Command {
    let program = airlock_local::programs_folder().unwrap().join("airlock");
    assert!(program.is_file(), "{} is missing: run `cargo build --workspace`", program.display());
    let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "DOCKER_HOST");
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(kept).stdin(Stdio::null()).kill_on_drop(true);
    command
}

impl Finished {
    pub(crate) async fn of(command: &mut Command) -> Self {
        let output = tokio::time::timeout(TIMEOUT, command.output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub(crate) fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
