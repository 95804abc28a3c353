//! slug, a crate with a lock file and dependencies.

use airlock_simulator::model::Step;
use toml::toml;

use crate::sample::{Bug, Sample, run};

#[tokio::test]
async fn a_rust_crate_goes_from_a_bug_to_a_verified_pull_request_and_its_image_goes_stale() {
    let profile = toml! {
        verify = [{ run = ["cargo", "test"], paths = ["**/*.rs"] }]
        source = { withhold = ["private"] }
        build = { packages = [] }
    };
    let mut sample = Sample::start("slug", profile).await;
    sample.commit("private/plan.txt", |_| "HUSH".to_owned());
    // It runs as the cache is warmed, where it must find no network and nothing that is withheld.
    sample.commit("build.rs", |_| {
        r#"fn main() {
            assert!(!std::path::Path::new("private/plan.txt").exists());
            assert!(std::fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1);
        }"#
        .to_owned()
    });
    sample.commit("Cargo.toml", |text| text.replace("build = false", ""));
    let (image, progress) = sample.build(&[]).await;
    assert!(!progress.contains("does not build") && progress.contains("Cargo.lock"), "{progress}");

    let bug = Bug { path: "src/lib.rs", right: "slug.push('-');", wrong: "slug.push('_');" };
    let (_, [build, failure]) =
        sample.mend(&bug, run(&["cargo", "test", "--no-run"]), &["cargo", "test"]).await;
    assert!(build.contains("Compiling slug") && !build.contains("Compiling deunicode"), "{build}");
    assert!(failure.contains("test result: FAILED"), "{failure}");

    // The code has moved, and the lock file has not.
    assert!(sample.doctor_on_the_image().await.contains("fits the lock files"));
    let (kept, _) = sample.build(&["--if-stale"]).await;
    assert_eq!((&kept["built"], &kept["digest"]), (&false.into(), &image["digest"]));

    sample.commit("Cargo.lock", |text| text + "\n");
    assert!(sample.doctor_on_the_image().await.contains("another version of Cargo.lock"));
    sample.world.model.script_for("look around", [Step::text("A dependency is missing.")]);
    sample.world.alice_comments("@airlock look around");
    let status = sample.world.bot_says("A dependency is missing.").await.body;
    assert!(
        status.contains("image is stale.** It was built for another version of `Cargo.lock`"),
        "{status}"
    );
    assert!(sample.world.model.requests().pop().unwrap().mentions("The image is stale"));

    let clone = sample.world.repo.path();
    let (rebuilt, _) = sample.build(&["--if-stale", "--from", clone.to_str().unwrap()]).await;
    assert_ne!(rebuilt["digest"], image["digest"]);
    assert!(sample.doctor_on_the_image().await.contains("fits the lock files"));

    sample.commit("web/package.json", |_| "{}".to_owned());
    assert!(sample.doctor_on_the_image().await.contains("web/package.json"));

    // The caches were compiled from what is now to be withheld.
    let more = toml! { profiles = { default = { source = { withhold = ["private", "src"] } } } };
    sample.world.stack.reconfigure(more).await.unwrap();
    assert!(sample.doctor_on_the_image().await.contains("withheld by now"));
    let calls = sample.world.model.requests().len();
    sample.world.alice_comments("@airlock look around once more");
    sample.world.bot_says("withheld by now").await;
    assert_eq!(sample.world.model.requests().len(), calls);
    sample.finish().await;
}
