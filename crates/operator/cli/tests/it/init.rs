//! Which sandbox `airlock init` chooses.

use std::fs;
use std::process::Command;

use airlock_sandbox::testing;

use crate::{Ran, Workdir};

const INIT: &str = "init --offline --bot airlock";

#[tokio::test]
async fn bubblewrap_is_chosen_only_where_it_works() {
    let Some(_) = testing::bubblewrap().await else { return };
    let chosen = |dir: &Workdir| fs::read_to_string(dir.path("airlock.toml")).unwrap();
    let dir = Workdir::new();
    assert_eq!(dir.run(INIT).status, 0);
    assert!(chosen(&dir).contains(r#"backend = "bubblewrap""#));

    // The same machine, seen from where no user namespace can be made.
    let dir = Workdir::new();
    let mut denied = Command::new("bwrap");
    denied.args(["--unshare-user", "--disable-userns", "--uid", "1000", "--dev-bind", "/", "/"]);
    denied.arg(env!("CARGO_BIN_EXE_airlock")).args(INIT.split(' ')).current_dir(dir.path(""));
    let ran = Ran::from(denied.output().unwrap());
    if ran.stderr.contains("Unknown option") {
        return testing::left_out("this bubblewrap cannot deny user namespaces");
    }
    assert!(ran.status == 0 && ran.stderr.contains("user namespaces"), "{ran}");
    assert!(chosen(&dir).contains(r#"backend = "docker""#));
}
