//! Reading an export with no configuration and no server.

use insta::assert_snapshot;
use serde_json::Value;

use crate::Workdir;

const EXPORT: &str = include_str!("../../../../../core/audit/tests/fixtures/format-1.jsonl");
const DETAILS_KEY: &str = include_str!("../../../../../core/audit/tests/fixtures/format-1.key");

fn seals() -> Vec<Value> {
    let seals = EXPORT.lines().filter(|line| line.contains("signature"));
    seals.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn verify_gives_the_count_the_range_and_the_signers() {
    let dir = Workdir::new();
    dir.write("export", format!("\u{feff}{}\r\n", EXPORT.replace('\n', "\r\n")));
    let unpinned = dir.run("audit verify export");
    assert!(
        unpinned.stdout.starts_with("Verified 4 records, 1 to 4, from 2026-03-04"),
        "{unpinned}"
    );
    assert!(unpinned.stdout.contains("unpinned") && unpinned.status == 0);

    let mut line = "audit verify export".to_owned();
    for seal in seals() {
        let [key, head] = ["key", "head"].map(|field| seal[field].as_str().unwrap());
        assert!(unpinned.stdout.contains(key));
        line += &format!(" --key {key} --head {head}");
    }
    let pinned = dir.run(&line);
    assert!(pinned.status == 0 && !pinned.stdout.contains("unpinned"), "{pinned}");
}

#[test]
fn a_finding_names_the_record_and_bad_input_the_line() {
    let dir = Workdir::new();
    let verify = |text: &str| dir.pipe(text, "audit verify -");
    assert_snapshot!(verify(&EXPORT.replace("pushed", "failed")), @r"
    Broken: record 3 does not match its hash: it was changed or inserted (stdin:5)
    [exit 1]
    ");
    let first_batch = EXPORT.lines().take(4).collect::<Vec<_>>().join("\n");
    let with_head = format!("audit verify - --head {}", seals()[1]["head"].as_str().unwrap());
    assert_eq!(verify(&first_batch).status, 0);
    assert_snapshot!(dir.pipe(&first_batch, &with_head), @r"
    Broken: record 3 is missing: the log ends before the given head, record 4, so its tail was cut off
    [exit 1]
    ");
    for (text, complaint) in [
        (&EXPORT[..EXPORT.len() - 9], "stdin:7: not a line"),
        (&"x".repeat(2 << 20), "stdin:1: the line is longer"),
        ("\n", "is empty"),
    ] {
        let ran = verify(text);
        assert!(ran.status == 2 && ran.stderr.contains(complaint), "{ran}");
    }
    for line in ["audit verify nowhere", "audit verify .", "audit verify - --key 1"] {
        assert_eq!(dir.run(line).status, 2, "{line}");
    }
}

#[test]
fn show_opens_details_only_with_the_key() {
    let dir = Workdir::new();
    dir.write("export", EXPORT).write("key", DETAILS_KEY);
    assert_snapshot!(dir.run("audit show export --task 42-k7m2xq"), @r"
    RECORD  WHEN                  WRITER     RUN  WHO        WHAT       OUTCOME  DETAILS
    2       2026-03-04T10:00:02Z  gate       1    model      tool-call  ok       (encrypted)
    3       2026-03-04T10:00:03Z  publisher  1    publisher  push       pushed
    No key at hand opens the details of 1 record: give --details-key.
    [exit 0]
    ");
    let opened = dir.run("audit show export --action control --details-key key");
    assert!(opened.stdout.contains(r#"{"reason":"café"}"#), "{opened}");
    assert_eq!(dir.run("audit show export --details-key export").status, 2);
    assert_eq!(dir.pipe(EXPORT.replace("pushed", "failed"), "audit show -").status, 1);
}
