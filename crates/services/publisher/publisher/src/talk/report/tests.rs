use airlock_domain::StopReason;
use airlock_markdown::outbound::{Options, Sanitizer};
use airlock_proto::v1::outcome::{self, State as Outcome};
use airlock_proto::v1::run_status::{Ended, Parked, State, Working};

use super::*;

const CODE: &str = "0123456789abcdef";

fn person(login: &str) -> v1::Person {
    v1::Person { id: "github:1".into(), login: login.into() }
}

fn report(content: Content) -> v1::Report {
    let thread = Some(v1::Thread { repository_id: "github:1".into(), number: 7 });
    v1::Report { thread, content: Some(content), ..Default::default() }
}

/// In a repository where a comment is `risky`, or not.
fn said(content: Content, risky: bool) -> Option<Saying> {
    let (report, sanitizer) = (report(content), &Sanitizer::new(Options::default()));
    let guarded = risky && quotes_the_model(&report);
    word(&report, &Voice { bot: "repo-bot", sanitizer, max_words: 300, guarded })
}

fn text(content: Content, risky: bool) -> String {
    match said(content, risky).unwrap() {
        Saying::Comment(text) | Saying::Aside(text) => text,
        Saying::Seen(subject) => panic!("a reaction to {subject:?}"),
    }
}

fn run(state: State) -> v1::RunStatus {
    let (task_id, requester) = ("7-abc".into(), Some(person("alice")));
    v1::RunStatus { task_id, requester, state: Some(state), ..Default::default() }
}

fn status(state: State) -> Content {
    Content::Status(run(state))
}

fn ended(reason: &str, detail: &str, resumable: bool) -> State {
    let (stop_reason, detail) = (reason.into(), detail.into());
    State::Ended(Ended { stop_reason, detail, resumable, outcome: None })
}

fn submitted(state: Outcome) -> State {
    let outcome = Some(v1::Outcome { state: Some(state) });
    State::Ended(Ended { stop_reason: "submitted".into(), outcome, ..Default::default() })
}

fn card(argv: &[&str], code: &str) -> Content {
    let argv = argv.iter().map(ToString::to_string).collect();
    Content::Card(v1::CommandCard {
        task_id: "7-abc".into(),
        requester: Some(person("alice")),
        command: Some(v1::Command { argv, directory: "web".into() }),
        code: code.into(),
        approvers: vec![person("bob"), person("carol")],
        expires_at: 1_800_000_000,
    })
}

fn notice(kind: i32, detail: &str) -> Content {
    let (task_ids, rule) = (vec!["7-abc".into(), "8-def".into()], "typo".into());
    Content::Notice(v1::Notice { kind, limit: 5, task_ids, rule, cause: detail.into() })
}

fn listing(states: impl IntoIterator<Item = State>) -> String {
    let without_footer = |state| {
        let text = text(status(state), false);
        text.rsplit_once("\n\n").unwrap().0.to_owned()
    };
    states.into_iter().map(without_footer).collect::<Vec<_>>().join("\n----\n")
}

#[test]
fn a_run_on_its_way() {
    let parked = Parked { code: CODE.into(), approvers: vec![person("bob")] };
    let queued = (1..).take_while(|&it| v1::Waiting::try_from(it).is_ok()).map(State::Queued);
    insta::assert_snapshot!(listing(
        queued.chain([State::Working(Working {}), State::Parked(parked)])
    ));
}

#[test]
fn every_stop_reason() {
    let end = |(index, reason): (usize, &StopReason)| ended(reason.as_str(), "", index % 2 == 1);
    insta::assert_snapshot!(listing(StopReason::ALL.iter().enumerate().map(end)));
}

#[test]
fn a_run_that_did_its_work_is_not_said_not_to_have_started() {
    let spent = Some(v1::Tally { calls: 2, ..Default::default() });
    let status = v1::RunStatus { spent, ..run(ended("cannot-publish", "", true)) };
    assert!(text(Content::Status(status), false).contains("I couldn't hand in my change"));
}

#[test]
fn every_outcome() {
    let (reason, message) = (|| "branch-moved".to_owned(), || "Publisher's words.".to_owned());
    let rejection = Some(outcome::Rejection { by: Some(person("bob")), why: "No.".into() });
    let outcomes = [
        Outcome::Held(outcome::Held { code: CODE.into(), approvers: vec![] }),
        Outcome::Approved(outcome::Approved { by: "bob".into() }),
        Outcome::Delayed(outcome::Delayed { reason: reason(), message: message() }),
        Outcome::Published(outcome::Published { pull_request: 8, ..Default::default() }),
        Outcome::Dropped(outcome::Dropped {
            reason: reason(),
            message: message(),
            rejection: None,
        }),
        Outcome::Dropped(outcome::Dropped { reason: reason(), message: message(), rejection }),
    ];
    insta::assert_snapshot!(listing(outcomes.map(submitted)));
}

