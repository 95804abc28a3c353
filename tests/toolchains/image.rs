//! `airlock image build`, for a Python project that is as small as one can be.

use std::process::Command;

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_simulator::github::{Change, NewRepo};
use airlock_simulator::model::Step;
use serde_json::{Value, json};
use toml::toml;

use crate::world::{World, command};

const PYPROJECT: &str = r#"
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "hosts"
version = "1.0"
description = "Spells host names."
dependencies = ["idna"]
"#;
const MODULE: &str = "import idna\n\ndef spell(name):\n    return idna.encode(name).upper()\n";
const TEST: &str =
    "from hosts import spell\n\ndef test_it():\n    assert spell('ü') == b'xn--tda'\n";
const LOOK_AROUND: &str = "import importlib.metadata as m, shutil, sys; \
    print(sys.version_info[:2], m.version('hosts'), shutil.which('tree'))";

/// The image as JSON, if there is one, and the progress.
async fn build(world: &World, tag: &str, flags: &[&str]) -> (Option<Value>, String) {
    let mut command = command::airlock(&["image", "build", "--json", "--network", "host"]);
    command.env("AIRLOCK_CONFIG", world.stack.config_path()).args(flags);
    // Whatever this machine trusts, so that a proxy which opens TLS is no obstacle.
    command.args(["--ca-file", "/etc/ssl/certs/ca-certificates.crt"]);
    let output = command.env("AIRLOCK_PROFILES__DEFAULT__IMAGE", tag).output().await.unwrap();
    let image = || serde_json::from_slice::<Value>(&output.stdout).unwrap()["images"][0].take();
    (output.status.success().then(image), String::from_utf8_lossy(&output.stderr).into_owned())
}

async fn doctor(world: &World) -> String {
    let checks = world.airlock(&["doctor", "--json"]).await.json()["checks"].take();
    checks.as_array().unwrap().iter().find(|line| line["check"] == "image").unwrap().to_string()
}

fn commit(world: &World, path: &str, text: &str) {
    world.repo.push(&world.requester, "main", "A change", &[Change::write(path, text)]).unwrap();
}

#[tokio::test]
async fn an_image_has_the_pinned_toolchain_serves_without_broker_and_goes_stale() {
    let repo = NewRepo::new("acme", "hosts")
        .with_read_only_workflow_token()
        .file(".python-version", "3.11\n")
        .file("pyproject.toml", PYPROJECT)
        .file("src/hosts.py", MODULE)
        .file("tests/test_hosts.py", TEST);
    let mut plan = Plan::new(repo);
    plan.settings = toml! {
        sandbox = { backend = "docker", runtime = "runc", pool = 0 }
        [profiles.default]
        environment = false
        build = { packages = ["tree"] }
        verify = [{ run = ["pytest", "-q"] }]
    };
    let mut world = World::start_with(plan, []).await;
    assert!(doctor(&world).await.contains("no image that was built for it"));

    let tag = format!("airlock-test:hosts-{:x}", rand::random::<u32>());
    let (image, progress) = build(&world, &tag, &[]).await;
    let image = image.unwrap_or_else(|| panic!("{progress}"));
    assert_eq!((&image["unlocked"], &image["problems"]), (&json!(["."]), &json!([])), "{progress}");
    let digest = image["digest"].as_str().unwrap();
    world.stack.reconfigure(toml! { profiles = { default = { image = digest } } }).await.unwrap();

    let script = [
        Step::call("run", json!({"argv": ["python", "-c", LOOK_AROUND]})),
        Step::call("edit", json!({"path": "src/hosts.py", "old": ".upper()", "new": ""})),
        Step::call("finish", json!({"title": "Mend it", "summary": "A slip."})),
    ];
    world.model.script_for("mend the bug", script);
    world.alice_comments("@airlock mend the bug");
    let pull = world.pull_request().await;
    let seen = world.model.requests().pop().unwrap().results()[0].text.clone();
    assert!(seen.starts_with("(3, 11) 1.0 /usr/bin/tree"), "{seen}");
    assert!(pull.body.contains("passed") && !pull.body.contains("stale"), "{}", pull.body);
    world.run(|run| run.state == "ended").await;

    commit(&world, "README.md", "The code moves, and the dependencies do not.");
    assert!(doctor(&world).await.contains("fits the lock files"));
    let kept = build(&world, &tag, &["--if-stale"]).await.0.unwrap();
    assert_eq!((&kept["built"], &kept["digest"]), (&false.into(), &image["digest"]));

    commit(&world, "pyproject.toml", &format!("{PYPROJECT}keywords = []\n"));
    commit(&world, "web/package.json", "{}");
    assert!(doctor(&world).await.contains("version of pyproject.toml, web/package.json"));
    world.model.script_for("look around", [Step::text("A dependency is missing.")]);
    world.alice_comments("@airlock look around");
    let status = world.bot_says("A dependency is missing.").await.body;
    assert!(status.contains("built for another version of `pyproject.toml`"), "{status}");

    // A failure names its step and its cause, and moves no tag.
    let closed = toml! { broker = { hosts = ["registry.example"] } };
    world.stack.reconfigure(closed).await.unwrap();
    let clone = world.repo.path();
    let (none, why) = build(&world, &tag, &["--if-stale", "--from", clone.to_str().unwrap()]).await;
    assert!(none.is_none() && why.contains("broker.hosts") && !why.contains("is built"), "{why}");

    // The caches were made from what is now to be withheld.
    let withheld = toml! { profiles = { default = { source = { withhold = ["src"] } } } };
    world.stack.reconfigure(withheld).await.unwrap();
    assert!(doctor(&world).await.contains("withheld by now"));
    let calls = world.model.requests().len();
    world.alice_comments("@airlock look around once more");
    world.bot_says("withheld by now").await;
    assert_eq!(world.model.requests().len(), calls);

    world.stack.service(Role::SandboxRunner).stop().await;
    world.finish().await;
    let docker = |args: &[&str]| Command::new("docker").args(args).output().unwrap().stdout;
    let tagged = docker(&["image", "inspect", "--format={{.Id}}", &tag]);
    docker(&["image", "rm", "--force", digest]);
    assert_eq!(String::from_utf8_lossy(&tagged).trim(), digest);
}
