//! The runner's start, as a real process. Its sessions need gate and publisher, and are tested
//! from end to end.
#![allow(clippy::unwrap_used)]

mod fidelity;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;
use std::process::Command;

use airlock_sandbox::testing;

/// With no secrets, a runner that passes its probe gets as far as joining the bus.
fn exit_message(folder: &Path, settings: &str) -> String {
    let config = folder.join("airlock.toml");
    fs::write(&config, format!("sandbox.backend = 'bubblewrap'\n{settings}")).unwrap();
    let mut runner = Command::new(env!("CARGO_BIN_EXE_airlock-sandbox-runner"));
    runner.env_clear().env("HOME", folder.join("home")).arg("--config").arg(config);
    let output = runner.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap().lines().last().unwrap().to_owned()
}

#[tokio::test]
async fn a_runner_that_leaks_takes_no_work_and_says_why() {
    let Some(_) = testing::bubblewrap().await else { return };
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("home");
    fs::create_dir_all(home.join("toolchain")).unwrap();
    fs::write(home.join(".netrc"), "").unwrap();
    for open in [folder.path(), &home] {
        fs::set_permissions(open, Permissions::from_mode(0o755)).unwrap();
    }
    let showing = |name: &str| {
        let repos = "[[repos]]\nid = 1\n[[repos]]\nid = 2\nprofile = 'other'";
        let shown = home.join(name);
        exit_message(folder.path(), &format!("profiles.other.read_only = [{shown:?}]\n{repos}"))
    };

    let refusal = showing("");
    assert!(refusal.contains("taking no work, because profile other"), "{refusal}");
    assert!(refusal.contains(".netrc is visible"), "{refusal}");
    for harmless in ["toolchain", "missing"] {
        let words = showing(harmless);
        assert!(words.contains("secrets/sandbox-runner"), "{words}");
    }
}
