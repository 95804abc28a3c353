//! What people can see of a run while it works, and afterwards.

use airlock_simulator::github::State;
use toml::Table;

use super::{Hang, Job, assert_has, mend, run, world_with};
use crate::world::widgets;

#[tokio::test]
async fn a_long_run_shows_its_steps_as_plain_names_and_is_not_edited_for_each() {
    let world = world_with(widgets(), Table::new()).await;
    let hang = Hang::new();
    let hostile = run(&["echo", "-n", "```\n</details> @alice https://evil.example"]);
    let job = Job::start(&world, [mend(), hostile, run(&["ls", "absent"]), hang.step()]);
    let task = job.task(&world).await;

    let status = job.says(&world, "run sleep 86400").await;
    assert_has(&status, "<details><summary>Now running a tool call, after 3 steps</summary>");
    let line =
        |number: &str| status.lines().find(|it| it.trim_start().starts_with(number)).unwrap();
    assert!(line("1 ").contains(" ok ") && line("1 ").ends_with("write greeting.txt"), "{status}");
    assert!(line("2 ").ends_with("run echo -n …") && line("3 ").contains("failed"), "{status}");
    assert!(!status.contains("evil") && !status.contains("Hello"), "{status}");

    assert_has(
        &world.airlock(&["tasks", "show", &task]).await.expect(0).stdout,
        "running a tool call, for",
    );
    let now = async || {
        world.airlock(&["tasks", "show", &task, "--json"]).await.json()["runs"][0]["now"].take()
    };
    assert_eq!(now().await["tool"], "run");

    job.order(&world, "stop");
    let status = job.says(&world, "I was told to stop.").await;
    assert_has(&status, "<details><summary>What I did: 3 steps</summary>");
    assert!(now().await.is_null());
    let with_steps = |state: &State| {
        let versions = state.bot_comments().into_iter().flat_map(|it| it.earlier_bodies);
        versions.filter(|body| body.contains("<summary>Now")).count()
    };
    // Only on a very slow machine is there time for a second edit.
    assert!((1..=2).contains(&world.github.read(with_steps)));
    world.finish().await;
}
