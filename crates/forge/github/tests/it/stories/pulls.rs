use airlock_github::{Error, NewPull, Pull, Reaction, Result, ReviewState, State, Subject};
use airlock_simulator::github::{Change, InlineComment};
use chrono::DateTime;

use super::world::{BRANCH, World, branch, task};

async fn open(world: &World, draft: bool) -> Result<Pull> {
    let (task, base) = (&task(), &branch("main"));
    world.repo.create_pull(NewPull { task, base, title: "Fix", body: "Why", draft }).await
}

#[tokio::test]
async fn each_refusal_of_a_pull_request_is_told_apart() {
    let world = World::new().await;
    assert_eq!(open(&world, true).await, Err(Error::InvalidBranch { field: "head".into() }));
    world.origin.set_branch(&world.alice, BRANCH, "main").unwrap();
    assert_eq!(open(&world, true).await, Err(Error::NothingToMerge));
    world.alice_writes(BRANCH, "README.md", "Hello\n");
    world.origin.set_drafts_supported(false);
    assert_eq!(open(&world, true).await, Err(Error::DraftsUnsupported));
    assert!(!open(&world, false).await.unwrap().draft);
    assert_eq!(open(&world, false).await, Err(Error::PullRequestExists));
}

#[tokio::test]
async fn a_pull_request_is_opened_edited_closed_and_found_again() {
    let world = World::new().await;
    let (repo, head) = (&world.repo, world.alice_writes(BRANCH, "README.md", "Hello\n"));
    let number = open(&world, true).await.unwrap().number;
    repo.update_pull(number, "Better", "Because").await.unwrap();
    repo.add_labels(number, &["bot".into()]).await.unwrap();
    repo.request_reviewers(number, &["alice".into()], &[]).await.unwrap();
    repo.create_comment(number, "Ready").await.unwrap();

    let pull = repo.pull(number).await.unwrap();
    assert_eq!((pull.task(), &pull.head.commit, pull.draft), (Some(task()), &head, true));
    assert_eq!((pull.title.as_str(), pull.labels[0].name.as_str()), ("Better", "bot"));
    assert_eq!(world.origin.pull_requests()[0].reviewers, ["alice"]);
    assert!(repo.issue(number).await.unwrap().is_pull_request);
    assert_eq!(repo.open_pulls().await.unwrap(), [pull]);

    let closed = repo.close_pull(number).await.unwrap();
    assert_eq!(closed.state, State::Closed);
    assert_eq!(repo.open_pulls().await.unwrap(), []);
    assert_eq!(repo.recent_pulls(5).await.unwrap().len(), 1);
    assert_eq!(repo.find_pull(&task()).await.unwrap(), Some(closed));
}

#[tokio::test]
async fn a_forks_branch_of_the_same_name_is_not_the_tasks() {
    let world = World::new().await;
    let stranger = world.github.user("mallory");
    let fork = world.origin.fork(&stranger).unwrap();
    fork.push(&stranger, BRANCH, "Edit", &[Change::write("x", "x")]).unwrap();
    let thread = world.origin.open_pull_request_from(&stranger, &fork, BRANCH, "Hi", "").unwrap();
    assert_eq!(world.repo.pull(thread.number()).await.unwrap().task(), None);
    assert_eq!(world.repo.find_pull(&task()).await.unwrap(), None);
}

#[tokio::test]
async fn reviews_and_their_comments_are_read() {
    let world = World::new().await;
    let (repo, head) = (&world.repo, world.alice_writes(BRANCH, "README.md", "Hello\n"));
    let number = open(&world, false).await.unwrap().number;
    let inline = [InlineComment::new("README.md", 1, "Capitals")];
    let thread = world.origin.thread(number).unwrap();
    thread
        .review(
            &world.alice,
            airlock_simulator::github::ReviewState::ChangesRequested,
            "Nearly",
            &inline,
        )
        .unwrap();

    let review = repo.reviews(number).await.unwrap().remove(0);
    assert_eq!((review.state, &review.commit), (ReviewState::ChangesRequested, &Some(head)));
    assert_eq!(repo.review(number, review.id).await.unwrap(), review);
    let comment = repo.review_comments(number).await.unwrap().remove(0);
    assert_eq!((comment.thread, comment.review, comment.line), (number, Some(review.id), Some(1)));
    assert_eq!(repo.review_comment(comment.id).await.unwrap(), comment);
    repo.react(Subject::ReviewComment(comment.id), Reaction::Eyes).await.unwrap();
    let polled = repo.review_comments_since(DateTime::UNIX_EPOCH, None).await.unwrap();
    assert_eq!(polled.items, [comment]);
}
