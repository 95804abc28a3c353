//! A request is the author's own words, and text in a code block is never one.
#![no_main]

use airlock_markdown::{code_block, find_request};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Some(request) = find_request(&text, "airlock") {
        assert!(text.to_ascii_lowercase().contains("airlock"));
        assert!(text.contains(&request.rest) && request.rest.starts_with(&request.rest_of_line));
    }
    assert_eq!(find_request(&code_block("", &text), "airlock"), None);
});
