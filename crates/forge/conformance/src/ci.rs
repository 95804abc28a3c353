//! What CI reports.

use airlock_forge::Conclusion;

use crate::Fixture;
use crate::world::World;

pub async fn a_status_is_read_on_its_own_commit_as_last_reported<F: Fixture>() {
    let world = World::<F>::new().await;
    let (base, head) = (world.main(), world.push_fix().await);
    for (state, expected) in [
        ("pending", None),
        ("failure", Some(Conclusion::Failure)),
        ("success", Some(Conclusion::Success)),
    ] {
        world.server.report_status(&world.alice, &head, "build", state).await;
        let statuses = world.repo.statuses(&head).await.unwrap().unwrap();
        let read = Vec::from_iter(statuses.iter().map(|it| (it.context.as_str(), it.conclusion)));
        assert_eq!(read, [("build", expected)]);
    }
    assert_eq!(world.repo.statuses(&base).await, Ok(Some(Vec::new())));
}
