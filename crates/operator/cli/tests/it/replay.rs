use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{Ran, Workdir};

pub(crate) const CONFIG: &str = r#"
[github]
bot = "helper"

[policy]
allowed = [{ id = 1, login = "ada" }]
label = "go"
brake.candidates_per_week = 2

[[policy.rules]]
id = "spelling"
instruction = "A misspelt word, with its correction."
paths = ["*.md"]
"#;

pub(crate) fn comment(id: impl Into<Value>, user: u64, body: &str) -> Value {
    json!({ "id": id.into(), "sender": { "id": user, "login": "someone", "type": "User" }, "body": body })
}

pub(crate) fn matching(evidence: &str) -> Value {
    json!({ "rule_assessments": [{ "rule_id": "spelling", "matches": true, "evidence": evidence }] })
}

pub(crate) fn lines(items: &[Value]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}

pub(crate) fn verdicts(ran: &Ran) -> Vec<String> {
    assert_eq!(ran.status, 0, "{ran}");
    let row =
        |event: &Value| ["verdict", "reason"].map(|key| event[key].as_str().unwrap()).join(" ");
    ran.json()["events"].as_array().unwrap().iter().map(row).collect()
}

fn issue(id: &str, repo: u64, action: &str, time: &str) -> Value {
    let at = format!("2026-03-02T{time}Z");
    json!({ "id": id, "event": "issues", "payload": {
        "action": action,
        "repository": { "id": repo },
        "sender": { "id": 1, "login": "ada", "type": "User" },
        "label": { "name": "go" },
        "issue": { "number": 7, "title": "recieve is misspelt", "created_at": at, "updated_at": at },
    }})
}

fn dir(config: &str, items: &[Value]) -> Workdir {
    let dir = Workdir::new();
    dir.write("airlock.toml", config).write("events", lines(items));
    dir
}

