//! A request that names its base branch.

use airlock_simulator::github::{Branches, Change, Ruleset};
use toml::toml;

use crate::publishing::job::{Job, a_note, git, new_cue, new_issue, roomy};

#[tokio::test]
async fn a_request_may_name_a_base_that_is_allowed_and_protected() {
    let world = roomy(toml! { policy = { base_branches = ["release/*"] } }).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let ask = async |base: &str| {
        let (cue, issue) = (new_cue(), new_issue(&world));
        world.model.script_for(&cue, a_note());
        let act = async { _ = issue.comment(alice, &format!("@airlock base: {base} {cue}")) };
        Job::started_by(&world, &issue, &cue, act).await
    };
    let release = repo.push(alice, "release/1", "Old", &[Change::write("old.txt", "")]).unwrap();
    repo.push(alice, "released", "Other", &[Change::write("other.txt", "")]).unwrap();

    ask("released").await.doomed(&world, "`release/*`").await;
    ask("release/2").await.doomed(&world, "does not exist").await;
    ask("release/1").await.doomed(&world, "The base branch is not protected").await;

    repo.set_rulesets([
        Ruleset::strict(),
        Ruleset { id: 2, branches: Branches::StartingWith("release/".into()), ..Ruleset::strict() },
    ]);
    let pull = ask("`release/1`").await.published(&world).await;
    assert_eq!(pull.base, "release/1");
    assert_eq!(git(&world, &["rev-parse", &format!("{}^", pull.head)]), release.as_str());
    assert_eq!(ask("main").await.published(&world).await.base, "main");
    world.finish().await;
}
