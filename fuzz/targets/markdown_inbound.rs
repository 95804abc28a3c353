//! Filtering twice equals filtering once, and nothing that reorders text is left.
#![no_main]

use airlock_markdown::inbound::sanitize;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let once = sanitize(&String::from_utf8_lossy(bytes));
    assert!(!once.contains(['\0', '\u{202E}']), "{once:?}");
    assert_eq!(sanitize(&once), once);
});
