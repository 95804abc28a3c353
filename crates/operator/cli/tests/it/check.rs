use std::process::Command;

use insta::assert_snapshot;

use crate::Workdir;

const CHECK: &str = "check --repo repo --base main --bundle change.bundle";

/// A repository, and the bundle of one commit on top of its `main`.
fn proposing(files: &[(&str, &str)]) -> Workdir {
    let dir = Workdir::new();
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.current_dir(dir.path("repo")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.org"]);
        assert!(git.args(line.split(' ')).output().unwrap().status.success(), "git {line}");
    };
    dir.write("repo/README.md", "teh\n");
    ["init -b main", "add .", "commit -m base", "switch -c change"].into_iter().for_each(git);
    for (path, content) in files {
        dir.write(&format!("repo/{path}"), content);
    }
    ["add .", "commit -m fix", "bundle create ../change.bundle main..change"]
        .into_iter()
        .for_each(git);
    dir
}

#[test]
fn a_harmless_change_passes_from_any_revision() {
    let dir = proposing(&[("README.md", "the\n")]);
    assert_snapshot!(dir.run(CHECK), @r"
    pass - the diff rules let this change through
    1 file, +1 -1; 25 rules passed
    [exit 0]
    ");
    for revision in ["HEAD~1", ":/base"] {
        assert_eq!(dir.run(&CHECK.replace("main", revision)).status, 0, "{revision}");
    }
}

#[test]
fn a_hold_and_a_refusal_are_findings() {
    let held = proposing(&[("requirements.txt", "idna==3.7\n")]);
    assert_snapshot!(held.run(CHECK), @r"
    hold held-path requirements.txt
      A change to a manifest needs a person's approval.

    Dependencies
      idna  added at ==3.7  requirements.txt

    hold - this change would wait for a person's approval
    1 file, +1 -0; 24 rules passed
    [exit 1]
    ");
    let refused = proposing(&[(".github/workflows/ci.yml", "on: push\n")]);
    let ran = refused.run(&format!("{CHECK} --json"));
    assert_eq!((ran.status, ran.json()["verdict"].as_str()), (1, Some("refuse")));
    assert_eq!(ran.json()["findings"][0]["path"], ".github/workflows/ci.yml");
}

#[test]
fn a_broken_bundle_is_refused_and_missing_input_is_bad_usage() {
    let dir = proposing(&[("README.md", "the\n")]);
    dir.write("change.bundle", "not a bundle");
    assert_snapshot!(dir.run(CHECK), @r"
    refuse malformed-bundle
      This is not a whole, unfiltered git bundle with SHA-1 ids. Make it with `git bundle create FILE BASE..BRANCH`.

    refuse - this change would not be published
    [exit 1]
    ");
    for present in ["change.bundle", "main", "repo"] {
        let ran = dir.run(&CHECK.replace(&format!(" {present}"), " absent"));
        assert!(ran.status == 2 && ran.stderr.contains("absent"), "{ran}");
    }
}
