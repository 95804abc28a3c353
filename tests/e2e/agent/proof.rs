//! What a pull request says of its tests, and what the model hears of them first.

use airlock_simulator::github::NewRepo;
use airlock_simulator::model::Step;
use serde_json::json;
use toml::toml;

use super::{Job, assert_has, finish, world_with, write};
use crate::world::widgets;

const BUGGY: &str = "def double(n):\n    return n + 2\n";
const MENDED: &str = "def double(n):\n    return n * 2\n";

/// A file with a test for each name and body.
fn tests(all: &[(&str, &str)]) -> String {
    let test = |(name, body): &(&str, &str)| format!("    def {name}(self):\n        {body}\n");
    let tests: String = all.iter().map(test).collect();
    format!(
        "import os, time, unittest\nfrom calc import *\nclass Tests(unittest.TestCase):\n{tests}"
    )
}

fn calc() -> NewRepo {
    let old = [("test_two", "assert double(2) == 4"), ("test_type", "assert double(1) + 0")];
    widgets()
        .file(".gitignore", "__pycache__\n")
        .file("calc.py", BUGGY)
        .file("test_calc.py", tests(&old))
}

/// Mends the bug, adds one test, and calls `finish` so many times.
fn mending(test: &str, finishes: usize) -> Vec<Step> {
    let edits = [write("calc.py", MENDED), write("test_new.py", &tests(&[("test_new", test)]))];
    edits.into_iter().chain(std::iter::repeat_with(finish).take(finishes)).collect()
}

#[tokio::test]
async fn a_pull_request_claims_no_more_for_its_tests_than_was_seen() {
    let world = world_with(calc(), toml! { profiles.default.environment = false }).await;
    let proving = Job::start(&world, mending("assert double(3) == 6", 1));
    // The second idle test is not sent back: the model has heard of that once.
    let again = [write("test_new.py", &tests(&[("test_new", "pass")])), finish()];
    let idle = Job::start(&world, mending("assert double(2) == 4", 1).into_iter().chain(again));
    let failing = Job::start(&world, mending("assert double(3) == 7", 2));
    let skipped = Job::start(&world, mending("self.skipTest('later')", 2));
    let once = "assert double(3) == 6 or os.path.exists('/tmp/ran') or os.mkdir('/tmp/ran')";
    let flaky = Job::start(&world, mending(once, 2));
    let new_name =
        format!("from calc import half\n{}", tests(&[("test_half", "assert half(4) == 2")]));
    let feature = [
        write("calc.py", &format!("{BUGGY}half = lambda n: n / 2\n")),
        write("test_new.py", &new_name),
    ];
    let feature = Job::start(&world, feature.into_iter().chain([finish()]));
    let only_tests = Job::start(&world, mending("assert double(2) == 4", 1).into_iter().skip(1));
    let untested = Job::start(&world, [write("calc.py", MENDED), finish()]);
    let hostile = "spec/@alice`<b>#1_spec.rb";
    let foreign = Job::start(&world, [write("calc.py", MENDED), write(hostile, "1\n"), finish()]);

    for (job, says) in [
        (&proving, "**Proof:** `test_new` fails without this change and passes with it."),
        (&idle, "**Proof:** `test_new` passes either way"),
        (&failing, "`test_new` **does not pass** with this change."),
        (&skipped, "`test_new` is skipped."),
        (&flaky, "`test_new` is **flaky**"),
        (&feature, "`test_half` passes with this change. Without the change it cannot be imported"),
        (&only_tests, "That is expected, since only tests or docs changed."),
        (&untested, "**Proof:** there is no test"),
        (&foreign, "**Proof:** unknown for ``spec/"),
    ] {
        let body = job.pull_request(&world).await.body;
        assert_has(&body, says);
        assert_eq!(body.contains("fails without"), says.contains("fails without"), "{body}");
        assert!(!body.contains("spec/@alice"), "{body}");
    }
    assert_has(&idle.results(&world)[2], "test_new: passes without your change too");
    world.finish().await;
}

#[tokio::test]
async fn a_test_that_fails_on_the_base_is_not_chased_and_hides_no_other() {
    let settings = toml! {
        [profiles.default]
        environment = false
        commands.deny = ["rm"]
        verify = [{ run = ["python3", "-m", "unittest", "--failfast"] }]
    };
    let online = tests(&[("test_online", "raise OSError('no network')")]);
    let world = world_with(calc().file("test_a_server.py", online), settings).await;
    let on_base = |argv: &[&str]| Step::call("run", json!({"argv": argv, "on_base": true}));
    let mut script = mending("assert double(3) == 6", 0);
    script.extend([
        on_base(&["cat", "calc.py"]),
        on_base(&["touch", "stray"]),
        on_base(&["rm", "calc.py"]),
        finish(),
    ]);
    let sound = Job::start(&world, script);
    let breaking = Job::start(&world, [write("calc.py", "double = abs\n"), finish(), finish()]);

    let pull = sound.pull_request(&world).await;
    assert_has(
        &pull.body,
        "--failfast` passed 3 tests.\n  - 1 test fails on the base too: `test_a_server.Tests.test_online`.",
    );
    assert_has(&pull.body, "`test_new` fails without this change and passes with it.");
    assert_has(&sound.results(&world)[2], "n + 2");
    assert_eq!(sound.outcomes(&world).await[2..], ["ok", "ok", "denied", "ok"]);
    assert!(world.repo.file(&pull.head, "stray").is_err());

    let body = breaking.pull_request(&world).await.body;
    assert_has(
        &body,
        "**fails**.\n  - 1 test fails only with this change: `test_calc.Tests.test_two`.",
    );
    let told = &breaking.results(&world)[1];
    assert!(told.contains("test_two") && !told.contains("no network"), "{told}");

    // A follow-up is compared with the pull request as it is, which has the first fix.
    let edits = [
        write("calc.py", "double = lambda n: 2 * n\n"),
        write("test_new.py", &tests(&[("test_new", "assert double(4) == 8")])),
    ];
    world.model.script_for("Shorten", edits.into_iter().chain([finish(), finish()]));
    world.repo.thread(pull.number).unwrap().comment(&world.requester, "@airlock Shorten it");
    let summary = world.bot_says("Only this push was taken out.").await.body;
    assert_has(&summary, "`test_new` passes either way");
    assert_has(&summary, "1 test fails before this push too");
    world.finish().await;
}

#[tokio::test]
async fn a_suite_that_times_out_is_narrowed_and_a_build_comes_before_the_tests_on_both_sides() {
    let settings = toml! {
        policy.run.command_time = "10s"
        [profiles.default]
        environment = false
        verify = [{ run = ["cp", "calc.py", "/tmp/built"] }, { run = ["python3", "-m", "unittest"] }]
    };
    let slow = tests(&[("test_waits", "time.sleep(600)")]);
    let world = world_with(calc().file("test_soak.py", slow), settings).await;
    // Without the build, this would fail on the base and seem to prove the change.
    let job = Job::start(&world, mending("assert os.path.exists('/tmp/built')", 2));
    let body = job.pull_request(&world).await.body;
    assert_has(&body, "unittest` passed 3 tests.");
    assert_has(&body, "only the tests near the change ran: `test_new.py` and `test_calc.py`.");
    assert_has(&body, "`test_new` passes either way");
    world.finish().await;
}
