//! What `airlock report` makes of a pull request's life.

use airlock_simulator::github::{Change, ReviewState, Role};

use crate::world::{World, fix_the_typo};

#[tokio::test]
async fn a_persons_commit_on_a_merged_pull_request_counts_as_an_edit() {
    let world = World::start(fix_the_typo()).await;
    world.alice_comments("@airlock please fix the typo");
    let pull = world.pull_request().await;
    world.run(|run| run.proposal.as_deref() == Some("published")).await;
    let report = async || world.airlock(&["report", "--json"]).await.expect(0).json();

    let (bob, thread) =
        (world.repo.add_user("bob", Role::Write), world.repo.thread(pull.number).unwrap());
    thread.review(&bob, ReviewState::Approved, "Good.", &[]).unwrap();
    let reviewed =
        async || Some(report().await).filter(|it| it["first_review"]["within_an_hour"] == 1);
    let figures = world.until("the review to count", reviewed).await;
    assert_eq!(figures["latest_pull_requests"][0]["edited_by_people"], false);

    let edit = [Change::write("greeting.txt", "Hello, world!\n")];
    world.repo.push(&bob, &pull.head, "Exclaim", &edit).unwrap();
    thread.merge(&bob).unwrap();
    let merged = async || Some(report().await).filter(|it| it["funnel"]["merged"] == 1);
    let figures = world.until("the merge to count", merged).await;
    assert_eq!(figures["pull_requests"]["merged_after_edits"], 1);
    assert_eq!(figures["stop_reasons"][0]["name"], "submitted");
    world.finish().await;
}
