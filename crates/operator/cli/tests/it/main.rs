//! The real binary, run in a folder of its own.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod audit;
mod check;
mod confine;
mod image;
mod init;
mod lint_workflows;
mod live_model;
mod migrate;
mod operator;
mod outages;
mod probe;
mod replay;
mod report;
mod sanitize;

use std::fmt;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

struct Workdir(TempDir);

impl Workdir {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_airlock"));
        command.current_dir(&self.0).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Ran {
        let stdin = File::open(self.write("stdin", input).path("stdin")).unwrap();
        self.command(line).stdin(stdin).output().unwrap().into()
    }
}

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    /// Fails unless stdout is exactly one document.
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: status.code().unwrap(), stdout, stderr }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.stdout)?;
        self.stderr.lines().try_for_each(|line| writeln!(f, "[stderr] {line}"))?;
        write!(f, "[exit {}]", self.status)
    }
}

#[test]
fn an_error_is_one_json_document_wherever_the_flag_stands() {
    for line in ["--json lint-workflows nowhere", "lint-workflows nowhere --json"] {
        let ran = Workdir::new().run(line);
        assert_eq!(ran.status, 2);
        assert!(ran.json()["error"].as_str().unwrap().contains("nowhere"));
    }
}

#[test]
fn a_reader_that_has_left_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let dir = Workdir::new();
    let ran = Ran::from(dir.command("lint-workflows").stdout(writer).output().unwrap());
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
}

#[test]
fn a_configuration_counts_offline_only_when_it_is_named() {
    let dir = Workdir::new();
    dir.write("airlock.toml", "[policy]\nmood = 1\n");
    assert_eq!(dir.run("lint-workflows").status, 0);
    let named = dir.command("lint-workflows").env("AIRLOCK_CONFIG", "airlock.toml").output();
    let ran = Ran::from(named.unwrap());
    assert_eq!(ran.status, 2);
    assert!(ran.stderr.starts_with("error: airlock.toml:2: policy.mood: unknown key"), "{ran}");
}
