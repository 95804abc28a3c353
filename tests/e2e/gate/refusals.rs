//! What must lead to no push, and to no token that could make one.

use airlock_e2e::records;
use airlock_simulator::github::{Change, Ruleset, State, Subject};
use airlock_simulator::model::Step;
use serde_json::json;

use super::{
    connect_webhook, new_issue, reacted_to, runs, said_on, start, verdict, writing_tokens,
};
use crate::world::{World, fix_the_typo};

/// How many pushes and how many tokens that can write contents there have been, once all is quiet.
async fn writes(world: &World) -> (usize, usize) {
    world.quiet().await;
    (world.github.read(State::bot_ref_updates).len(), writing_tokens(world))
}

#[tokio::test]
async fn only_a_sound_request_is_pushed_and_only_once() {
    let world = start("").await;
    let (alice, mallory) = (&world.requester, &world.github.user("mallory"));
    world.model.script(fix_the_typo());

    let strangers = world.issue.comment(mallory, "@airlock fix the typo");
    assert_eq!(verdict(&world, &strangers).await, "ignored mention-from-stranger");
    assert_eq!(writes(&world).await, (0, 0));
    assert!(!reacted_to(&world, Subject::Comment(strangers.id)));
    assert_eq!(said_on(&world, &world.issue), "");

    let url = world.stack.webhook_url().unwrap();
    world.github.set_webhook(&url, "not the secret");
    let unsigned = world.issue.silently().comment(alice, "@airlock fix the typo");
    let mut payload = world.delivery_of(&strangers).unwrap().payload();
    payload["comment"]["id"] = unsigned.id.into();
    payload["sender"] = payload["issue"]["user"].clone();
    let refused = world.github.deliver("issue_comment", payload.to_string()).await.unwrap();
    assert_eq!(refused.status, Some(401));
    assert_eq!(records::deliveries(world.stack.pool()).await.unwrap().len(), 1);
    assert_eq!(writes(&world).await, (0, 0));
    assert!(world.model.requests().is_empty());
    // Recovery will ask for the failed delivery again, and by then the secret is right.
    world.issue.silently().delete_comment(alice, &unsigned).unwrap();
    connect_webhook(&world);

    world.repo.set_rulesets([]);
    let unprotected = new_issue(&world);
    unprotected.comment(alice, "@airlock fix the typo");
    assert_eq!(writes(&world).await, (0, 0));
    assert!(said_on(&world, &unprotected).contains("I didn't start"));
    assert!(world.model.requests().is_empty());
    world.repo.set_rulesets([Ruleset::strict()]);

    let [_, finish] = fix_the_typo();
    let workflow = json!({"path": ".github/workflows/ci.yml", "content": "on: push\n"});
    let script = [Step::call("write", workflow), finish];
    world.model.script_for("add a workflow", script);
    new_issue(&world).comment(alice, "@airlock add a workflow");
    assert_eq!(writes(&world).await, (0, 0));
    let refusal = runs(&world).await.pop().unwrap();
    assert_eq!(refusal.stop_reason.as_deref(), Some("refused"));
    assert!(refusal.detail.contains(".github/workflows/ci.yml"), "{refusal:?}");

    let fork = world.repo.fork(mallory).unwrap();
    fork.push(mallory, "topic", "Add a file", &[Change::write("theirs.txt", "x\n")]).unwrap();
    let theirs = world.repo.open_pull_request_from(mallory, &fork, "topic", "A file", "").unwrap();
    theirs.comment(alice, "@airlock fix the typo here");
    assert_eq!(writes(&world).await, (0, 0));
    assert!(said_on(&world, &theirs).contains("**Answered"), "{}", said_on(&world, &theirs));

    let sound = world.alice_comments("@airlock fix the typo");
    assert_eq!(writes(&world).await, (1, 1));
    let again = world.github.redeliver(&world.delivery_of(&sound).unwrap()).await.unwrap();
    assert!(again.succeeded());
    assert_eq!(writes(&world).await, (1, 1));
    assert_eq!(runs(&world).await.len(), 4);
    world.finish().await;
}
