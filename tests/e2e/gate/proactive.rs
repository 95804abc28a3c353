//! Work that nobody asked for: measured first, confined, and braked.

use airlock_simulator::github::{Change, ReviewState, Thread};
use airlock_simulator::model::Step;
use serde_json::{Value, json};

use super::{HOUR, new_issue, runs, said_on, start, toml, verdict, verdicts, writing_tokens};
use crate::world::{World, fix_the_typo};

const RULES: &str = "
    [[policy.rules]]
    id = 'typo'
    instruction = 'A report of a typo.'
    paths = ['greeting.txt']
    mode = 'auto'

    [[policy.rules]]
    id = 'docs'
    instruction = 'A report of unclear documentation.'
    paths = ['docs/**']";

const TYPO: &str = "The greeting lacks an l.";
const UNCLEAR: &str = "The guide is unclear.";
const OBSERVED: &str = "would-accept rule";

fn judged(rule: &str, evidence: Option<&str>) -> Value {
    json!({"rule_id": rule, "matches": evidence.is_some(), "evidence": evidence})
}

fn answer(world: &World, event: &str, judgements: &[Value]) {
    let answer = json!({"reason": "As quoted.", "rule_assessments": judgements});
    world.model.reply_for(event, [Step::text(answer.to_string())]);
}

async fn start_with_rules() -> World {
    let world = start(RULES).await;
    answer(&world, "", &[judged("typo", None), judged("docs", None)]);
    answer(&world, TYPO, &[judged("typo", Some(TYPO)), judged("docs", None)]);
    answer(&world, UNCLEAR, &[judged("typo", None), judged("docs", Some(UNCLEAR))]);
    world
}

/// The verdict on alice's saying this on a new issue.
async fn on_saying(world: &World, text: &str) -> String {
    verdict(world, &new_issue(world).comment(&world.requester, text)).await
}

async fn operate(world: &World, command: &str) -> Value {
    let arguments: Vec<_> = command.split(' ').chain(["--json"]).collect();
    world.airlock(&arguments).await.expect(0).json()
}

#[tokio::test]
async fn rules_are_observed_and_measured() {
    let mut world = start_with_rules().await;
    let (alice, mallory) = (world.requester.clone(), world.github.user("mallory"));
    assert_eq!(verdict(&world, &world.issue.comment(&mallory, TYPO)).await, "ignored stranger");
    assert!(world.model.requests().is_empty());
    assert_eq!(on_saying(&world, "Good morning.").await, "ignored no-rule-matched");
    assert_eq!(on_saying(&world, UNCLEAR).await, OBSERVED);
    let opened = verdicts(&world, || world.repo.open_issue(&alice, "The guide", UNCLEAR));
    assert_eq!(opened.await, [OBSERVED]);

    let no = |rule| judged(rule, None);
    for (reason, judgements) in [
        ("rule-not-judged", vec![no("typo")]),
        ("rule-judged-twice", vec![no("typo"), no("typo"), no("docs")]),
        ("unknown-rule", vec![no("typo"), no("docs"), no("other")]),
        ("malformed-answer", vec![json!({"rule_id": "typo", "matches": "true"}), no("docs")]),
        ("evidence-too-short", vec![judged("typo", Some("Case of")), no("docs")]),
        ("evidence-not-in-event", vec![judged("typo", Some("made-up words")), no("docs")]),
    ] {
        let event = format!("Case of {reason}");
        answer(&world, &event, &judgements);
        assert_eq!(on_saying(&world, &event).await, format!("rejected {reason}"));
    }
    world.quiet().await;
    assert!(world.model.requests().iter().all(|request| request.tools().is_empty()));
    assert!(
        world.github.read(|state| state.bot_comments().is_empty() && state.reactions.is_empty())
    );

    let candidates = operate(&world, "candidates").await["candidates"].take();
    assert_eq!(candidates.as_array().unwrap().len(), 2);
    operate(&world, &format!("candidates mark {} right", candidates[0]["id"])).await;
    operate(&world, &format!("candidates mark {} wrong", candidates[1]["id"])).await;
    assert_eq!(
        operate(&world, "candidates precision").await["rules"],
        json!([{"rule": "docs", "candidates": 2, "right": 1, "wrong": 1, "precision": 0.5}])
    );

    world.repo.push(&alice, "topic", "Add notes", &[Change::write("notes.txt", "x\n")]).unwrap();
    let opened_at = world.issue.issue().created_at - 5 * HOUR;
    let pull = world.repo.at(opened_at).open_pull_request(&alice, "topic", "Notes", "").unwrap();
    pull.at(opened_at + 2 * HOUR).review(&mallory, ReviewState::Approved, "", &[]).unwrap();
    let [events, answers] = ["events", "answers"].map(|name| world.folder().join(name));
    let (events, answers) = (events.display(), answers.display());
    let history = operate(&world, &format!("history acme/widgets --output {events}")).await;
    assert_eq!(history["median_first_review_seconds"], 7200);
    let live = operate(&world, &format!("replay --record {answers} {events}")).await;
    let funnel = ["accepted", "would-accept", "rejected"].map(|verdict| &live["funnel"][verdict]);
    assert_eq!(funnel, [0, 2, 6], "{live}");
    let calls = world.model.requests().len();
    let recorded = operate(&world, &format!("replay --assessments {answers} {events}")).await;
    assert_eq!((recorded, world.model.requests().len()), (live, calls));

    // Nothing but assessments has spent tokens, and they are enough to hold up a request.
    world.stack.reconfigure(toml("policy.daily.tokens = 100")).await.unwrap();
    world.alice_comments("@airlock is this right?");
    world.bot_says("The day's budget is spent").await;
    world.stack.reconfigure(toml("policy.mode = 'off'")).await.unwrap();
    assert_eq!(on_saying(&world, TYPO).await, "ignored mode-off");
    assert_eq!(world.model.requests().len(), calls);
    world.finish().await;
}

