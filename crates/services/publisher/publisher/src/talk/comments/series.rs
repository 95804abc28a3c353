//! A text that may be too long for one comment: its parts, and then a last comment that refers to
//! them. The last is written only after every part, so whoever can read it can read them all.

use crate::talk::guard::Guarded;

/// Only this version of a series adds comments. A later one edits those that are there.
pub(crate) const FIRST_VERSION: i64 = 1;
/// Replaces a part that is there while the whole cannot be shown.
pub(super) const WITHDRAWN: &str =
    "This part of a diff is no longer shown. `airlock tasks diff` has the whole change.";
const KEY_PREFIX: &str = "series:";
/// The hidden line before a part's marker.
const PART: &str = "<!-- airlock part -->";
/// The hidden line before the marker of a last comment that does not refer to the parts.
const ALONE: &str = "<!-- airlock alone -->";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Series {
    /// Each fits in a comment, and may have a model's text. With none, this is an ordinary comment.
    pub(crate) parts: Vec<String>,
    pub(crate) last: Guarded,
    /// Stands for `last` where the parts are not all there.
    pub(crate) alone: String,
}

impl From<Guarded> for Series {
    fn from(last: Guarded) -> Self {
        Self { parts: Vec::new(), alone: last.text.clone(), last }
    }
}

impl Series {
    /// Puts `heading` on the last comment, in each of its forms.
    pub(crate) fn under(self, heading: &str) -> Self {
        let alone = format!("{heading}\n\n{}", self.alone);
        Self { parts: self.parts, last: self.last.under(heading), alone }
    }

    /// All but the fallback, as one text: JSON if there are parts.
    pub(crate) fn stored(&self) -> String {
        match self.parts.is_empty() {
            true => self.last.text.clone(),
            false => serde_json::json!([self.parts, self.last.text, self.alone]).to_string(),
        }
    }

    /// Only for a text that begins with our own words, so that no model can make it read as JSON.
    pub(crate) fn from_stored(stored: &str, fallback: String) -> Self {
        match serde_json::from_str::<(Vec<String>, String, String)>(stored) {
            Ok((parts, text, alone)) => Self { parts, last: Guarded { text, fallback }, alone },
            Err(_) => Guarded { text: stored.to_owned(), fallback }.into(),
        }
    }
}

/// The key of a row that holds parts, which is how the worker knows one.
pub(super) fn row_key(key: &str) -> String {
    format!("{KEY_PREFIX}{key}")
}

/// The key in the marker of a row's part, counted from 1.
pub(super) fn part_key(row_key: &str, number: usize) -> String {
    format!("{row_key}:{number}")
}

pub(super) fn is_row_key(key: &str) -> bool {
    key.starts_with(KEY_PREFIX)
}

pub(super) fn as_part(text: &str) -> String {
    format!("{text}\n\n{PART}")
}

pub(super) fn as_alone(text: &str) -> String {
    format!("{text}\n\n{ALONE}")
}

/// Whether a comment of ours is a part.
pub(crate) fn is_part(body: &str) -> bool {
    line_before_marker(body) == Some(PART)
}

fn line_before_marker(body: &str) -> Option<&str> {
    body.lines().rev().filter(|line| !line.is_empty()).nth(1)
}

/// Whether a thread with these comments has the last, and every part if that refers to them.
pub(super) fn is_complete(parts: &[Option<&str>], last: Option<&str>) -> bool {
    let is_shown = |part: &Option<&str>| part.is_some_and(|part| !part.starts_with(WITHDRAWN));
    last.is_some_and(|last| line_before_marker(last) == Some(ALONE) || parts.iter().all(is_shown))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_reads_back_and_one_without_parts_is_stored_as_its_text() {
        let last = Guarded { text: "Last \"one\"\n".into(), fallback: "Safe".into() };
        let plain = Series::from(last.clone());
        assert_eq!(plain.stored(), last.text);
        let parts = vec!["\"], [\"\0".to_owned(), "é\n".to_owned()];
        for series in [plain, Series { parts, last, alone: "Alone".into() }] {
            assert_eq!(Series::from_stored(&series.stored(), "Safe".into()), series);
        }
    }

    #[test]
    fn a_part_is_known_by_the_line_before_its_marker() {
        let marked = |text: &str| format!("{text}\n\n<!-- airlock:0123456789abcdef -->");
        assert!(is_part(&marked(&as_part("```diff\n+a\n```")).replace('\n', "\r\n")));
        assert!(!is_part(&marked(&format!("```text\n{PART}\n```"))));
    }

    #[test]
    fn a_last_comment_needs_every_part_unless_it_stands_alone() {
        let marked = |text: &str| format!("{text}\n\n<!-- airlock:0123456789abcdef -->");
        let (whole, alone) = (marked(&format!("{ALONE}\n\nRead it.")), marked(&as_alone("Ask.")));
        assert!(is_complete(&[Some("a"), Some("b")], Some(&whole)));
        assert!(!is_complete(&[Some("a"), Some("b")], None));
        for parts in [[Some("a"), None], [None, None], [Some(WITHDRAWN), Some("b")]] {
            assert!(!is_complete(&parts, Some(&whole)));
            assert!(is_complete(&parts, Some(&alone)));
        }
    }
}
