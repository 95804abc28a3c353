//! Finished work outlasts a base that moves under it.

use airlock_domain::CommitId;
use airlock_simulator::github::Change;
use toml::Table;

use super::job::{Job, a_note, assert_has, git, new_issue, propose, roomy};
use crate::world::{APPROVED, World};

/// Somebody merges a new version of a workflow, with `more`.
fn bump(world: &World, version: u32, more: &[Change]) -> CommitId {
    let workflow = format!(
        "on: workflow_dispatch\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      \
         - run: make v{version}\n"
    );
    let changes = [&[Change::write(".github/workflows/a.yml", workflow)], more].concat();
    world.repo.push(&world.requester, "main", "Bump", &changes).unwrap()
}

fn parents(world: &World, branch: &str) -> String {
    git(world, &["log", "-1", "--format=%P", branch])
}

#[tokio::test]
async fn a_change_is_applied_to_the_new_tip_after_a_workflow_change_or_a_forced_push() {
    let world = roomy(Table::new()).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let main = || repo.branch("main").unwrap();
    let first = main();
    let job =
        Job::ask_while(&world, &new_issue(&world), a_note(), || _ = bump(&world, 1, &[])).await;
    let pull = job.published(&world).await;
    assert_eq!(parents(&world, &pull.head), main().as_str());
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), "note.txt");
    assert_has(&pull.body, &[&format!("written on {first}"), "no verify command ran again"]);
    assert_eq!(world.model.requests().len(), 2);

    // A pull request that exists catches up by a merge.
    let (thread, tip) = (repo.thread(pull.number).unwrap(), bump(&world, 2, &[]));
    Job::ask_on(&world, &thread, propose("more.txt", "2")).await.published(&world).await;
    assert_eq!(parents(&world, &pull.head), format!("{} {tip}", pull.head_commit));
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), "more.txt\nnote.txt");

    // What a forced push took away does not come back with the change.
    repo.push(alice, "main", "Oops", &[Change::write("oops.txt", "oops\n")]).unwrap();
    let rewind = || repo.set_branch(alice, "main", tip.as_str()).unwrap();
    let job = Job::ask_while(&world, &new_issue(&world), a_note(), rewind).await;
    let pull = job.published(&world).await;
    assert_eq!(parents(&world, &pull.head), tip.as_str());
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), "note.txt");

    let clash = || _ = bump(&world, 3, &[Change::write("note.txt", "Theirs\n")]);
    let job = Job::ask_while(&world, &new_issue(&world), a_note(), clash).await;
    let kept = format!("airlock tasks diff {}", job.task);
    assert_has(&job.dropped(&world, "conflict").await, &["note.txt", &kept]);
    assert_eq!(repo.branch(&job.branch()), None);
    let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
    assert_has(&read.stdout, &["+MODEL note"]);
    world.finish().await;
}

#[tokio::test]
async fn a_follow_up_outlasts_an_earlier_rebase_and_a_merge_by_a_person() {
    let world = roomy(Table::new()).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let pull = Job::ask(&world, a_note()).await.published(&world).await;
    let (thread, branch) = (repo.thread(pull.number).unwrap(), pull.head.as_str());
    repo.push(alice, branch, "Oops", &[Change::write("oops.txt", "oops\n")]).unwrap();
    let earlier = repo.at(thread.issue().created_at - std::time::Duration::from_mins(1));
    earlier.set_branch(alice, branch, pull.head_commit.as_str()).unwrap();

    // GitHub refuses the approved change for a workflow, so it is held again, as a merge.
    bump(&world, 1, &[]);
    let job = Job::ask_on(&world, &thread, propose("Makefile", "all")).await;
    let approve = async || {
        job.settled(&world).await;
        let card = job.comment_with(&world, "needs approval before");
        let code = card.split("`@airlock approve ").nth(1).unwrap().split('`').next().unwrap();
        thread.comment(alice, &format!("@airlock approve {code}"));
        world.quiet().await;
    };
    approve().await;
    assert_eq!(job.settled(&world).await.proposal.as_deref(), Some("held"));

    // She presses "Update branch" before she approves that.
    let tree = git(&world, &["merge-tree", "--write-tree", branch, "main"]);
    let identity = ["-c", "user.name=alice", "-c", "user.email=alice@example.com"];
    let commit = ["commit-tree", &tree, "-p", branch, "-p", "main", "-m", "Merge"];
    let merge = git(&world, &[&identity[..], &commit].concat());
    repo.set_branch(alice, branch, &merge).unwrap();
    approve().await;
    approve().await;
    job.published(&world).await;
    assert_eq!(parents(&world, branch), merge);
    assert_eq!(repo.file(branch, "Makefile").unwrap(), "MODEL all\n");
    world.bot_says(APPROVED).await;
    world.finish().await;
}

#[tokio::test]
async fn a_reapplied_change_is_checked_afresh_and_no_approval_carries_over() {
    let world = roomy(Table::new()).await;
    let approve = async |job: &Job, code: &str| {
        job.thread.comment(&world.requester, &format!("@airlock approve {code}"));
        world.quiet().await;
    };
    // Git follows the rename, so a harmless edit becomes one of a file that needs approval.
    bump(&world, 1, &[Change::write("rules.txt", "MODEL old\n")]);
    let renamed = [Change::delete("rules.txt"), Change::write("Makefile", "MODEL old\n")];
    let rename = || _ = bump(&world, 2, &renamed);
    let job = Job::ask_while(&world, &new_issue(&world), propose("rules.txt", "new"), rename).await;
    let (card, code) = job.held(&world).await;
    assert_has(&card, &["The base moved", "held-path", "b/Makefile", "+MODEL new"]);

    let tip = bump(&world, 3, &[]);
    approve(&job, &code).await;
    let (card, new_code) = job.held(&world).await;
    assert_has(&card, &[&format!("applied it to {tip}")]);
    assert_ne!(code, new_code);
    approve(&job, &new_code).await;
    let pull = job.published(&world).await;
    assert_eq!(parents(&world, &pull.head), tip.as_str());
    assert_eq!(world.repo.file(&pull.head, "Makefile").unwrap(), "MODEL new\n");

    // One that is held anyway catches up first, so that one approval is enough.
    let meanwhile = || _ = bump(&world, 4, &[]);
    let job = Job::ask_while(&world, &new_issue(&world), propose("Makefile", "b"), meanwhile).await;
    approve(&job, &job.held(&world).await.1).await;
    job.published(&world).await;
    world.bot_says(APPROVED).await;
    world.finish().await;
}
