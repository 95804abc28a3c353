//! From a file's bytes to a document, within bounds.

use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;

use crate::MAX_FILE_BYTES;

pub(crate) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} KiB", MAX_FILE_BYTES / 1024));
    }
    // A byte order mark overrides the encoding given here, and is dropped.
    let (text, _, malformed) = UTF_8.decode(bytes);
    if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        let line = text[..at].matches('\n').count() + 1;
        return Err(format!("line {line}: it is not UTF-8, nor UTF-16 with a byte order mark"));
    }
    if text.trim().is_empty() {
        return Err("it is empty, or could not be fetched".to_owned());
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: 32,
            max_nodes: 100_000,
            max_total_scalar_bytes: 8 * MAX_FILE_BYTES,
            // One anchor for a step that every job repeats is ordinary in a workflow.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 },
    };
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| explain(&error, &text))
}

fn explain(error: &serde_saphyr::Error, text: &str) -> String {
    let Some(line) = error.location().map(|location| location.line()) else {
        return error.to_string();
    };
    // The parser blames the value before a line that is indented with a tab.
    let tabbed = text.lines().zip(1..).find(|(content, number)| {
        (line..=line + 1).contains(number) && content.trim_start_matches(' ').starts_with('\t')
    });
    match tabbed {
        Some((_, number)) => {
            format!("line {number}: it is indented with a tab, and YAML needs spaces")
        }
        None => format!("line {line}: {error}"),
    }
}
