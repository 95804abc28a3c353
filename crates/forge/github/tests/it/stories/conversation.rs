use airlock_domain::{Person, UserId};
use airlock_github::{Error, MAX_BODY_CHARS, Permission, Reaction, State, Subject, TimelineKind};
use airlock_simulator::github::Role;
use chrono::{DateTime, TimeDelta};

use super::world::World;

#[tokio::test]
async fn an_issue_and_its_events_name_who_acted() {
    let world = World::new().await;
    let stranger = world.github.user("mallory");
    let thread = world.origin.open_issue(&stranger, "Typo", "");
    thread.label(&world.alice, "agent-ready");
    thread.unlabel(&world.alice, "agent-ready");
    thread.assign(&world.alice, &stranger);
    thread.close(&world.alice);

    let issue = world.repo.issue(thread.number()).await.unwrap();
    assert_eq!((issue.author.unwrap().id, issue.body.as_str()), (stranger.id, ""));
    assert_eq!((issue.state, issue.is_pull_request), (State::Closed, false));
    let events = world.repo.issue_events(issue.number).await.unwrap();
    assert!(events.iter().all(|event| event.actor.as_ref().unwrap().id == world.alice.id));
    assert_eq!(
        events.into_iter().map(|event| event.kind).collect::<Vec<_>>(),
        [
            TimelineKind::Labeled("agent-ready".into()),
            TimelineKind::Filed,
            TimelineKind::Assigned(issue.assignees[0].clone()),
            TimelineKind::Closed
        ]
    );
    assert!(matches!(world.repo.issue(99).await, Err(Error::NotFound { .. })));
}

#[tokio::test]
async fn a_comment_is_written_edited_and_deleted() {
    let world = World::new().await;
    let (repo, thread) = (&world.repo, world.origin.open_issue(&world.alice, "Typo", ""));
    let id = repo.create_comment(thread.number(), "Working").await.unwrap().id;
    repo.update_comment(id, "Done").await.unwrap();
    let comment = repo.comment(id).await.unwrap();
    assert_eq!((comment.body.as_str(), comment.thread), ("Done", thread.number()));
    for subject in [Subject::Thread(comment.thread), Subject::Comment(id), Subject::Comment(id)] {
        repo.react(subject, Reaction::ThumbsUp).await.unwrap();
    }
    assert_eq!(world.github.read(|state| state.reactions.len()), 2);
    repo.delete_comment(id).await.unwrap();
    assert!(thread.comments().is_empty());
    repo.delete_comment(id).await.unwrap();
}

#[tokio::test]
async fn a_body_over_the_limit_is_never_sent() {
    let world = World::new().await;
    world.origin.open_issue(&world.alice, "Typo", "");
    let longest = "é".repeat(MAX_BODY_CHARS);
    world.repo.create_comment(1, &longest).await.unwrap();
    assert_eq!(world.repo.create_comment(1, &(longest + "!")).await, Err(Error::BodyTooLong));
    assert_eq!(world.requests("POST", "/comments"), 1);
}

#[tokio::test]
async fn a_permission_belongs_to_an_id_and_not_to_a_login() {
    let world = World::new().await;
    let reader = world.origin.add_user("bob", Role::Read);
    let check = async |id, login: &str| {
        world.repo.permission(&Person { id, login: login.into() }).await.unwrap()
    };
    assert!(check(world.alice.id, "alice").await.can_write());
    assert_eq!(check(reader.id, "bob").await, Permission::Read);
    // He was once called alice, and gets what is his and not what is hers.
    assert_eq!(check(reader.id, "alice").await, Permission::Read);
    assert_eq!(check(UserId::github(1), "nobody").await, Permission::None);
}

#[tokio::test]
async fn an_unchanged_poll_costs_no_quota() {
    let world = World::new().await;
    let (repo, since) = (&world.repo, DateTime::UNIX_EPOCH);
    let thread = world.origin.open_issue(&world.alice, "Typo", "");
    let first = repo.issues_since(since, None).await.unwrap();
    let again = repo.issues_since(since, first.etag.as_ref()).await.unwrap();
    assert_eq!((first.items.len(), again.items.len()), (1, 0));
    assert_eq!(again.quota.unwrap().remaining, first.quota.unwrap().remaining);
    thread.close(&world.alice);
    assert_eq!(repo.issues_since(since, again.etag.as_ref()).await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn long_lists_are_read_whole_even_when_a_page_shares_one_second() {
    let world = World::new().await;
    let since: DateTime<_> = "2026-01-01T00:00:00Z".parse().unwrap();
    let thread = world.origin.open_issue(&world.alice, "Typo", "");
    for n in 0..205i64 {
        let time = since + TimeDelta::seconds((n - 120).max(0));
        thread.at(time).comment(&world.alice, &n.to_string());
    }
    assert_eq!(world.repo.comments(thread.number()).await.unwrap().len(), 205);

    let first = world.repo.comments_since(since, None).await.unwrap();
    assert_eq!((first.items.len(), first.more, &first.etag), (200, true, &None));
    let rest = world.repo.comments_since(first.items[199].updated_at, None).await.unwrap();
    assert_eq!((rest.items.len(), rest.more), (6, false));
}

#[tokio::test]
async fn a_failed_delivery_is_listed_and_sent_again() {
    let world = World::new().await;
    // The simulator's git server has no such page, so the delivery fails.
    world.github.set_webhook(&format!("{}/webhook", world.github.git_url()), "secret");
    world.origin.open_issue(&world.alice, "Typo", "");
    world.github.deliveries().await;
    let failed = world.app.deliveries(DateTime::UNIX_EPOCH).await.unwrap().remove(0);
    assert_eq!((failed.event.as_str(), failed.succeeded()), ("issues", false));

    world.app.redeliver(failed.id).await.unwrap();
    world.github.deliveries().await;
    let latest = world.app.deliveries(failed.delivered_at).await.unwrap().remove(0);
    assert!(latest.redelivery && latest.guid == failed.guid);
    let later = latest.delivered_at + TimeDelta::seconds(1);
    assert_eq!(world.app.deliveries(later).await.unwrap(), []);
}
