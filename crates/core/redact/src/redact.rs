//! Replaces credentials with a marker.

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use crate::find;

/// The marker that replaces a credential.
pub const REDACTED: &str = "[redacted]";

/// A shorter value would match inside ordinary words, and the markers would reveal it.
const MIN_VALUE_BYTES: usize = 8;

/// Redacts the well-known formats of credentials, and the exact values that a process holds.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<[String]>,
}

impl Redactor {
    /// Each value is trimmed. One of fewer than 8 bytes is ignored.
    pub fn new(known_values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let values = known_values.into_iter().map(|value| value.as_ref().trim().to_owned());
        Self { known: values.filter(|value| value.len() >= MIN_VALUE_BYTES).collect() }
    }

    /// `text` with [`REDACTED`] for each credential. It is borrowed if there was none.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        // A marker makes a new word boundary, so an adjacent credential may match only afterwards.
        while let Some(redacted) = self.redact_once(&text) {
            text = Cow::Owned(redacted);
        }
        text
    }

    fn redact_once(&self, text: &str) -> Option<String> {
        // Earlier markers count as matches, so that a value that overlaps one merges with it.
        let values = self.known.iter().map(String::as_str).chain([REDACTED]);
        let mut ranges: Vec<Range<usize>> = values
            .flat_map(|value| text.match_indices(value))
            .map(|(start, value)| start..start + value.len())
            .chain(find(text).map(|found| found.range))
            .collect();
        if ranges.is_empty() {
            return None;
        }
        ranges.sort_by_key(|range| range.start);

        let mut redacted = String::with_capacity(text.len());
        let mut done = 0;
        for range in ranges {
            if range.start >= done {
                redacted.push_str(&text[done..range.start]);
                redacted.push_str(REDACTED);
            }
            done = done.max(range.end);
        }
        redacted.push_str(&text[done..]);
        (redacted != text).then_some(redacted)
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").field("known_values", &self.known.len()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::tests::token;

    #[track_caller]
    fn check(known: &[&str], text: &str, expected: &str) {
        let redactor = Redactor::new(known);
        assert_eq!(redactor.redact(text), expected);
        assert!(matches!(redactor.redact(expected), Cow::Borrowed(_)), "not idempotent");
    }

    #[test]
    fn formats_and_known_values_are_redacted() {
        let text = format!("{} and open sesame!", token("ghp_", 36));
        check(&["open sesame\n"], &text, "[redacted] and [redacted]!");
        check(&[], &format!("nats://a:{}@bus", token("", 12)), "nats://a:[redacted]@bus");
    }

    #[test]
    fn overlapping_values_leave_nothing_behind() {
        check(&["one two three", "three four"], "(one two three four)", "([redacted])");
    }

    #[test]
    fn a_credential_that_touches_another_is_redacted_too() {
        check(&["opensesame"], &token("opensesamesk-", 48), "[redacted][redacted]");
    }

    #[test]
    fn short_values_and_parts_of_the_marker_do_no_harm() {
        check(&["", "the"], "the theme", "the theme");
        check(&["redacted"], "it is redacted", "it is [redacted]");
    }

    #[test]
    fn debug_shows_no_value() {
        let shown = format!("{:?}", Redactor::new(["open sesame"]));
        assert_eq!(shown, "Redactor { known_values: 1 }");
    }
}
