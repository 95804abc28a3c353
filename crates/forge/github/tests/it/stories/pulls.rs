use airlock_forge::{Error, NewPull, Pull, Result};
use airlock_forge_conformance::{BRANCH, branch, task};

use super::world::World;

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
