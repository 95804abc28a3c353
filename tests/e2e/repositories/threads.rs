//! What is read from a pull request's threads, and what may be written to them.

use airlock_simulator::github::{Change, InlineComment, ReviewState};
use airlock_simulator::model::Step;
use serde_json::json;
use toml::{Table, toml};

use super::latest_opening;
use crate::publishing::job::{Job, a_note, assert_has, git, propose, roomy, write};

const FILE: &str = ".github/workflows/chat.yml";

#[tokio::test]
async fn a_resolved_thread_does_not_reach_the_model() {
    let world = roomy(Table::new()).await;
    let opened = Job::ask(&world, a_note()).await.published(&world).await;
    let pull = world.repo.thread(opened.number).unwrap();
    let inline =
        ["Settled long ago.", "Still open."].map(|it| InlineComment::new("note.txt", 1, it));
    let review =
        pull.silently().review(&world.requester, ReviewState::Commented, "", &inline).unwrap();
    pull.reply(&world.requester, review.comments[0].id, "Settled, I agree.").unwrap();
    pull.resolve(review.comments[0].id);

    Job::ask_on(&world, &pull, propose("more.txt", "more")).await.published(&world).await;
    let briefing = latest_opening(&world).prompt().to_owned();
    assert!(briefing.contains("Still open.") && !briefing.contains("Settled"), "{briefing}");
    world.finish().await;
}

#[tokio::test]
async fn a_follow_up_says_nothing_of_the_model_s_where_that_could_start_an_exposed_job() {
    let accepted = toml! {
        [[policy.ci.accepted]]
        file = FILE
        job = "chat"
        holds = ["secret:KEY"]
    };
    let world = roomy(accepted).await;
    let alice = &world.requester;
    let opened = Job::ask(&world, a_note()).await.published(&world).await;
    let pull = world.repo.thread(opened.number).unwrap();

    for (event, in_comment, in_reply) in
        [("issue_comment", false, true), ("pull_request_review_comment", true, false)]
    {
        let workflow = format!(
            "on: {event}\npermissions: {{}}\njobs:\n  chat:\n    runs-on: ubuntu-latest\n    \
             steps:\n      - run: chat ${{{{ secrets.KEY }}}}\n"
        );
        world.repo.push(alice, "main", "Chat", &[Change::write(FILE, workflow)]).unwrap();
        let inline = [InlineComment::new("note.txt", 1, "Why?")];
        let review = pull.silently().review(alice, ReviewState::Commented, "", &inline).unwrap();
        let replies = json!([{"thread": review.comments[0].id, "text": "MODEL reply."}]);
        let finish =
            json!({"title": "More", "summary": format!("MODEL {event}"), "replies": replies});
        let script = vec![write(event, "x\n"), Step::call("finish", finish)];
        let job = Job::ask_on(&world, &pull, script).await;
        let head = job.published(&world).await.head_commit;

        let summary = format!("MODEL {event}");
        assert_eq!(pull.comments().iter().any(|it| it.body.contains(&summary)), in_comment);
        let reply =
            world.github.read(|state| state.reviews.last().unwrap().comments[0].body.clone());
        assert_eq!(reply.contains("MODEL"), in_reply, "{reply}");
        assert_has(&reply, &[head.as_str()]);
        let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
        assert_has(&read.stderr, &[&summary, "> MODEL reply."]);
    }
    world.bot_replies("MODEL reply.").await;
    world.bot_replies("left my text out").await;
    world.finish().await;
}

#[tokio::test]
async fn a_reply_is_judged_by_the_workflows_of_the_pull_request_s_own_base() {
    let world = roomy(toml! { policy = { ci = { on_exposure = "allow" } } }).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let workflow = "on: pull_request_review_comment\njobs:\n  chat:\n    runs-on: self-hosted\n    \
                    steps:\n      - run: chat\n";
    repo.push(alice, "hers", "Chat", &[Change::write(FILE, workflow)]).unwrap();
    let hers = repo.open_pull_request(alice, "hers", "Chat", "").unwrap();
    let stacked = Job::ask_on(&world, &hers, a_note()).await.published(&world).await;
    let pull = repo.thread(stacked.number).unwrap();

    let inline = [InlineComment::new("note.txt", 1, "Why?")];
    pull.silently().review(alice, ReviewState::Commented, "", &inline).unwrap();
    Job::ask_on(&world, &pull, propose("note.txt", "again")).await.published(&world).await;
    let reply = world.bot_replies("left my text out").await;
    assert!(!reply.contains("MODEL"), "{reply}");
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_is_stacked_on_a_branch_with_a_hash_in_its_name() {
    let world = roomy(Table::new()).await;
    let (alice, repo) = (&world.requester, &world.repo);
    let hers = repo.push(alice, "fix/#12", "Mine", &[Change::write("hers.txt", "x\n")]).unwrap();
    repo.push(alice, "fix/other", "Other", &[Change::write("other.txt", "x\n")]).unwrap();
    let pull = repo.open_pull_request(alice, "fix/#12", "Fix it", "").unwrap();

    let stacked = Job::ask_on(&world, &pull, a_note()).await.published(&world).await;
    assert_eq!(stacked.base, "fix/#12");
    assert_eq!(git(&world, &["rev-parse", &format!("{}^", stacked.head)]), hers.as_str());
    world.finish().await;
}
