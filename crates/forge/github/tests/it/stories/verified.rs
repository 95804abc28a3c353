use airlock_domain::CommitId;
use airlock_forge::{Error, Result, Violation};
use airlock_forge_conformance::{BRANCH, FIX, branch, shell, task};
use airlock_git::{CommitSpec, NewCommit};
use airlock_simulator::github::{Branches, Fault, Latch, Rule, Ruleset};

use super::world::World;

async fn push(world: &World, commit: &NewCommit, expected: Option<&CommitId>) -> Result<CommitId> {
    let (writer, mirror, id) = (&world.writer, &world.mirror, world.repo.id());
    writer
        .with_write_access(id, async |access| {
            mirror.push_verified(access, &task(), commit, expected).await
        })
        .await
}

fn tree_and_parents(world: &World) -> String {
    shell(&world.origin.path(), &format!("git log -1 --format='%T %P' {BRANCH}"))
}

#[tokio::test]
async fn a_signed_commit_keeps_modes_links_submodules_and_deletions() {
    let world = World::new().await;
    let signed = Ruleset::new(2, [Rule::RequiredSignatures]);
    world.origin.set_rulesets([Ruleset { branches: Branches::All, ..signed }]);
    let base = world.head();
    let checked = world.change(
        &base,
        &format!(
            "rm -r src README.md; printf '\\377\\0' >src; chmod +x src
             mkdir README.md module; ln -s ../src README.md/link
             git update-index --add --cacheinfo 160000,{},module",
            "1".repeat(40)
        ),
    );
    let commit = world.mirror.commit(&world.repo, checked.spec()).await.unwrap();
    let head = push(&world, &commit, None).await.unwrap();
    assert!(world.origin.is_verified(&head));
    assert_eq!(tree_and_parents(&world), format!("{} {base}", checked.tree));
    let modes = shell(&world.origin.path(), &format!("git ls-tree -r {head} | cut -c-6"));
    assert_eq!(modes, "120000\n160000\n100755");
}

#[tokio::test]
async fn a_signed_merge_uploads_nothing_that_a_parent_has() {
    let world = World::new().await;
    let first = world.alice_writes(BRANCH, "ours", "1");
    let upstream = world.alice_writes("main", "theirs", "2");
    let checked = world.change(&first, "printf 2 >theirs");
    let spec = CommitSpec { merged: Some(&upstream), ..checked.spec() };
    let commit = world.mirror.commit(&world.repo, spec).await.unwrap();
    push(&world, &commit, Some(&first)).await.unwrap();
    assert_eq!(tree_and_parents(&world), format!("{} {first} {upstream}", checked.tree));
    assert_eq!(world.requests("POST", "/git/blobs"), 0);
}

#[tokio::test]
async fn a_retry_finds_its_own_commit_and_no_other() {
    let world = World::new().await;
    let commit = world.commit(&world.head(), FIX).await;
    world.github.inject("POST", "*/git/refs", 1, Fault::DropAnswer);
    assert!(matches!(push(&world, &commit, None).await, Err(Error::Ambiguous { .. })));
    assert_eq!(push(&world, &commit, None).await.ok(), world.origin.branch(BRANCH));
    assert_eq!(world.requests("POST", "/git/commits"), 1);
    let other = world.commit(&world.head(), "echo Other >README.md").await;
    assert_eq!(push(&world, &other, None).await, Err(Error::BranchMoved(branch(BRANCH))));
}

#[tokio::test]
async fn a_rewind_during_the_upload_is_not_undone() {
    let world = World::new().await;
    let first = world.alice_writes(BRANCH, "n", "1");
    let commit = world.commit(&first, FIX).await;
    let latch = Latch::default();
    world.github.inject("POST", "*/git/commits", 1, Fault::Stall(latch.clone()));
    let (outcome, ()) = tokio::join!(push(&world, &commit, Some(&first)), async {
        world.github.wait_for(|state| state.requests.iter().position(|r| r.faulted)).await;
        world.origin.set_branch(&world.alice, BRANCH, "main").unwrap();
        latch.release();
    });
    assert_eq!(outcome, Err(Error::BranchMoved(branch(BRANCH))));
    assert_eq!(world.origin.branch(BRANCH), Some(world.head()));
}

#[tokio::test]
async fn the_apis_refusals_are_told_apart_as_gits_are() {
    let world = World::new().await;
    let commit = world.commit(&world.head(), FIX).await;
    world.origin.set_branch(&world.alice, "agent", "main").unwrap();
    assert_eq!(push(&world, &commit, None).await, Err(Error::PrefixTaken));
    world.origin.delete_branch(&world.alice, "agent").unwrap();

    let no_new = Ruleset::new(2, [Rule::Creation]);
    world.origin.set_rulesets([Ruleset { branches: Branches::All, ..no_new }]);
    let error = push(&world, &commit, None).await.unwrap_err();
    assert!(matches!(error, Error::RuleViolation { violation: Violation::Other, .. }), "{error:?}");

    world.origin.set_rulesets([]);
    world.alice_writes("main", ".github/workflows/ci.yml", "on: push\n");
    assert_eq!(push(&world, &commit, None).await, Err(Error::WorkflowRefusal));
}
