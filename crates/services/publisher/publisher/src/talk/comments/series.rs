//! A text that may be too long for one comment: its parts, and then a last comment that refers to
//! them. The last is written only after every part, so whoever can read it can read them all.

use crate::talk::guard::Guarded;

/// Replaces a part that was posted before a model's text had to be left out.
pub(super) const WITHDRAWN: &str =
    "This part is no longer shown, since a comment here could start a CI job that holds secrets.";
const KEY_PREFIX: &str = "series:";
/// The hidden line before a part's marker.
const PART: &str = "<!-- airlock part -->";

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

pub(super) fn is_row_key(key: &str) -> bool {
    key.starts_with(KEY_PREFIX)
}

pub(super) fn as_part(text: &str) -> String {
    format!("{text}\n\n{PART}")
}

/// Whether a comment of ours is a part.
pub(crate) fn is_part(body: &str) -> bool {
    body.lines().rev().filter(|line| !line.is_empty()).nth(1) == Some(PART)
}

/// What a thread is to show of a series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    /// No part is added, and the last comment says that they are not all there.
    Alone,
    /// Nothing that a model wrote.
    Withheld,
}

/// What an attempt finds on the thread.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) parts: usize,
    pub(super) posted: usize,
    pub(super) last_was_posted: bool,
}

impl Progress {
    /// `None` if nothing is posted yet, so that the thread's cap decides.
    pub(super) fn form(self, must_withhold: bool) -> Option<Form> {
        match self.posted {
            _ if must_withhold => Some(Form::Withheld),
            posted if posted == self.parts => Some(Form::Whole),
            // A part that came after the last comment would seem to have been there to read.
            _ if self.last_was_posted => Some(Form::Alone),
            0 => None,
            // Room for all was taken before the first.
            _ => Some(Form::Whole),
        }
    }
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
    fn parts_are_added_only_before_the_last_comment() {
        let form = |posted, last_was_posted, must_withhold| {
            Progress { parts: 3, posted, last_was_posted }.form(must_withhold)
        };
        assert_eq!(form(0, false, false), None);
        assert_eq!(form(1, false, false), Some(Form::Whole));
        assert_eq!(form(3, true, false), Some(Form::Whole));
        assert_eq!(form(2, true, false), Some(Form::Alone));
        assert_eq!(form(0, true, false), Some(Form::Alone));
        assert_eq!(form(0, false, true), Some(Form::Withheld));
        assert_eq!(form(3, true, true), Some(Form::Withheld));
    }
}
