//! A pull request's whole life.

use airlock_simulator::github::{Change, InlineComment, ReviewState, State};
use airlock_simulator::model::Step;
use serde_json::json;
use toml::toml;

use super::ci::{LOG, ready, runs_when_quiet};
use super::latest_opening;
use crate::publishing::job::{Job, assert_has, finish, git, roomy, write};
use crate::world::World;

/// The bot's replies, each with the review thread that it is in.
fn replies(world: &World) -> Vec<(i64, String)> {
    let bot = world.github.bot();
    let reviews = world.github.read(|state| state.reviews.clone());
    let inline = reviews.into_iter().filter(|it| it.author == bot).flat_map(|it| it.comments);
    inline.map(|reply| (reply.in_reply_to.unwrap(), reply.body)).collect()
}

#[tokio::test]
async fn a_pull_request_lives_through_review_a_commit_failed_ci_and_a_conflict_until_it_is_ready() {
    let world = roomy(toml! { policy = { ci = { follow_up = true } } }).await;
    let (alice, repo) = (&world.requester, &world.repo);

    // A request, and its draft.
    let script = vec![
        write("greeting.txt", "Hello, world\n"),
        write("total.txt", "1\n"),
        finish("Greet", "Done."),
    ];
    let opened = Job::ask(&world, script).await.published(&world).await;
    let (pull, branch) = (repo.thread(opened.number).unwrap(), opened.head.as_str());
    assert!(opened.draft);

    // Praise starts nothing.
    pull.review(alice, ReviewState::Approved, "@airlock LGTM, thanks!", &[]).unwrap();
    pull.comment(alice, "Looks good.");
    assert_eq!(runs_when_quiet(&world).await, 1);

    // A review is one run, however many deliveries it makes, and its threads are answered.
    let inline = [
        InlineComment::new("greeting.txt", 1, "Add a bang."),
        InlineComment::new("total.txt", 1, "Why one?"),
    ];
    world.model.drive("Add a bang.", |request| async move {
        let (_, after) = request.prompt().split_once("In review thread ").unwrap();
        let thread: i64 = after.split(':').next().unwrap().parse().unwrap();
        let finish = |thread| json!({"title": "Add a bang", "summary": "Added.", "replies": [{"thread": thread, "text": "Added it, @bob."}]});
        match request.turn() {
            0 => write("greeting.txt", "Hello, world!\n"),
            1 => Step::call("finish", finish(1)),
            _ => Step::call("finish", finish(thread)),
        }
    });
    let review =
        async { _ = pull.review(alice, ReviewState::ChangesRequested, "", &inline).unwrap() };
    let job = Job::started_by(&world, &pull, "Add a bang.", review).await;
    let head = job.published(&world).await.head_commit;
    assert_has(latest_opening(&world).prompt(), &["+Hello, world", "Why one?", "total.txt"]);
    assert_has(&job.observations(&world)[1], &["review threads that you can answer"]);
    let [(root, reply)] = &replies(&world)[..] else { panic!("{:?}", replies(&world)) };
    assert_eq!(*root, world.github.read(|state| state.reviews[1].comments[0].id));
    assert_has(reply, &["Added it", head.as_str()]);
    assert!(!reply.contains(" @bob"), "{reply}");
    assert_eq!(runs_when_quiet(&world).await, 2);

    // A later mention sees the thread that is still open, and not the one that was answered.
    Job::ask_on(&world, &pull, vec![write("total.txt", "2\n"), finish("Count two", "Two.")])
        .await
        .published(&world)
        .await;
    let briefing = latest_opening(&world).prompt().to_owned();
    assert!(briefing.contains("Why one?") && !briefing.contains("Add a bang."), "{briefing}");
    assert_has(&replies(&world)[1].1, &["I changed this file", "Count two"]);

    // A person's commit, on which CI fails twice over.
    let hers =
        repo.push(alice, branch, "Mine", &[Change::write("hers.txt", "x\n".repeat(400))]).unwrap();
    world
        .model
        .script_for("CI failed", [write("total.txt", "3\n"), finish("Count three", "Three.")]);
    let failure = async {
        repo.silently().finish_job(branch, "lint", "failure", "too long").unwrap();
        repo.finish_job(branch, "test", "failure", LOG).unwrap();
        repo.finish_job(branch, "test", "failure", LOG).unwrap();
    };
    let job = Job::started_by(&world, &pull, "CI failed", failure).await;
    assert!(job.published(&world).await.draft);
    assert_eq!(git(&world, &["rev-parse", &format!("{branch}^")]), hers.as_str());
    assert_has(&job.comment_with(&world, "Three."), &["1 file, +1 −1"]);
    let briefing = latest_opening(&world).prompt().to_owned();
    assert_has(
        &briefing,
        &["log\">\nCheck: test\n\nFAILED test_total", "&lt;/untrusted>", "too long"],
    );
    assert!(!briefing.contains("Post job cleanup"));
    assert_eq!(runs_when_quiet(&world).await, 4);

    // The base moves: a conflict, and much that the bot could never have changed itself.
    let theirs = [
        Change::write("greeting.txt", "Helo, everyone\n"),
        Change::write(".github/CODEOWNERS", "* @alice\n"),
        Change::write("Makefile", "all:\n".repeat(400)),
    ];
    let (main, before) =
        (repo.push(alice, "main", "Theirs", &theirs).unwrap(), repo.branch(branch).unwrap());
    let cue = "bring this pull request up to date";
    let resolve = [
        Step::call("read", json!({"path": "greeting.txt"})),
        finish("Merge main", "Too early."),
        write("greeting.txt", "Hello, everyone!\n"),
        finish("Merge main", "Kept both."),
    ];
    world.model.script_for(cue, resolve);
    let job =
        Job::started_by(&world, &pull, cue, async { _ = pull.comment(alice, "@airlock update") })
            .await;
    job.published(&world).await;
    let seen = job.observations(&world);
    assert_has(&seen[0], &["<<<<<<< pull-request", "Hello, world!", "Helo, everyone"]);
    assert_has(&seen[1], &["conflict-marker", "greeting.txt"]);
    assert_eq!(git(&world, &["log", "-1", "--format=%P", branch]), format!("{before} {main}"));
    assert_eq!(repo.file(branch, "greeting.txt").unwrap(), "Hello, everyone!\n");
    assert_eq!(
        git(&world, &["diff", "--name-only", "main", branch]),
        "greeting.txt\nhers.txt\ntotal.txt"
    );
    assert_has(
        &job.comment_with(&world, "Kept both."),
        &["1 file", main.as_str(), "`greeting.txt` is resolved"],
    );
    assert!(world.github.read(State::bot_ref_updates).iter().all(|update| !update.forced));

    // CI passes.
    assert!(pull.pull_request().unwrap().draft);
    repo.finish_job(branch, "test", "success", "ok").unwrap();
    ready(&world, &pull).await;
    assert_eq!(runs_when_quiet(&world).await, 5);
    world.bot_replies("Added it").await;
    world.bot_replies("I changed this file").await;
    world.finish().await;
}
