use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use airlock_sandbox::{Backend, BubblewrapOptions, Outcome, Sandbox, Spec, Tool, testing};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const MIB: u64 = 1024 * 1024;

pub(crate) fn spec() -> Spec {
    Spec {
        deadline: Duration::from_secs(300),
        ..Spec::new(format!("test-{}", rand::random::<u64>()))
    }
}

pub(crate) async fn old_bubblewrap() -> Option<Backend> {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    testing::bubblewrap().await?;
    if !host("unshare", &["--user", "--map-root-user", "--mount", "true"]).status.success() {
        testing::left_out("only bubblewrap itself may make user namespaces here");
        return None;
    }
    // Outside the checkout, which the sandbox's user may be unable to reach.
    let program = PROGRAM.get_or_init(|| {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/old-bwrap");
        // Written by another process: a descriptor open here could make running it fail.
        assert!(host("install", &["-m", "755", source, file.to_str().unwrap()]).status.success());
        let uid = rustix::process::geteuid().as_raw();
        let path = file.with_file_name(format!("airlock-old-bwrap-{uid}"));
        file.persist(&path).unwrap();
        path
    });
    let options = BubblewrapOptions { program: program.clone(), ..Default::default() };
    Some(Backend::bubblewrap(testing::toolbox(), options).await.unwrap())
}

/// As where there is no cgroup to be had.
pub(crate) async fn watched_bubblewrap() -> Option<Backend> {
    testing::bubblewrap().await?;
    let options = BubblewrapOptions { cgroups: false, ..Default::default() };
    Some(Backend::bubblewrap(testing::toolbox(), options).await.unwrap())
}

pub(crate) fn host(program: &str, args: &[&str]) -> std::process::Output {
    Command::new(program).args(args).output().unwrap()
}

/// A folder that any user may enter.
pub(crate) fn open_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    folder
}

pub(crate) async fn call(sandbox: &Sandbox, tool: &str, args: Value) -> Outcome {
    sandbox.tool(&Tool::parse(tool, &args).unwrap()).await.unwrap()
}

pub(crate) async fn try_shell(sandbox: &Sandbox, script: &str) -> Outcome {
    call(sandbox, "run", json!({"argv": ["sh", "-ec", script]})).await
}

/// The output of a script that must succeed.
pub(crate) async fn shell(sandbox: &Sandbox, script: &str) -> String {
    let outcome = try_shell(sandbox, script).await;
    assert!(outcome.ok, "{script}: {}", outcome.output);
    outcome.output.strip_suffix("[exit status 0]").unwrap().to_owned()
}

pub(crate) async fn python(sandbox: &Sandbox, program: &str) -> Outcome {
    call(sandbox, "run", json!({"argv": ["python3", "-c", program]})).await
}

/// The output of a script that must succeed, run on the host in a folder of the test's own.
pub(crate) fn host_shell(folder: &Path, script: &str) -> Vec<u8> {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let output = command.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait).await.expect("it never happened");
}