async fn unasked_pull_request(world: &World) -> Thread {
    let before = world.repo.pull_requests().len();
    assert_eq!(on_saying(world, TYPO).await, "accepted rule");
    world.quiet().await;
    world.repo.thread(world.repo.pull_requests()[before].number).unwrap()
}

async fn assert_braked(world: &World, newest: &Thread, cause: &str) {
    world.quiet().await;
    let said = said_on(world, newest);
    assert!(said.contains("gone back to `observe`") && said.contains(cause), "{said}");
    let brakes = operate(world, "brakes").await;
    assert!(brakes["brakes"][0]["cause"].as_str().unwrap().contains(cause), "{brakes}");
    assert_eq!(on_saying(world, TYPO).await, OBSERVED);
}

#[tokio::test]
async fn a_rule_in_auto_keeps_to_its_paths_and_brakes_itself() {
    let mut world = start_with_rules().await;
    let alice = world.requester.clone();
    let [_, finish] = fix_the_typo();
    let stray = json!({"path": "docs/guide.md", "old": "Plese", "new": "Please"});
    world.model.script([Step::call("edit", stray), finish]);
    assert_eq!(on_saying(&world, TYPO).await, "accepted rule");
    world.quiet().await;
    let run = runs(&world).await.remove(0);
    assert_eq!(run.stop_reason.as_deref(), Some("refused"));
    assert!(run.detail.contains("docs/guide.md"), "{run:?}");
    assert_eq!(writing_tokens(&world), 0);

    world.model.script(fix_the_typo());
    unasked_pull_request(&world).await.close(&alice);
    world.quiet().await;
    let second = unasked_pull_request(&world).await;
    second.close(&alice);
    assert_braked(&world, &second, "2 of its last 2").await;

    operate(&world, "brakes release acme/widgets typo").await;
    world.stack.reconfigure(toml("policy.brake.review_baseline = '1h'")).await.unwrap();
    let third = unasked_pull_request(&world).await;
    assert_eq!(operate(&world, "brakes").await["brakes"], json!([]));
    let late = third.at(third.issue().created_at + 2 * HOUR);
    late.review(&alice, ReviewState::Approved, "", &[]).unwrap();
    assert_braked(&world, &third, "for a first review").await;
    world.bot_says("gone back to `observe`").await;
    world.finish().await;
}
