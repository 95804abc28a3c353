//! An export in format 1. If this fails, the code is wrong: never make the fixture again.

use airlock_audit::{DetailsKey, Line};

use crate::verify;

const EXPORT: &str = include_str!("../fixtures/format-1.jsonl");
/// It has never protected anything else.
const DETAILS_KEY: &str = include_str!("../fixtures/format-1.key");
const HEAD: &str = "4:ec125b339fab5d27aa475e7e108d824f1b3b96627c047b456f83fed9f1d35ab7";
const SIGNERS: [&str; 2] = [
    "ed25519:DByxoW/2Ba/nQJQmtbHvok13bJZdTkE8sS1suNBt24M=",
    "ed25519:YGjWytLX3RHyX/sJw7eiz1OCQYxtBG1MNoJ53+P5QKU=",
];

#[test]
fn format_1_verifies_and_decrypts() {
    let parse = |line: &str| Line::parse(line.as_bytes()).unwrap().unwrap();
    let lines: Vec<_> = EXPORT.lines().map(parse).collect();
    let signers = SIGNERS.map(|signer| signer.parse().unwrap());
    assert_eq!(verify(&lines, &signers, &[&HEAD.parse().unwrap()]).unwrap().count(), 4);

    let key = DetailsKey::parse(&DETAILS_KEY.into()).unwrap();
    let opened = lines.iter().filter_map(|line| match line {
        Line::Record(record) => key.decrypt(&record.event, &record.details),
        _ => None,
    });
    let opened: Vec<_> = opened.map(|bytes| String::from_utf8(bytes).unwrap()).collect();
    assert_eq!(opened, [r#"{"reason":"mention"}"#, r#"{"tool":"read"}"#, r#"{"reason":"café"}"#]);
}