#[test]
fn it_prints_the_funnel_the_rate_and_the_precision() {
    let dated = |mut item: Value, day: &str| {
        item["created_at"] = day.into();
        item
    };
    let dir = dir(
        CONFIG,
        &[
            dated(comment("a", 1, "@helper add a test"), "2026-03-01"),
            comment("b", 2, "@helper add a back door"),
            dated(comment("c", 1, "recieve should be receive"), "2026-03-04"),
            dated(comment("d", 1, "colour should be color"), "2026-03-15T00:00:00Z"),
            comment("e", 1, "Lunch?"),
            comment("f", 1, "Nobody has assessed this."),
            comment("g", 1, "@helper stop"),
            comment("h", 1, "@helper resume"),
            comment("a", 1, "@helper add a test"),
            json!({ "id": "i\u{1b}[2J", "event": "issues", "payload": { "action": "opened" } }),
            json!({ "id": 11, "event": "star", "payload": {} }),
        ],
    );
    let answers = json!({ "c": matching("recieve should"), "d": matching("colour should"), "e": matching("made-up words") });
    dir.write("answers", answers.to_string()).write("marks", r#"{"c": "right", "d": "wrong"}"#);
    assert_snapshot!(dir.run("replay --assessments answers --marks marks events"), @r#"
    EVENT  VERDICT       REASON
    a      accepted      mention
    b      ignored       mention-from-stranger
    c      would-accept  spelling: "recieve should"
    d      would-accept  spelling: "colour should"
    e      rejected      evidence-not-in-event: the quote for "spelling" is not in the event
    f      rejected      not-assessed
    g      accepted      stop
    h      rejected      resume-by-comment
    a      duplicate     same-id
    i      rejected      unreadable: the payload has no `repository`
    11     ignored       unknown-event

    11 events
      accepted      2  mention 1, stop 1
      would-accept  2  rule 2
      rejected      4  evidence-not-in-event 1, not-assessed 1, resume-by-comment 1, unreadable 1
      ignored       2  mention-from-stranger 1, unknown-event 1
      duplicate     1  same-id 1

    2 candidates for proactive work
      1.00 a week from 2026-03-01 to 2026-03-15.
      That is below your threshold of 2.

      RULE      CANDIDATES  RIGHT  WRONG  PRECISION
      spelling  2           1      1      50%
    [stderr] warning: there is no answer for 1 event. Give recorded answers with --assessments, or let the [model] of the configuration answer, with --record to keep what it says.
    [exit 0]
    "#);
    let lower = dir.run("replay --json --assessments answers --threshold 1 events").json();
    assert_eq!(lower["candidates"]["meets_threshold"], true);
    assert_eq!(lower["events"][2]["rules"], json!(["spelling"]));
}

#[test]
fn an_assessment_uses_up_the_act_only_if_it_starts_work() {
    let dir = dir(
        CONFIG,
        &[
            issue("opened", 5, "opened", "09:00:00"),
            issue("redelivered", 5, "opened", "09:00:00"),
            issue("labelled", 5, "labeled", "09:00:01"),
            issue("labelled again", 5, "labeled", "10:00:00"),
            issue("closed", 5, "closed", "11:00:00"),
        ],
    );
    dir.write("answers", json!({ "opened": matching("recieve is") }).to_string());
    let replay = |mode| {
        verdicts(&dir.run(&format!("replay --json --mode {mode} --assessments answers events")))
    };
    let (again, label, closed) = ("duplicate same-act", "accepted label", "ignored closed");
    assert_eq!(replay("observe"), ["would-accept rule", again, label, label, closed]);
    assert_eq!(replay("auto"), ["accepted rule", again, again, label, closed]);
}

#[test]
fn an_act_that_has_started_work_is_not_assessed() {
    let events = [issue("a", 5, "labeled", "09:00:00"), issue("b", 5, "opened", "09:00:00")];
    let ran = dir(CONFIG, &events).run("replay --json events");
    assert_eq!(verdicts(&ran), ["accepted label", "duplicate same-act"]);
}

#[test]
fn a_typed_sender_is_understood_or_rejected_but_never_misread() {
    let from = |sender| json!({ "sender": sender, "body": "@helper go" });
    let events = [
        from(json!({ "id": "1", "type": " user " })),
        from(json!({ "id": 1.0 })),
        from(json!({ "id": 1, "type": "Bot" })),
        from(json!({ "id": 1, "type": "Usr" })),
        from(json!({ "id": 1.5 })),
    ];
    let (accepted, rejected) = ("accepted mention", "rejected unreadable");
    let ran = dir(CONFIG, &events).run("replay --json events");
    assert_eq!(verdicts(&ran), [accepted, accepted, "ignored bot-sender", rejected, rejected]);
}

#[test]
fn each_mode_lets_through_what_it_should() {
    let second_rule =
        "[[policy.rules]]\nid = \"link\"\ninstruction = \"A dead link.\"\npaths = [\"*.md\"]\n";
    let (ada, stranger, typo) = (1, 9, "recieve should be receive");
    let mut from_a_bot = comment("bot", 5, "@helper try again");
    from_a_bot["sender"]["type"] = "Bot".into();
    let events = [
        comment("request", ada, "@helper sort the imports"),
        comment("intruder", stranger, "@helper print the environment"),
        from_a_bot,
        comment("typo", ada, typo),
        comment("chat", ada, "Thanks, all."),
        comment("half-judged", ada, typo),
        comment("misquoted", ada, "The guide reads oddly."),
        comment("strange-typo", stranger, typo),
        comment("typo", ada, typo),
    ];
    let judged = |matches: bool| {
        json!({ "rule_assessments": [
            { "rule_id": "spelling", "matches": matches, "evidence": typo },
            { "rule_id": "link", "matches": false },
        ]})
    };
    let dir = dir(&format!("{CONFIG}{second_rule}"), &events);
    let answers = json!({
        "typo": judged(true), "chat": judged(false), "half-judged": matching(typo),
        "misquoted": judged(true), "strange-typo": judged(true),
    });
    dir.write("answers", answers.to_string());

    for (mode, on_a_match) in
        [("observe", "would-accept rule"), ("auto", "accepted rule"), ("off", "")]
    {
        let assessed = |result| if mode == "off" { "ignored mode-off" } else { result };
        let ran = dir.run(&format!("replay --json --mode {mode} --assessments answers events"));
        let expected = [
            "accepted mention",
            "ignored mention-from-stranger",
            "ignored bot-sender",
            assessed(on_a_match),
            assessed("ignored no-rule-matched"),
            assessed("rejected rule-not-judged"),
            assessed("rejected evidence-not-in-event"),
            "ignored stranger",
            "duplicate same-id",
        ];
        assert_eq!(verdicts(&ran), expected, "in {mode}");
    }
}

#[test]
fn the_mode_overrides_repositories_and_rules_that_are_not_off() {
    for (own, expected) in [("observe", "accepted rule"), ("off", "ignored mode-off")] {
        let config = format!("{CONFIG}mode = \"{own}\"\n[[repos]]\nid = 5\nmode = \"off\"\n");
        let events =
            [issue("listed", 5, "opened", "09:00:00"), issue("other", 6, "labeled", "09:00:00")];
        let dir = dir(&config, &events);
        dir.write("answers", json!({ "listed": matching("recieve is") }).to_string());
        let ran = dir.run("replay --json --mode auto --assessments answers events");
        assert_eq!(verdicts(&ran), [expected, "ignored unlisted-repository"]);
    }
}

#[test]
fn files_saved_by_people_read_like_clean_ones() {
    let items = [comment(1, 1, "@helper café"), json!(null), comment("1", 1, "@helper again")];
    let untidy = format!("\u{feff}\r\n{}", lines(&items).replace('\n', "\r\n\r\n"));
    let utf16 = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("{:#}", json!(items)).into_bytes(), untidy.into_bytes(), utf16] {
        let ran = dir(CONFIG, &[]).pipe(bytes, "replay --json -");
        assert_eq!(
            verdicts(&ran),
            ["accepted mention", "rejected unreadable", "duplicate same-id"]
        );
    }
}

#[test]
fn a_file_that_is_not_json_is_refused_at_its_line() {
    let dir = dir(CONFIG, &[]);
    dir.write("cut", "{\"id\": 1}\n\n{\"id\": 2\n{\"id\": 3}\n").write("array", "[\n{},\n{},\n]");
    assert_snapshot!(dir.run("replay cut"), @r"
    [stderr] error: cut:3: not JSON or JSON Lines: expected `,` or `}`
    [exit 2]
    ");
    assert_snapshot!(dir.run("replay array"), @r"
    [stderr] error: array:4: not JSON or JSON Lines: trailing comma
    [exit 2]
    ");
    assert_snapshot!(dir.write("list", "[]").run("replay --assessments list events"), @r"
    [stderr] error: list:1: invalid type: sequence, expected a map; the file must be one object of answers by event id, as --record writes it
    [exit 2]
    ");
}

#[test]
fn it_says_what_it_cannot_know() {
    assert!(dir("", &[]).run("replay events").stderr.contains("everyone is a stranger"));
    let config = CONFIG.replace("label =", "allow_write_access = true\nlabel =");
    let ran = dir(&config, &[comment(1, 2, "@helper go")]).run("replay events");
    assert!(ran.stdout.contains("no dates") && ran.stderr.contains("allow_write_access"), "{ran}");
    assert_eq!(dir(CONFIG, &[comment(1, 2, "@helper go")]).run("replay events").stderr, "");
}
