//! Neither its layout nor a field that GitHub adds changes what a payload means.
#![no_main]

use airlock_github_events::{EVENTS, parse};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for event in EVENTS {
        let Ok(parsed) = parse(event, bytes) else { continue };
        let Ok(Value::Object(mut payload)) = serde_json::from_slice(bytes) else { continue };
        payload.insert("added_later".to_owned(), true.into());
        assert_eq!(parse(event, &serde_json::to_vec_pretty(&payload).unwrap()).unwrap(), parsed);
    }
});
