//! The stored form. Rows with this JSON exist, so it must go on reading.

use airlock_domain::ErrorCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

const CODE: &str = "0123456789abcdef";

#[track_caller]
fn round_trips<T: Serialize + DeserializeOwned>(stored: Value) {
    let read: T = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(read).unwrap(), stored);
}

fn bob() -> Value {
    json!({"id": 2, "login": "bob"})
}

#[test]
fn outcomes() {
    let rejection = json!({"by": bob(), "why": "No."});
    for stored in [
        json!({"state": "held", "code": CODE, "approvers": [bob()]}),
        json!({"state": "approved", "by": "bob"}),
        json!({"state": "delayed", "reason": "rate-limited", "message": "Later."}),
        json!({"state": "published", "pull_request": 8, "url": "u", "commit": "a".repeat(40)}),
        json!({"state": "dropped", "reason": "expired", "message": "", "rejection": null}),
        json!({"state": "dropped", "reason": "rejected", "message": "", "rejection": rejection}),
    ] {
        round_trips::<Outcome>(stored);
    }
}

#[test]
fn a_code_that_no_longer_exists_still_reads() {
    let stored = json!({"state": "dropped", "reason": "retired", "message": "Gone."});
    let read: Outcome = serde_json::from_value(stored).unwrap();
    assert_eq!(read, Outcome::Dropped(Dropped::new(ErrorCode::Unknown, "Gone.")));
}

#[test]
fn statuses() {
    let outcome = json!({"state": "approved", "by": "bob"});
    for phase in [
        json!({"state": "queued", "waiting": "daily-budget"}),
        json!({"state": "working"}),
        json!({"state": "parked", "code": CODE, "approvers": [bob()]}),
        json!({
            "state": "ended", "reason": "submitted", "detail": "", "resumable": false,
            "outcome": outcome,
        }),
    ] {
        round_trips::<Content>(json!({"status": {
            "task": "7-abc", "requester": bob(), "rules": ["typo"], "phase": phase,
            "spent": {"calls": 1, "tokens": 2, "cost_micros": null, "milliseconds": 3},
            "sandbox_warnings": [{"kind": "stale-image", "subject": "Cargo.lock"}],
        }}));
    }
}

#[test]
fn reactions_notices_and_cards() {
    for stored in [
        json!({"seen": "opening"}),
        json!({"seen": {"review-comment": 3}}),
        json!({"seen": {"assignment": 2}}),
        json!({"notice": {"kind": "edited"}}),
        json!({"notice": {"kind": "follow-up-limit", "limit": 5}}),
        json!({"notice": {"kind": "halted", "landed": ["7-abc"]}}),
        json!({"notice": {"kind": "braked", "rule": "typo", "cause": "Too many."}}),
        json!({"card": {
            "task": "7-abc", "requester": bob(), "command": {"argv": ["ls"], "directory": ""},
            "code": CODE, "approvers": [], "expires_at": "2027-01-15T08:00:00Z",
        }}),
    ] {
        round_trips::<Content>(stored);
    }
}
