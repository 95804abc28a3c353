//! The spare sandboxes of the Docker back end.

use std::io::Write as _;
use std::process::{Command, Stdio};

use airlock_config::Role;
use toml::toml;

use crate::monitoring;
use crate::publishing::job::{Job, assert_has, finish, roomy, shell};
use crate::world::World;

fn docker(arguments: &[&str], input: &str) -> String {
    let mut docker = Command::new("docker");
    docker.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = docker.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "docker {arguments:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The container of the one spare.
async fn spare(world: &World, tag: &str) -> String {
    let found = async || {
        let is_there = monitoring::scrape(world).await.contains("sandboxes{state=\"spare\"} 1");
        let ids = docker(&["ps", "--quiet", "--filter", &format!("label=test={tag}")], "");
        (is_there && ids.lines().count() == 1).then_some(ids)
    };
    world.until("one spare, and no other sandbox", found).await
}

/// What a run finds in its sandbox, where it leaves a mark.
async fn look_around(world: &World) -> String {
    let look = "mkdir /tmp/mark && echo unused, edition $EDITION; grep hostname /proc/1/mountinfo";
    let job =
        Job::ask(world, vec![shell(look), shell("touch note"), finish("Look", "Seen.")]).await;
    job.published(world).await;
    job.observations(world).remove(0)
}

#[tokio::test]
async fn a_spare_serves_one_run_and_none_once_its_image_is_rebuilt() {
    let Some(_) = airlock_sandbox::testing::docker().await else { return };
    let tag = format!("airlock-test:pool-{:x}", rand::random::<u32>());
    let build = |edition: u8| {
        let recipe = format!("FROM airlock-sandbox:base\nLABEL test={tag}\nENV EDITION={edition}");
        docker(&["build", "--quiet", "--tag", &tag, "-"], &recipe)
    };
    let (old, image) = (build(1), tag.as_str());
    let mut world = roomy(toml! {
        sandbox = { backend = "docker", runtime = "runc", pool = 1 }
        telemetry = { listen = "127.0.0.1:0" }
        profiles = { default = { image = image } }
    })
    .await;

    for _ in 0..2 {
        let waiting = spare(&world, &tag).await;
        assert_has(&look_around(&world).await, &["unused, edition 1", &waiting]);
    }
    spare(&world, &tag).await;
    let new = build(2);
    assert_has(&look_around(&world).await, &["unused, edition 2"]);

    world.stack.service(Role::SandboxRunner).stop().await;
    world.finish().await;
    Command::new("docker").args(["image", "rm", "--force", &old, &new]).output().unwrap();
}
