use airlock_domain::CommitId;
use airlock_github::{EntryKind, Error};
use airlock_simulator::github::{Change, Fault};
use futures::TryStreamExt;

use super::world::{BRANCH, World, branch, shell};

/// Unpacks the source as a sandbox would, and counts its commits.
async fn unpack(world: &World, commit: &CommitId, depth: u32) -> usize {
    let source = world.mirror.pack(&world.repo, commit, depth.try_into().unwrap()).await.unwrap();
    let chunks: Vec<_> = source.chunks.try_collect().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pack"), chunks.concat()).unwrap();
    let shallow: String =
        source.shallow.iter().map(|id| format!("echo {id} >>.git/shallow;")).collect();
    let script = format!(
        "git init -q; {shallow} git index-pack --stdin <pack >/dev/null; git checkout -q {commit}
         test -z \"$(git fsck --unreachable)\"; git fsck; git rev-list --count HEAD"
    );
    shell(folder.path(), &script).parse().unwrap()
}

#[tokio::test]
async fn a_pinned_commit_is_served_at_any_depth_after_main_moves_on() {
    let world = World::new().await;
    let commits = ["1", "2", "3", "4"].map(|text| world.alice_writes("main", "n", text));
    let pinned = &commits[2];
    assert_eq!(unpack(&world, pinned, 1).await, 1);
    assert_eq!(unpack(&world, pinned, 3).await, 3);

    let fetches = world.requests("GET", "/info/refs");
    assert_eq!(unpack(&world, pinned, 2).await, 2);
    assert_eq!(world.requests("GET", "/info/refs"), fetches);

    // This fetch cuts the cache's history off at the pinned commit.
    assert_eq!(unpack(&world, &commits[3], 2).await, 2);
    assert_eq!(unpack(&world, pinned, 50).await, 4);
}

#[tokio::test]
async fn concurrent_callers_share_one_fetch_and_leave_no_token_on_disk() {
    let world = World::new().await;
    let head = world.head();
    let ensure = || world.mirror.ensure(&world.repo, &head);
    tokio::try_join!(ensure(), ensure(), ensure()).unwrap();
    assert_eq!(world.requests("GET", "/info/refs"), 1);
    let cache = world.mirror.git_dir(world.repo.id());
    assert_eq!(shell(&cache, "grep -rliE 'ghs_|authorization' . || true"), "");
}

#[tokio::test]
async fn a_later_commit_costs_only_its_new_objects() {
    let world = World::new().await;
    world.mirror.ensure(&world.repo, &world.head()).await.unwrap();
    let cache = world.mirror.git_dir(world.repo.id());
    let count = || shell(&cache, "git count-objects -v | grep in-pack");
    assert_eq!(count(), "in-pack: 5");
    world.mirror.ensure(&world.repo, &world.alice_writes("main", "n", "1")).await.unwrap();
    assert_eq!(count(), "in-pack: 8");
}

#[tokio::test]
async fn a_missing_commit_is_not_a_passing_fault() {
    let world = World::new().await;
    let missing: CommitId = "1".repeat(40).parse().unwrap();
    let outcome = world.mirror.ensure(&world.repo, &missing).await;
    assert_eq!(outcome, Err(Error::CommitMissing(missing)));

    world.github.inject("GET", "*/info/refs", 1, Fault::Status(503));
    let outcome = world.mirror.ensure(&world.repo, &world.head()).await;
    assert!(matches!(outcome, Err(Error::Unavailable { .. })), "{outcome:?}");
    world.github.inject("GET", "*/info/refs", 1, Fault::Status(401));
    world.mirror.ensure(&world.repo, &world.head()).await.unwrap();
}

#[tokio::test]
async fn paths_are_listed_and_files_read_up_to_a_cap() {
    let world = World::new().await;
    let changes = [Change::executable("a b\n\"é", "12345"), Change::symlink("link", "README.md")];
    let head = world.origin.push(&world.alice, "main", "Add", &changes).unwrap();
    let entries = world.mirror.paths(&world.repo, &head).await.unwrap();
    assert_eq!(
        entries.iter().map(|entry| (entry.path.as_str(), entry.kind)).collect::<Vec<_>>(),
        [
            ("README.md", EntryKind::File),
            ("a b\n\"é", EntryKind::Executable),
            ("link", EntryKind::Symlink),
            ("src/a.rs", EntryKind::File)
        ]
    );
    assert_eq!(world.mirror.read(&world.repo, &entries[1], 5).await.unwrap(), b"12345");
    let over = world.mirror.read(&world.repo, &entries[1], 4).await;
    assert!(matches!(over, Err(Error::TooLarge { .. })));
}

#[tokio::test]
async fn branches_are_listed_and_a_commit_is_placed_on_one() {
    let world = World::new().await;
    let (repo, old) = (&world.repo, world.head());
    let side = world.alice_writes(BRANCH, "n", "side");
    world.alice_writes("agents", "n", "other");
    let new = world.alice_writes("main", "n", "main");
    let unknown = "1".repeat(40).parse().unwrap();
    for (commit, expected) in [(&old, true), (&new, true), (&side, false), (&unknown, false)] {
        assert_eq!(repo.is_on_branch(commit, &branch("main")).await, Ok(expected));
    }
    assert_eq!(repo.branch_head(&branch(BRANCH)).await, Ok(Some(side)));
    assert_eq!(repo.branch_head(&branch("agent")).await, Ok(None));
    let listed = repo.matching_branches("agent/").await.unwrap();
    assert_eq!(listed.iter().map(|found| found.name.as_str()).collect::<Vec<_>>(), [BRANCH]);
    assert_eq!(repo.check_agent_prefix().await, Ok(()));
}