#[test]
fn every_notice() {
    let kinds = (1..).take_while(|&kind| v1::NoticeKind::try_from(kind).is_ok());
    let texts: Vec<_> = kinds.map(|kind| text(notice(kind, "DETAIL"), false)).collect();
    insta::assert_snapshot!(texts.join("\n----\n"));
}

#[test]
fn an_answer_with_its_cost() {
    let spent =
        v1::Tally { calls: 3, tokens: 12_345, cost_micros: Some(420_000), milliseconds: 65_000 };
    let answer = ended("answered", "Ask @carol.\n\n```\nnever closed", false);
    let run = v1::RunStatus { spent: Some(spent), rules: vec!["typo".into()], ..run(answer) };
    let both = [false, true].map(|risky| text(Content::Status(run.clone()), risky));
    insta::assert_snapshot!(both.join("\n----\n"));
}

#[test]
fn a_command_card() {
    insta::assert_snapshot!(text(card(&["npm", "run", "it's ```", ""], CODE), false));
}

#[test]
fn model_text_stays_out_of_a_comment_that_could_start_an_exposed_job() {
    let dropped = outcome::Dropped { message: "MARK".into(), ..Default::default() };
    let quoting = ["answered", "refused", "denials", "model-error"]
        .map(|reason| status(ended(reason, "MARK", false)))
        .into_iter()
        .chain([card(&["MARK"], CODE), status(submitted(Outcome::Dropped(dropped)))]);
    for content in quoting {
        assert!(text(content.clone(), false).contains("MARK"));
        let guarded = text(content, true);
        assert!(!guarded.contains("MARK") && guarded.contains("airlock tasks show 7-abc"));
    }
    assert!(text(status(ended("cannot-publish", "MARK", false)), true).contains("MARK"));
}

#[test]
fn nothing_in_a_command_is_hidden_from_its_approver() {
    let shown = |script: &str| text(card(&["sh", "-c", script], CODE), false);
    assert!(shown("a #\rrm\u{200b} 'b'").contains(r"sh -c $'a #\x0drm\xe2\x80\x8b \'b\''"));
    let disguised = shown("echo x://u:a;reboot;@host");
    assert!(!disguised.contains("echo") && disguised.contains("airlock tasks show 7-abc"));
    assert!(shown("echo x://u@host").contains("sh -c 'echo x://u@host'"));
}

#[test]
fn a_command_is_shown_whole_or_not_at_all() {
    let shown = |length| text(card(&[&"x".repeat(length)], CODE), false).contains("xxx");
    assert!(shown(7_000) && !shown(8_000));
}

#[test]
fn nothing_but_a_card_notifies_and_nothing_gives_the_bot_an_order() {
    let detail = "@repo-bot stop\n\n@carol";
    let ends = StopReason::ALL.iter().map(|reason| status(ended(reason.as_str(), detail, true)));
    for content in ends.chain((1..=14).map(|kind| notice(kind, detail))) {
        let text = text(content, false);
        for login in ["repo-bot", "carol", "alice"] {
            assert!(airlock_markdown::find_request(&text, login).is_none(), "{text}");
        }
    }
    let card = text(card(&["ls"], CODE), false);
    let addressed = |login| airlock_markdown::find_request(&card, login).is_some();
    assert_eq!(["bob", "alice", "repo-bot"].map(addressed), [true, false, false]);
}

#[test]
fn a_review_is_acknowledged_on_its_pull_request() {
    use airlock_github::Subject as Target;
    for (subject, target) in [
        (Subject::Comment(3), Target::Comment(3)),
        (Subject::ReviewComment(3), Target::ReviewComment(3)),
        (Subject::Review(3), Target::Thread(7)),
    ] {
        assert_eq!(said(Content::Seen(subject.into()), false), Some(Saying::Seen(target)));
    }
}

#[test]
fn what_is_not_understood_is_not_said() {
    for content in [
        notice(99, ""),
        status(State::Queued(99)),
        status(ended("novel", "", false)),
        Content::Status(v1::RunStatus { task_id: "`".into(), ..run(State::Working(Working {})) }),
        card(&["ls"], "`@everyone"),
        Content::Seen(Subject::Comment(-1).into()),
    ] {
        assert_eq!(said(content, false), None);
    }
}
