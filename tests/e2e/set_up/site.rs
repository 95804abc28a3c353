//! An operator's machine: an empty folder, and a GitHub and a model to reach from it.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use airlock_simulator::github::{self, GitHub, NewRepo, Repo, User};
use airlock_simulator::model::{self, Model};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncWriteExt as _, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use crate::world::command::{Finished, airlock};

const TIMEOUT: Duration = Duration::from_secs(240);

pub(super) struct Site {
    pub(super) github: GitHub,
    pub(super) repo: Repo,
    pub(super) alice: User,
    pub(super) model: Model,
    folder: TempDir,
}

impl Site {
    pub(super) async fn new(repo: NewRepo) -> Self {
        airlock_runtime::prepare_process().unwrap();
        let options = github::Options { api_prefix: "/api/v3".into(), ..Default::default() };
        let github = GitHub::start(options).await.unwrap();
        let repo = github.create_repo(repo).unwrap();
        let alice = repo.add_user("alice", github::Role::Write);
        let (model, folder) =
            (Model::start().await.unwrap(), airlock_local::scratch_folder().unwrap());
        fs::write(folder.path().join("model-key.txt"), model::API_KEY).unwrap();
        Self { github, repo, alice, model, folder }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(super) fn edit(&self, old: &str, new: &str) {
        let text = self.read("airlock.toml");
        assert!(text.contains(old), "{text}");
        fs::write(self.path("edited"), text.replace(old, new)).unwrap();
        fs::rename(self.path("edited"), self.path("airlock.toml")).unwrap();
    }

    /// The flags that lead to the simulated GitHub.
    pub(super) fn addresses(&self) -> String {
        format!("--github-url {} --api-url {}", self.github.git_url(), self.github.api_url())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = airlock(&line.split_whitespace().collect::<Vec<_>>());
        command.current_dir(self.folder.path());
        command
    }

    pub(super) async fn airlock(&self, line: &str) -> Finished {
        Finished::of(&mut self.command(line)).await
    }

    pub(super) fn start(&self, line: &str) -> Running {
        self.start_with(line, Vec::new())
    }

    pub(super) fn start_with(&self, line: &str, variables: Vec<(String, String)>) -> Running {
        let mut command = self.command(line);
        command.envs(variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        let stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        Running { child, stdout, stderr, said: String::new() }
    }
}

/// Below the ports that Linux gives to outgoing connections.
pub(super) fn free_port() -> u16 {
    let first = 10_000 + (std::process::id() % 20_000) as u16;
    (first..32_768).find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()).unwrap()
}

/// A command that a person is watching.
pub(super) struct Running {
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    stderr: Lines<BufReader<ChildStderr>>,
    said: String,
}

impl Running {
    /// `None` once it has closed both streams.
    async fn line(&mut self) -> Option<String> {
        async fn next(lines: &mut Lines<BufReader<impl AsyncRead + Unpin>>) -> Option<String> {
            lines.next_line().await.unwrap()
        }
        let either = async {
            tokio::select! {
                Some(line) = next(&mut self.stdout) => Some(line),
                Some(line) = next(&mut self.stderr) => Some(line),
                else => None,
            }
        };
        let line = tokio::time::timeout(TIMEOUT, either).await;
        let line = line.unwrap_or_else(|_| panic!("it went silent after:\n{}", self.said))?;
        self.said += &format!("{line}\n");
        Some(line)
    }

    /// Waits for a line with `text`, and gives what follows it there.
    pub(super) async fn says(&mut self, text: &str) -> String {
        while let Some(line) = self.line().await {
            if let Some((_, rest)) = line.split_once(text) {
                return rest.trim().to_owned();
            }
        }
        panic!("it ended without saying {text:?}:\n{}", self.said);
    }

    pub(super) async fn answer(&mut self, lines: &[&str]) {
        let text = lines.join("\n") + "\n";
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// Gives all that it said.
    pub(super) async fn succeeds(mut self) -> String {
        while self.line().await.is_some() {}
        assert!(self.child.wait().await.unwrap().success(), "{}", self.said);
        self.said
    }
}
