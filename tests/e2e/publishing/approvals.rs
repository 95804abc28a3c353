//! Who can approve the bot's work.

use airlock_simulator::github::{Role, Verdict};
use toml::toml;

use super::job::{Job, a_note, propose, roomy};

#[tokio::test]
async fn the_second_person_status_waits_for_someone_who_did_not_ask() {
    let world = roomy(toml! { policy = { pull_request = { second_person_status = true } } }).await;
    let bob = world.repo.add_user("bob", Role::Write);
    let status_of_head = async |branch: &str, wanted: &str| {
        let head = world.repo.branch(branch).unwrap();
        let shown = world.on_github("the status", |state| {
            let last = state.statuses.iter().rfind(|status| status.commit == head)?;
            (last.state == wanted).then(|| last.context.clone())
        });
        assert_eq!(shown.await, "airlock/second-person");
    };
    let pull = Job::ask(&world, a_note()).await.published(&world).await;
    let thread = world.repo.thread(pull.number).unwrap();
    status_of_head(&pull.head, "pending").await;
    for reviewer in [&world.requester, &world.github.user("mallory")] {
        thread.review(reviewer, Verdict::Approved, "", &[]).unwrap();
    }
    world.quiet().await;
    assert!(world.github.read(|state| state.statuses.iter().all(|it| it.state == "pending")));
    thread.review(&bob, Verdict::Approved, "", &[]).unwrap();
    status_of_head(&pull.head, "success").await;

    Job::ask_on(&world, &thread, propose("more.txt", "more")).await.published(&world).await;
    status_of_head(&pull.head, "pending").await;
    world.finish().await;
}
