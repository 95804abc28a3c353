//! `airlock image build` on a real engine, for a repository with nothing to download.

use std::process::Command;

use airlock_sandbox::testing;

use crate::Workdir;

fn sh(dir: &Workdir, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir.path("")).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn each_build_keeps_a_tag_and_no_builder_sees_the_source() {
    let Some(_) = testing::docker().await else { return };
    let (dir, name) = (Workdir::new(), format!("airlock-test-{:x}", rand::random::<u64>()));
    let config = format!(
        "repos = [{{ id = 1, name = 'acme/widgets' }}]
         profiles.default = {{ image = '{name}', build = {{ from = 'airlock-sandbox:base' }} }}"
    );
    dir.write("airlock.toml", config).write("clone/plans.txt", "Not for the build cache");
    // The real command, after a note of all that a build is given.
    let docker = sh(&dir, "command -v docker");
    let spy = format!(
        "#!/bin/sh\nfor last; do :; done\n[ \"$1\" != build ] || find \"$last\" >>{}\nexec {} \"$@\"\n",
        dir.path("given").display(),
        docker.trim()
    );
    sh(dir.write("spy", spy), "install -D spy bin/docker; git init -q clone");
    sh(&dir, &format!("docker network create --internal {name}"));

    let build = || {
        let commit = "commit -q --allow-empty -m More";
        sh(&dir, &format!("cd clone; git add .; git -c user.name=A -c user.email=a@b {commit}"));
        let mut command = dir.command(&format!("image build --json --from clone --network {name}"));
        let path = format!("{}:{}", dir.path("bin").display(), std::env::var("PATH").unwrap());
        let ran = crate::Ran::from(command.env("PATH", path).output().unwrap());
        assert_eq!(ran.status, 0, "{ran}");
        ran.json()["images"][0]["digest"].as_str().unwrap().to_owned()
    };
    let (first, second) = (build(), build());
    let tags = sh(&dir, &format!("docker image inspect --format '{{{{.RepoTags}}}}' {first}"));
    sh(&dir, &format!("docker image rm --force {second} {first}; docker network rm {name}"));
    assert!(
        first != second && tags.contains(&first.replace("sha256:", "airlock-built:1-")),
        "{tags}"
    );
    let given = sh(&dir, "cat given");
    assert!(given.contains("image.json") && !given.contains("plans.txt"), "{given}");
}
