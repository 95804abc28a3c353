#![allow(clippy::unwrap_used)]

mod details;
mod fixture;
mod lines;
mod tampering;

use airlock_audit::{Broken, Event, Head, Line, Record, Signer, SigningKey, Verified, Verifier};
use airlock_domain::Digest;
use proptest::test_runner::Config;

fn few_cases() -> Config {
    Config { cases: 128, failure_persistence: None, ..Config::default() }
}

fn signing_key() -> SigningKey {
    SigningKey::parse(&SigningKey::generate().unwrap()).unwrap()
}

fn event(who: &str) -> Event {
    Event {
        writer: "airlock_gate".into(),
        who: who.into(),
        what: "decision".into(),
        outcome: "accepted".into(),
        task: None,
        run: None,
    }
}

/// An export of batches of these sizes, and its head.
fn export(after: &Head, key: &SigningKey, who: &str, batches: &[u64]) -> (Vec<Line>, Head) {
    let (mut lines, mut head) = (vec![Line::header(after.clone())], after.clone());
    for &size in batches {
        let first = head.next_seq();
        for seq in first..first + size {
            let (at, event, details) = (format!("time {seq}"), event(who), vec![7; 5]);
            head = head.next(&at, &event, &Digest::of(&details));
            lines.push(Line::Record(Record { seq, at, event, details, hash: head.hash.clone() }));
        }
        lines.push(Line::Seal(key.seal(first, head.clone())));
    }
    (lines, head)
}

fn verify(lines: &[Line], keys: &[Signer], heads: &[&Head]) -> Result<Verified, Broken> {
    let mut verifier = Verifier::new(keys.to_vec(), heads.iter().copied().cloned().collect());
    lines.iter().try_for_each(|line| verifier.read(line))?;
    verifier.finish()
}
