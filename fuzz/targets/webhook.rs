//! Neither its layout nor a field that GitHub adds changes what a payload means.
#![no_main]

use airlock_policy::webhook::read;
use serde_json::Value;

const EVENTS: [&str; 5] = [
    "issues",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for event in EVENTS {
        let Ok(reading) = read(event, bytes) else { continue };
        let Ok(Value::Object(mut payload)) = serde_json::from_slice(bytes) else { continue };
        payload.insert("added_later".to_owned(), true.into());
        assert_eq!(read(event, &serde_json::to_vec_pretty(&payload).unwrap()).unwrap(), reading);
    }
});
