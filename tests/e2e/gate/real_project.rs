//! The main job, on somebody else's code, with each back end.

use super::project;
use crate::world::World;

async fn mend(backend: &str) {
    let world = World::start_with(project::plan(backend), project::script()).await;
    world.alice_comments(project::REQUEST);
    let pull = world.pull_request().await;
    world.quiet().await;
    project::assert_mended(&world, &pull);
    world.finish().await;
}

#[tokio::test]
async fn a_failing_test_is_mended_under_bubblewrap() {
    mend("bubblewrap").await;
}

#[tokio::test]
async fn a_failing_test_is_mended_under_docker() {
    let Some(_) = airlock_sandbox::testing::docker().await else { return };
    mend("docker").await;
}
