use airlock_domain::{Person, UserId};
use airlock_forge::{DeliveryLog as _, MAX_BODY_CHARS, Permission, ReactionTarget};
use airlock_simulator::github::Role;
use chrono::{DateTime, TimeDelta};

use super::world::World;

#[tokio::test]
async fn a_repeated_acknowledgement_is_one_reaction() {
    let world = World::new().await;
    let thread = world.origin.open_issue(&world.alice, "Typo", "");
    let comment = ReactionTarget::Comment(thread.comment(&world.alice, "Here").id.cast_unsigned());
    for target in [ReactionTarget::Thread(thread.number()), comment, comment] {
        world.repo.acknowledge(target).await.unwrap();
    }
    assert_eq!(world.github.read(|state| state.reactions.len()), 2);
}

#[tokio::test]
async fn each_role_is_a_permission() {
    let world = World::new().await;
    let check = async |id, login: &str| {
        world.repo.permission(&Person { id, login: login.into() }).await.unwrap()
    };
    for (role, expected) in [
        (Role::Admin, Permission::Write),
        (Role::Maintain, Permission::Write),
        (Role::Triage, Permission::Read),
    ] {
        assert_eq!(check(world.origin.add_user("bob", role).id, "bob").await, expected);
    }
    assert_eq!(check(UserId::github(1), "nobody").await, Permission::None);
}

#[tokio::test]
async fn a_body_over_the_limit_is_never_sent() {
    let world = World::new().await;
    world.origin.open_issue(&world.alice, "Typo", "");
    let longest = "é".repeat(MAX_BODY_CHARS);
    world.repo.create_comment(1, &longest).await.unwrap();
    world.repo.create_comment(1, &(longest + "!")).await.unwrap_err();
    assert_eq!(world.requests("POST", "/comments"), 1);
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
    for n in 0..205i64 {
        let time = since + TimeDelta::seconds((n - 120).max(0));
        world.origin.at(time).open_issue(&world.alice, &n.to_string(), "");
    }

    let first = world.repo.issues_since(since, None).await.unwrap();
    assert_eq!((first.items.len(), first.more, &first.etag), (200, true, &None));
    let rest = world.repo.issues_since(first.items[199].updated_at, None).await.unwrap();
    assert_eq!((rest.items.len(), rest.more), (6, false));

    let thread = world.origin.thread(1).unwrap();
    (0..205).for_each(|n| _ = thread.comment(&world.alice, &n.to_string()));
    assert_eq!(world.repo.comments(thread.number()).await.unwrap().len(), 205);
}

#[tokio::test]
async fn a_failed_delivery_is_listed_and_sent_again() {
    let world = World::new().await;
    // The simulator's git server has no such page, so the delivery fails.
    world.github.set_webhook(&format!("{}/webhook", world.github.git_url()), "secret");
    world.origin.open_issue(&world.alice, "Typo", "");
    world.github.deliveries().await;
    let failed = world.app.deliveries(DateTime::UNIX_EPOCH).await.unwrap().remove(0);
    assert!(failed.is_handled && !failed.succeeded());

    world.app.redeliver(failed.id).await.unwrap();
    world.github.deliveries().await;
    let latest = world.app.deliveries(failed.delivered_at).await.unwrap().remove(0);
    assert!(latest.id != failed.id && latest.guid == failed.guid);
    let later = latest.delivered_at + TimeDelta::seconds(1);
    assert_eq!(world.app.deliveries(later).await.unwrap(), []);
}
