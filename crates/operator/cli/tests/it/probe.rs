use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt as _;

use airlock_sandbox::testing;

use crate::{Ran, Workdir};

#[tokio::test]
async fn a_contained_sandbox_passes_and_its_controls_are_caught() {
    let Some(_) = testing::bubblewrap().await else { return };
    let ran = Workdir::new().run("probe sandbox --sandbox bubblewrap --control --json");
    assert_eq!(ran.status, 0, "{ran}");
    let document = ran.json();
    let count = |list: &str, key: &str, value: serde_json::Value| {
        document[list].as_array().unwrap().iter().filter(|line| line[key] == value).count()
    };
    assert_eq!(count("checks", "passed", true.into()), 12);
    assert_eq!(count("controls", "result", "caught".into()), 11);
    assert!(document["not_enforced"].to_string().contains("share the host's kernel"));
    let checks = document["checks"].to_string();
    for way in ["several processes", "shared mappings", "memfds", "files", "pipes", "TCP"] {
        assert!(checks.contains(way), "{way} in {checks}");
    }
}

#[tokio::test]
async fn a_profile_that_shows_a_credential_file_is_a_finding() {
    let Some(_) = testing::bubblewrap().await else { return };
    let dir = Workdir::new();
    let home = dir.write("home/.netrc", "").path("home");
    let config = format!("sandbox.backend = 'bubblewrap'\nprofiles.wide.read_only = [{home:?}]");
    dir.write("airlock.toml", config);
    fs::set_permissions(dir.path(""), Permissions::from_mode(0o755)).unwrap();
    let probe = |line| Ran::from(dir.command(line).env("HOME", &home).output().unwrap());

    assert_eq!(probe("probe sandbox").status, 0);
    let ran = probe("probe sandbox --profile wide");
    assert_eq!(ran.status, 1, "{ran}");
    assert!(ran.stdout.contains("FAILED  credentials") && ran.stdout.contains(".netrc"), "{ran}");
}

#[test]
fn what_cannot_be_probed_is_bad_usage() {
    for flags in ["--profile missing", "--sandbox bubblewrap --runtime runsc", "--runner --control"]
    {
        assert_eq!(Workdir::new().run(&format!("probe sandbox {flags}")).status, 2, "{flags}");
    }
}
