//! A request that names its base branch.

use airlock_simulator::github::{Branches, Change, Ruleset};
use airlock_simulator::model::Step;
use toml::toml;

use crate::publishing::job::{Job, a_note, git, new_cue, new_issue, propose, roomy};
use crate::world::{APPROVED, World};

async fn ask_for(world: &World, base: &str, script: Vec<Step>) -> Job {
    let (cue, issue) = (new_cue(), new_issue(world));
    world.model.script_for(&cue, script);
    let words = format!("@airlock base: {base} {cue}");
    Job::started_by(world, &issue, &cue, async { _ = issue.comment(&world.requester, &words) })
        .await
}

#[tokio::test]
async fn a_request_may_name_a_base_that_is_allowed_and_protected() {
    let mut world = roomy(toml! { policy = { base_branches = ["release/*"] } }).await;
    let (alice, repo) = (&world.requester.clone(), &world.repo.clone());
    let ask = async |base: &str| ask_for(&world, base, a_note()).await;
    let release = repo.push(alice, "release/1", "Old", &[Change::write("old.txt", "")]).unwrap();
    repo.push(alice, "released", "Other", &[Change::write("other.txt", "")]).unwrap();

    ask("released").await.cannot_publish(&world, "`release/*`").await;
    ask("release/2").await.cannot_publish(&world, "does not exist").await;
    ask("release/1").await.cannot_publish(&world, "The base branch is not protected").await;

    repo.set_rulesets([
        Ruleset::strict(),
        Ruleset { id: 2, branches: Branches::StartingWith("release/".into()), ..Ruleset::strict() },
    ]);
    let pull = ask("`release/1`").await.published(&world).await;
    assert_eq!(pull.base, "release/1");
    assert_eq!(git(&world, &["rev-parse", &format!("{}^", pull.head)]), release.as_str());
    assert_eq!(ask("main").await.published(&world).await.base, "main");

    // The list is read again before the push. While it is empty, `base:` is a word like any other.
    let job = ask_for(&world, "release/1", propose("Makefile", "all")).await;
    let (_, code) = job.held(&world).await;
    world.stack.reconfigure(toml! { policy = { base_branches = [] } }).await.unwrap();
    job.thread.comment(alice, &format!("@airlock approve {code}"));
    job.reaches(&world, "dropped").await;
    job.dropped(&world, "base-not-allowed").await;
    assert_eq!(ask_for(&world, "16", a_note()).await.published(&world).await.base, "main");
    world.bot_says(APPROVED).await;
    world.finish().await;
}
