//! A repository that `airlock try` works on, as a new user's would be.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::command::airlock;

pub(crate) struct Sample {
    folder: TempDir,
}

/// What `airlock try --json` says.
pub(crate) struct Tried(pub(crate) Value);

/// All the tests keep their layers here, so that each toolchain is installed once.
pub(crate) fn cache() -> PathBuf {
    samples().join("cache")
}

/// This machine's proxy and certificate authorities.
pub(crate) fn download_variables() -> Vec<(String, String)> {
    let is_for_downloads = |name: &str| name.ends_with("_PROXY") || name.starts_with("SSL_CERT_");
    std::env::vars().filter(|(name, _)| is_for_downloads(&name.to_uppercase())).collect()
}

fn samples() -> PathBuf {
    std::env::var_os("AIRLOCK_SAMPLES").expect("run `make test-toolchains`").into()
}

pub(crate) fn run(argv: &[&str]) -> Value {
    json!({"tool": "run", "args": {"argv": argv}})
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"tool": "edit", "args": {"path": path, "old": old, "new": new}})
}

impl Sample {
    /// One of the projects that `scripts/toolchain-samples` has fetched.
    pub(crate) fn real(name: &str) -> Self {
        let sample = Self { folder: TempDir::new().unwrap() };
        git(sample.folder.path(), &["clone", samples().join(name).to_str().unwrap(), "repo"]);
        sample
    }

    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let sample = Self { folder: TempDir::new().unwrap() };
        git(sample.folder.path(), &["init", "--initial-branch=main", "repo"]);
        files.iter().for_each(|(path, text)| sample.commit(path, |_| (*text).to_owned()));
        sample
    }

    pub(crate) fn commit(&self, path: &str, change: impl FnOnce(String) -> String) {
        let file = self.repo().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, change(fs::read_to_string(&file).unwrap_or_default())).unwrap();
        git(&self.repo(), &["add", path]);
        git(&self.repo(), &["commit", "--message", "A change"]);
    }

    /// Plants a bug, and gives the call that mends it.
    pub(crate) fn plant(&self, path: &str, right: &str, wrong: &str) -> Value {
        self.commit(path, |text| {
            assert_eq!(text.matches(right).count(), 1);
            text.replace(right, wrong)
        });
        edit(path, wrong, right)
    }

    /// Plays the calls, and then finishes. An empty `config` means none.
    pub(crate) async fn play(&self, sandbox: &str, config: &str, calls: &[Value]) -> Tried {
        let finish = json!({"tool": "finish", "args": {"title": "Mend it", "summary": "A slip."}});
        let script = json!([calls, &[finish]].concat()).to_string();
        fs::write(self.folder.path().join("script.json"), script).unwrap();
        let mut command = airlock(&["try", "--json", "--repo", "repo", "--script", "script.json"]);
        command.args(["--ask", "Mend the bug", "--sandbox", sandbox]);
        if calls.iter().any(|call| call["tool"] == "add_dependency") {
            command.arg("--approve");
        }
        if !config.is_empty() {
            fs::write(self.folder.path().join("trial.toml"), config).unwrap();
            command.args(["--config", "trial.toml"]);
        }
        command.envs(download_variables());
        command.current_dir(self.folder.path()).env("XDG_CACHE_HOME", cache());
        let output = command.output().await.unwrap();
        let said = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{}", said.join("\n"));
        Tried(serde_json::from_str(&said[0]).unwrap())
    }

    fn repo(&self) -> PathBuf {
        self.folder.path().join("repo")
    }
}

impl Tried {
    /// What the model saw of one of its calls.
    #[track_caller]
    pub(crate) fn saw(&self, call: usize, text: &str) -> &str {
        let output = self.0["steps"][call]["output"].as_str().unwrap();
        assert!(output.contains(text), "no {text:?} in call {call} of {:#}", self.0);
        output
    }

    /// The pull request changes only these files, and `command` passed on it.
    #[track_caller]
    pub(crate) fn assert_verified(&self, command: &str, files: &[&str]) {
        let (pull, all) = (&self.0["pull_request"], format!("{:#}", self.0));
        let mut lines = pull["body"].as_str().unwrap().lines();
        assert!(lines.any(|line| line.contains(command) && line.contains("passed")), "{all}");
        let diff = pull["diff"].as_str().unwrap();
        let changed: Vec<_> = diff.lines().filter_map(|it| it.strip_prefix("+++ b/")).collect();
        assert_eq!(changed, files, "{all}");
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        serde_json::from_value(self.0["environment"]["problems"].clone()).unwrap()
    }
}

fn git(folder: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Sample", "-c", "user.email=sample@localhost"]);
    let output = git.args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
