//! How a run ends: with a verified change, with an answer, or with a refusal.

use airlock_simulator::model::Step;
use serde_json::json;
use toml::{Table, toml};

use super::{Job, assert_has, finish, mend, reply, run, world_with, write};
use crate::world::widgets;

#[tokio::test]
async fn a_pull_request_tells_how_verification_went() {
    let settings = toml! {
        [profiles.default]
        verify = [
            { run = ["grep", "-q", "world", "greeting.txt"] },
            { run = ["sh", "-c", "test -e /tmp/again || ! touch /tmp/again"], paths = ["flaky.txt"] },
            { run = ["false"], paths = ["old.txt"] },
            { run = ["test", "-e", "build/passed"], paths = ["faked.txt"] },
        ]
    };
    let world = world_with(widgets().file(".gitignore", "build/\n"), settings).await;
    let spoil = || write("greeting.txt", "Goodbye\n");
    let mending = Job::start(&world, [spoil(), finish(), mend(), finish()]);
    let insisting = Job::start(&world, [spoil(), finish(), finish()]);
    let flaky = Job::start(&world, [write("flaky.txt", "a\n"), finish()]);
    let old = Job::start(&world, [write("old.txt", "a\n"), finish(), finish()]);
    let fake = [write("build/passed", ""), run(&["test", "-e", "build/passed"])];
    let faking =
        Job::start(&world, fake.into_iter().chain([write("faked.txt", "a\n"), finish(), finish()]));

    let body = mending.delivers(&world).await.body;
    assert!(body.contains("greeting.txt` passed.") && !body.contains("fails"), "{body}");
    assert_has(&mending.results(&world)[1], "fails with your change");
    assert_has(&insisting.pull_request(&world).await.body, "**fails**, and passed before");
    assert_has(&flaky.pull_request(&world).await.body, "**failed, then passed**");
    assert_has(&old.pull_request(&world).await.body, "`false` **fails**, and was failing before");
    assert_has(&faking.pull_request(&world).await.body, "build/passed` **fails**");
    assert_eq!(faking.results(&world)[1], "[exit status 0]");
    world.finish().await;
}

#[tokio::test]
async fn only_a_well_formed_finish_makes_a_pull_request() {
    let world = world_with(widgets(), Table::new()).await;
    let answer = Job::start(&world, [Step::text("It is in `greeting.txt`.")]);
    let unchanged = Job::start(&world, [finish(), Step::text("Which typo do you mean?")]);
    let saying = |summary: &str| Step::call("finish", json!({"title": "Fix", "summary": summary}));
    let words = |count| saying(&"word ".repeat(count));
    let wordy = Job::start(&world, [mend(), reply(), saying(""), words(301), words(300)]);
    let barred = || [write(".github/x.yml", "a: 1\n"), finish()].into_iter();
    let giving_up = Job::start(&world, barred().chain([reply(), reply()]));
    let withdraw = [run(&["rm", ".github/x.yml"]), mend(), reply(), reply()];
    let withdrawing = Job::start(&world, barred().chain(withdraw));

    assert_has(&answer.says(&world, "It is in `greeting.txt`.").await, "1 model call");
    assert_has(&unchanged.says(&world, "Which typo do you mean?").await, "**Answered,**");
    assert_has(&unchanged.results(&world)[0], "No file has changed");
    let pull = wordy.delivers(&world).await;
    assert_has(&wordy.says(&world, &format!("**Done.** #{}", pull.number)).await, "5 model calls");
    assert_has(&wordy.results(&world)[2], "301 words");
    giving_up.ends(&world, "refused").await;
    giving_up.says(&world, ".github/x.yml").await;
    assert_eq!(withdrawing.ends(&world, "answered").await.detail, "That is all.");
    world.quiet().await;
    assert_eq!(world.repo.pull_requests().len(), 1);
    world.finish().await;
}
