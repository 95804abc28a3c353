//! More work on a pull request, beside the people who push to it.

use airlock_simulator::github::{Change, ReviewState};
use toml::Table;

use super::job::{Job, a_note, assert_has, git, new_cue, propose, roomy};

#[tokio::test]
async fn a_follow_up_builds_on_a_person_s_commits_and_never_undoes_what_they_did() {
    let world = roomy(Table::new()).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let pull = Job::ask(&world, a_note()).await.published(&world).await;
    let (thread, branch) = (repo.thread(pull.number).unwrap(), pull.head.as_str());
    let parent = || git(&world, &["rev-parse", &format!("{branch}^")]);

    // Measured from main, this would be over the limit on lines, and held.
    let large = [Change::write("Makefile", "all:\n".repeat(400))];
    let hers = repo.push(alice, branch, "Mine", &large).unwrap();
    let job = Job::ask_on(&world, &thread, propose("second.txt", "2")).await;
    let second = job.published(&world).await;
    assert_eq!((second.number, parent()), (pull.number, hers.to_string()));
    assert_has(&job.comment_with(&world, "MODEL summary"), &["1 file, +1 −0"]);

    let cue = new_cue();
    world.model.script_for(&cue, propose("third.txt", "3"));
    let review =
        async { _ = thread.review(alice, ReviewState::ChangesRequested, &cue, &[]).unwrap() };
    Job::started_by(&world, &thread, &cue, review).await.published(&world).await;
    assert_eq!(parent(), second.head_commit.to_string());

    let push = || _ = repo.push(alice, branch, "Racing", &[Change::write("a.txt", "a")]).unwrap();
    Job::ask_while(&world, &thread, propose("kept.txt", "4"), push).await.published(&world).await;
    assert_eq!(repo.commit_message(&parent()).unwrap().trim(), "Racing");
    assert_eq!(git(&world, &["diff", "--name-only", &parent(), branch]), "kept.txt");

    let rewind = || repo.set_branch(alice, branch, hers.as_str()).unwrap();
    Job::ask_while(&world, &thread, propose("lost.txt", "5"), rewind)
        .await
        .dropped(&world, "branch-moved")
        .await;
    Job::ask_on(&world, &thread, a_note()).await.cannot_publish(&world, "rewound").await;
    assert_eq!(repo.branch(branch), Some(hers));

    let pull = Job::ask(&world, a_note()).await.published(&world).await;
    let delete = || repo.silently().delete_branch(alice, &pull.head).unwrap();
    let thread = repo.thread(pull.number).unwrap();
    let job = Job::ask_while(&world, &thread, propose("lost.txt", "6"), delete).await;
    job.dropped(&world, "thread-closed").await;
    assert_eq!(repo.branch(&pull.head), None);
    world.finish().await;
}

#[tokio::test]
async fn a_request_on_a_person_s_pull_request_is_stacked_on_it() {
    let world = roomy(Table::new()).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let hers = repo.push(alice, "topic", "Mine", &[Change::write("a.txt", "a\n")]).unwrap();
    let thread = repo.open_pull_request(alice, "topic", "A topic", "Mine.").unwrap();
    let pull = Job::ask_on(&world, &thread, a_note()).await.published(&world).await;
    assert_eq!(git(&world, &["rev-parse", &format!("{}^", pull.head)]), hers.to_string());
    assert_eq!((pull.base.as_str(), repo.branch("topic")), ("topic", Some(hers)));
    assert!(pull.body.contains("which this builds on") && !pull.body.contains("Closes"));
    world.finish().await;
}
