//! Calls that come before GitHub can see a new token, push or pull request.

use airlock_forge::{Error, NewPull, Pull};
use airlock_forge_conformance::{branch, task};
use airlock_simulator::github::{Access, Fault, Lag, Role};

use super::world::World;

async fn publish(world: &World) -> Pull {
    world.push(&world.commit(&world.head(), "echo Hello >README.md").await, None).await.unwrap();
    let (task, base) = (&task(), &branch("main"));
    let pull = NewPull { task, base, title: "Fix", body: "Why", draft: true };
    world.repo.create_pull(pull).await.unwrap()
}

#[tokio::test]
async fn nothing_is_lost_or_misread_while_github_catches_up() {
    let world = World::new().await;
    world.github.set_lag(Lag { token: 4, push: 3, pull_request: 2 });
    assert_eq!(world.repo.branch_head(&branch("main")).await, Ok(Some(world.head())));
    world.origin.add_check("main", "netlify", "Preview", "success").unwrap();
    assert!(world.repo.check_apps(&world.head()).await.unwrap().unwrap().contains("netlify"));

    let number = publish(&world).await.number;
    world.repo.add_labels(number, &["bot".into()]).await.unwrap();
    world.repo.request_reviewers(number, &["alice".into()], &[]).await.unwrap();
    let pull = world.origin.pull_requests().remove(0);
    assert_eq!([pull.labels, pull.reviewers], [["bot"], ["alice"]]);
    assert_eq!(world.github.read(|state| state.too_early.len()), 4 * 4 + 3 + 2 * 2);
}

#[tokio::test]
async fn what_is_really_missing_is_believed_at_once() {
    let world = World::new().await;
    world.github.set_lag(Lag::NONE);
    for asked in [2, 3] {
        assert_eq!(world.repo.branch_head(&branch("none")).await, Ok(None));
        assert_eq!(world.requests("GET", "/heads/none"), asked);
    }
}

#[tokio::test]
async fn git_is_tried_again_with_a_new_token_that_the_api_already_knows() {
    let world = World::new().await;
    for status in [404, 403] {
        world.github.inject("GET", "*/info/refs", 2, Fault::Status(status));
    }
    world.mirror.ensure(&world.repo, &world.head()).await.unwrap();
}

#[tokio::test]
async fn one_reviewer_who_cannot_be_asked_does_not_cost_the_others() {
    let world = World::new().await;
    world.origin.add_user("bob", Role::Write);
    let number = publish(&world).await.number;
    let teams = ["docs".to_owned()];
    let users = ["alice", "nobody", "bob"].map(String::from);
    let outcome = world.repo.request_reviewers(number, &users, &teams).await;
    assert!(matches!(outcome, Err(Error::Refused { .. })), "{outcome:?}");
    assert_eq!(world.origin.pull_requests()[0].reviewers, ["alice", "bob"]);

    let needed = "members=read".to_owned();
    let outcome = world.repo.request_reviewers(number, &[], &teams).await;
    assert_eq!(outcome, Err(Error::MissingPermission { needed }));
    world.grant(&[("members", Access::Read)]);
    world.repo.request_reviewers(number, &[], &teams).await.unwrap();
    assert_eq!(world.origin.pull_requests()[0].team_reviewers, teams);
}
