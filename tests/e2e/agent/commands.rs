//! Command rules, and approvals of single commands.

use airlock_simulator::github;
use airlock_simulator::model::Step;
use serde_json::json;
use toml::toml;

use super::{Job, assert_has, echo, reply, run, world_with};
use crate::world::{World, widgets};

#[tokio::test]
async fn denials_add_up_to_a_stop() {
    let settings = toml! { profiles = { default = { commands = { deny = ["rm -r"], ask = ["rm"], allow = ["rm"] } } } };
    let world = world_with(widgets(), settings).await;
    let [tool, git, shell, wrapped] = [
        run(&["curl", "--version"]),
        run(&["git", "-C", ".", "config", "--list"]),
        run(&["sh", "-c", "eval true"]),
        run(&["env", "A=1", "rm", "-fr", "greeting.txt"]),
    ];
    let in_a_row = Job::start(&world, [tool.clone(), git.clone(), shell.clone(), reply()]);
    let in_pairs = Job::start(&world, [tool, git, echo(1), shell, wrapped, reply()]);
    let alternating = |denials| {
        let turn = |number| echo(number).and_call("run", json!({"argv": ["git", "remote"]}));
        (0..denials).map(turn).chain([reply()])
    };
    let (twenty, nineteen) =
        (Job::start(&world, alternating(20)), Job::start(&world, alternating(19)));

    in_a_row.ends(&world, "denials").await;
    assert_eq!(in_a_row.requests(&world).len(), 3);
    let named = "`curl --version`, `git -C . config --list`, `sh -c eval true`";
    assert_has(&in_a_row.says(&world, "were denied").await, named);
    in_pairs.ends(&world, "answered").await;
    assert_eq!(in_pairs.outcomes(&world).await, ["denied", "denied", "ok", "denied", "denied"]);
    twenty.ends(&world, "denials").await;
    assert_eq!(twenty.requests(&world).len(), 20);
    nineteen.ends(&world, "answered").await;
    world.finish().await;
}

/// The code of the command that the run is parked on after this many steps.
async fn parked_after(world: &World, job: &Job, steps: usize) -> String {
    let enough = async || (job.steps(world).await.len() >= steps).then_some(());
    world.until("the steps", enough).await;
    let run = job.run(world, 0, |run| run.state == "parked").await;
    assert_eq!(job.steps(world).await.len(), steps);
    run.approval_code.unwrap()
}

#[tokio::test]
async fn a_person_decides_on_each_command_that_asks() {
    let settings = toml! { profiles = { default = { commands = { ask = ["touch"] } } } };
    let mut world = world_with(widgets(), settings).await;
    let touch = |path: &str| run(&["touch", path]);
    let twice = touch("yes").and_call("run", json!({"argv": ["touch", "yes"]}));
    let long = touch(&"x".repeat(20_000));
    let list = Step::call("list", json!({"path": "."}));
    let job =
        Job::start(&world, [twice, touch("no"), touch("never"), list, long, reply(), reply()]);

    let code = parked_after(&world, &job, 0).await;
    job.says(&world, "**Waiting for `alice`**").await;
    job.says(&world, "May I run a command?").await;
    assert_has(&job.says(&world, &format!("approve {code}")).await, "touch yes");
    let bob = world.repo.add_user("bob", github::Role::Write);
    world.verdict_on(&job.issue.comment(&bob, &format!("@airlock approve {code}"))).await;
    assert_eq!(parked_after(&world, &job, 0).await, code);
    job.order(&world, &format!("approve {code}"));

    // The very same command has to ask again.
    world.airlock(&["approve", &parked_after(&world, &job, 1).await]).await.expect(0);
    job.order(&world, &format!("reject {} not that one", parked_after(&world, &job, 2).await));
    world.airlock(&["reject", &parked_after(&world, &job, 3).await, "nor this"]).await.expect(0);
    job.ends(&world, "answered").await;
    assert_eq!(job.outcomes(&world).await, ["ok", "ok", "denied", "denied", "ok", "failed"]);
    let results = job.results(&world);
    assert_has(&results[2], "not that one");
    assert_has(&results[3], "nor this");
    assert!(results[4].contains("yes") && !results[4].contains("never"), "{}", results[4]);
    assert_has(&results[5], "too long to show");

    world.stack.reconfigure(toml! { policy = { approval_expiry = "1s" } }).await.unwrap();
    let forgotten = Job::start(&world, [touch("late")]);
    forgotten.ends(&world, "approval-expired").await;
    forgotten.says(&world, "Nobody decided in time").await;
    let card = forgotten.says(&world, "May I run a command?").await;
    let code = &card.split_once("@airlock approve ").unwrap().1[..code.len()];
    world.airlock(&["approve", code]).await.expect(1);
    assert!(forgotten.steps(&world).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn an_approval_shows_and_covers_a_whole_script() {
    let settings = toml! { profiles = { default = { commands = { ask = ["touch"] } } } };
    let world = world_with(widgets(), settings).await;
    let script = |stdin: &str| Step::call("run", json!({"argv": ["sh"], "stdin": stdin}));
    let job =
        Job::start(&world, [script("touch /tmp/a; echo one"), script("touch /tmp/b"), reply()]);

    let code = parked_after(&world, &job, 0).await;
    let card = job.says(&world, &format!("approve {code}")).await;
    assert_has(&card, "printf %s 'touch /tmp/a; echo one' |\nsh\n");
    job.order(&world, &format!("approve {code}"));
    let other = parked_after(&world, &job, 1).await;
    assert_ne!(other, code);
    job.says(&world, &format!("approve {other}")).await;
    job.order(&world, &format!("reject {other} no"));
    job.ends(&world, "answered").await;
    assert_eq!(job.results(&world)[0], "one\n[exit status 0]");
    world.finish().await;
}
