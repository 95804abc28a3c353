//! From a mention to a pull request.

use airlock_config::Role;
use airlock_simulator::github;
use toml::toml;

use crate::world::{World, fix_the_typo};

#[tokio::test]
async fn a_mention_becomes_a_draft_pull_request() {
    let world = World::start(fix_the_typo()).await;
    world.alice_comments("@airlock please fix the typo");

    let pull = world.pull_request().await;
    let run = world.run(|run| run.proposal.as_deref() == Some("published")).await;
    assert_eq!((pull.title.as_str(), pull.draft), ("Fix the greeting", true));
    assert_eq!(pull.head, format!("agent/{}", run.task_id));
    assert_eq!(world.repo.file(&pull.head, "greeting.txt").unwrap(), "Hello, world\n");

    world.bot_says(&format!("#{}", pull.number)).await;
    world.quiet().await;
    assert_eq!(world.github.read(github::State::bot_comments).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_stranger_is_heard_once_the_operator_allows_them() {
    let mut world = World::start(fix_the_typo()).await;
    let bob = world.repo.add_user("bob", github::Role::Write);
    let unheard = world.issue.comment(&bob, "@airlock fix the typo");
    assert_ne!(world.verdict_on(&unheard).await.verdict.as_deref(), Some("accepted"));
    world.quiet().await;
    assert!(world.model.requests().is_empty());
    assert!(world.github.read(|state| !state.tokens.iter().any(github::Token::can_write_contents)));

    let id = bob.id.number();
    world.stack.reconfigure(toml! { policy = { allowed = [{ id = id }] } }).await.unwrap();
    world.issue.comment(&bob, "@airlock please fix the typo");
    world.pull_request().await;
    world.finish().await;
}

#[tokio::test]
async fn a_request_waits_out_an_upgrade_of_gate() {
    let mut world = World::start(fix_the_typo()).await;
    world.stack.service(Role::Gate).kill().await;
    world.alice_comments("@airlock please fix the typo");
    assert!(world.github.deliveries().await.iter().all(github::Delivery::succeeded));

    world.airlock(&["migrate"]).await.expect(0);
    world.stack.start(&[Role::Gate, Role::Gate]).await.unwrap();
    world.pull_request().await;
    world.finish().await;
}
