use airlock_forge::Forge as _;
use airlock_forge_conformance::shell;
use airlock_simulator::github::NewRepo;

use super::world::World;

#[tokio::test]
async fn many_fetches_are_repacked_and_lose_no_object() {
    let world = World::new().await;
    let mut commits = Vec::new();
    for number in 0..17 {
        commits.push(world.alice_writes("main", "n", &number.to_string()));
        world.mirror.ensure(&world.repo, &world.head()).await.unwrap();
    }
    let cache = world.mirror.git_dir(world.repo.id());
    let packs = || shell(&cache, "ls objects/pack/*.pack").lines().count();
    // Like git's merge for an update, this is on no ref.
    let loose = shell(&cache, "echo merged | git hash-object -w --stdin");
    assert_eq!(packs(), 17);
    world.mirror.tidy(u64::MAX).await.unwrap();
    assert!(packs() <= 2, "{}", packs());
    shell(&cache, &format!("git fsck; git cat-file -e {loose}"));
    world.mirror.ensure(&world.repo, &commits[0]).await.unwrap();
    assert_eq!(world.mirror.entries(&world.repo, &commits[0], |_| true).await.unwrap().len(), 3);
    assert_eq!(world.requests("GET", "/info/refs"), 17);
}

#[tokio::test]
async fn a_cache_goes_when_it_is_stale_or_out_of_room_but_never_while_it_is_in_use() {
    let world = World::new().await;
    let other = world.github.create_repo(NewRepo::new("acme", "other").file("a", "a")).unwrap();
    let repos = [&world.origin, &other];
    let caches = repos.map(|repo| world.mirror.git_dir(repo.id()));
    let fetch = async |index: usize| {
        let (repo, head) = (world.app.repo(repos[index].id()), repos[index].branch("main"));
        world.mirror.ensure(&repo, &head.unwrap()).await.unwrap();
    };
    let last_used = |index: usize, when: &str| {
        shell(&caches[index], &format!("touch -d '{when} ago' refs/pins/*"));
    };
    let kept_within = async |max_bytes| {
        world.mirror.tidy(max_bytes).await.unwrap();
        caches.each_ref().map(|cache| cache.exists())
    };
    fetch(0).await;
    fetch(1).await;
    assert_eq!(kept_within(0).await, [true, true]);

    last_used(0, "13 days");
    last_used(1, "2 hours");
    assert_eq!(kept_within(u64::MAX).await, [true, true]);
    fetch(0).await;
    assert_eq!(kept_within(0).await, [true, false]);

    fetch(1).await;
    last_used(0, "15 days");
    shell(&caches[1], "mkdir lfs; touch lfs/new; touch -d '15 days ago' lfs/old");
    assert_eq!(kept_within(u64::MAX).await, [false, true]);
    assert_eq!(shell(&caches[1], "ls lfs"), "new");
}
