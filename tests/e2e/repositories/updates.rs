//! `update`: the base branch comes in, and only what the model adds is judged.

use airlock_simulator::github::{Change, Thread};
use airlock_simulator::model::Step;
use toml::toml;

use super::latest_opening;
use crate::publishing::job::{Job, a_note, assert_has, finish, git, roomy, write};
use crate::world::World;

const CUE: &str = "bring this pull request up to date";

async fn update(world: &World, pull: &Thread) -> Job {
    let act = async { _ = pull.comment(&world.requester, "@airlock update, please") };
    Job::started_by(world, pull, CUE, act).await
}

#[tokio::test]
async fn a_clean_merge_needs_no_model_unless_it_breaks_the_tests() {
    let world = roomy(toml! {
        [[profiles.default.verify]]
        run = ["test", "!", "-e", "broken"]
        paths = ["src/**"]
    })
    .await;
    let (alice, repo) = (&world.requester, &world.repo);
    let opened = Job::ask(&world, a_note()).await.published(&world).await;
    let (pull, branch) = (repo.thread(opened.number).unwrap(), opened.head.as_str());
    let calls = world.model.requests().len();

    let job = update(&world, &pull).await;
    assert_eq!(job.settled(&world).await.stop_reason.as_deref(), Some("answered"));
    job.comment_with(&world, "already has all of its base branch");

    let main = repo.push(alice, "main", "Theirs", &[Change::write("theirs.txt", "1\n")]).unwrap();
    let job = update(&world, &pull).await;
    job.published(&world).await;
    assert_eq!(
        git(&world, &["log", "-1", "--format=%P", branch]),
        format!("{} {main}", opened.head_commit)
    );
    assert_eq!(git(&world, &["diff", "--name-only", "main", branch]), "note.txt");
    assert_has(
        &job.comment_with(&world, "There was no conflict."),
        &["broken` passed", "with no model"],
    );
    assert_eq!(world.model.requests().len(), calls);

    // What the model changes on top of a merge is judged as any change is.
    repo.push(alice, "main", "Break it", &[Change::write("broken", "")]).unwrap();
    let remove = |path| Step::call("run", serde_json::json!({"argv": ["rm", "-r", path]}));
    let done = || finish("Merge main", "Mended.");
    world.model.script_for(
        CUE,
        [remove("broken"), write(".github/x", "x"), done(), remove(".github"), done()],
    );
    let job = update(&world, &pull).await;
    job.published(&world).await;
    assert!(latest_opening(&world).mentions("The merge had no conflict"));
    assert_has(&job.observations(&world)[2], &["protected-path"]);
    assert_eq!(git(&world, &["diff", "--name-only", "main", branch]), "broken\nnote.txt");

    // A merge that would write something new under `.github/` is a person's to make.
    for (onto, text) in [(branch, "ours\n"), ("main", "theirs\n")] {
        repo.push(alice, onto, "Owners", &[Change::write(".github/CODEOWNERS", text)]).unwrap();
    }
    let job = update(&world, &pull).await;
    assert_eq!(job.settled(&world).await.stop_reason.as_deref(), Some("cannot-publish"));
    job.comment_with(&world, "Please merge it yourself");
    world.finish().await;
}

#[tokio::test]
async fn a_signed_merge_names_a_conflict_without_markers_and_leaves_a_withheld_one_to_people() {
    let world = roomy(toml! {
        policy = { pull_request = { verified_commits = "always" } }
        profiles = { default = { source = { withhold = ["private"] } } }
    })
    .await;
    let (alice, repo) = (&world.requester, &world.repo);
    let opened = Job::ask(&world, a_note()).await.published(&world).await;
    let (pull, branch) = (repo.thread(opened.number).unwrap(), opened.head.as_str());
    let on_both = |path: &str, start: &str| {
        let change = |onto| [Change::write(path, format!("{start}{onto}\n"))];
        [branch, "main"].map(|onto| repo.push(alice, onto, "Theirs", &change(onto)).unwrap())
    };

    let [ours, theirs] = on_both("logo.bin", "\0");
    world.model.script_for(CUE, [finish("Merge main", "Kept ours.")]);
    let job = update(&world, &pull).await;
    assert!(repo.is_verified(&job.published(&world).await.head_commit));
    assert_eq!(git(&world, &["log", "-1", "--format=%P", branch]), format!("{ours} {theirs}"));
    job.comment_with(&world, "`logo.bin` is **left as git chose**");

    // Somebody changes the base while the model works.
    on_both("logo.bin", "\0again ");
    repo.push(alice, "next", "Next", &[Change::write("next.txt", "")]).unwrap();
    let retargeted = pull.clone();
    world.model.drive(CUE, move |_| {
        retargeted.retarget("next").unwrap();
        async { finish("Merge main", "Kept ours.") }
    });
    update(&world, &pull).await.dropped(&world, "base-changed").await;
    pull.retarget("main").unwrap();

    on_both("private/plan.txt", "");
    let job = update(&world, &pull).await;
    assert_eq!(job.settled(&world).await.stop_reason.as_deref(), Some("cannot-publish"));
    job.comment_with(&world, "withheld from me");
    world.finish().await;
}
