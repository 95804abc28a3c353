//! Compaction: continuing in a new conversation when the old one is too long.
//!
//! The summary is written from a short log kept beside the conversation, so the same way works
//! when the provider no longer accepts the conversation itself.

use std::collections::VecDeque;

use airlock_domain::text;
use airlock_llm::Conversation;
use airlock_markdown::inbound::quote;
use airlock_proto::MAX_TRANSCRIPT_BYTES;
use serde::{Deserialize, Serialize};

const MAX_ENTRY_BYTES: usize = 2_000;
const MAX_ENTRIES: usize = 200;
const MAX_SUMMARY_BYTES: usize = 8_000;

/// The model's context window, and how much of it a conversation filled before its first turn.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) size: u64,
    pub(crate) opening: u64,
}

impl Window {
    /// Leaves a quarter of the room for the reply and the next results.
    pub(crate) fn is_full(self, tokens: u64, transcript_bytes: usize) -> bool {
        tokens > self.size - self.room() / 4 || transcript_bytes > MAX_TRANSCRIPT_BYTES / 2
    }

    /// A new conversation would be full again at once.
    pub(crate) fn is_too_small(self) -> bool {
        self.room() < self.size / 10
    }

    fn room(self) -> u64 {
        self.size.saturating_sub(self.opening)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// Of the conversations before this one.
    summary: String,
    /// The latest ones. A checkpoint stores each as an entry of its own.
    #[serde(skip)]
    entries: VecDeque<String>,
    /// How many older entries have made way for them.
    #[serde(skip)]
    dropped: usize,
}

impl Journal {
    /// `redacted` may be of any length.
    pub(crate) fn add(&mut self, heading: &str, redacted: &str) {
        self.push(format!("{heading}: {}", text::both_ends(redacted, MAX_ENTRY_BYTES)));
    }

    pub(crate) fn push(&mut self, entry: String) {
        if self.entries.len() >= MAX_ENTRIES {
            self.entries.pop_front();
            self.dropped += 1;
        }
        self.entries.push_back(entry);
    }

    /// How many entries there have been since the last restart.
    pub(crate) fn added(&self) -> usize {
        self.dropped + self.entries.len()
    }

    /// Those that came after the first `count`, and are still kept.
    pub(crate) fn added_after(&self, count: usize) -> impl Iterator<Item = &String> {
        self.entries.iter().skip(count.saturating_sub(self.dropped))
    }

    /// Whether a new conversation would be any shorter than this one.
    pub(crate) fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    pub(crate) fn has_summary(&self) -> bool {
        !self.summary.is_empty()
    }

    pub(crate) fn question(&self, briefing: &str, context_window: u64) -> Conversation {
        // A byte for each token of the window fills about a third of it.
        let room = usize::try_from(context_window).unwrap_or(usize::MAX);
        let briefing = quote("the briefing", &text::both_ends(briefing, room / 2));
        let prompt = format!("{briefing}\n\n{}", quote("the log", &self.log(room)));
        Conversation::new(include_str!("prompts/summary.md"), Vec::new(), prompt)
    }

    /// Starts afresh, and returns what to tell the model. With no summary, the log stands in.
    pub(crate) fn restart(&mut self, summary: &str) -> String {
        let summary = match summary.trim() {
            "" => self.log(MAX_SUMMARY_BYTES),
            summary => text::both_ends(summary, MAX_SUMMARY_BYTES),
        };
        let notes = quote("notes on your work so far", &summary);
        *self = Self { summary, ..Self::default() };
        format!(
            "You have been working on this in a conversation that could not go on. The files are \
             as you left them. Carry on from these notes.\n\n{notes}"
        )
    }

    fn log(&self, max_bytes: usize) -> String {
        let parts: Vec<_> = [&self.summary].into_iter().chain(&self.entries).cloned().collect();
        text::both_ends(parts.join("\n\n").trim(), max_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_due_before_the_window_or_the_checkpoint_fills() {
        let window = Window { size: 200_000, opening: 0 };
        assert!(!window.is_full(150_000, 1 << 20));
        assert!(window.is_full(150_001, 1 << 20));
        assert!(window.is_full(1, MAX_TRANSCRIPT_BYTES - 1));
    }

    #[test]
    fn a_long_briefing_is_no_reason_to_compact() {
        let window = Window { size: 200_000, opening: 180_000 };
        assert!(!window.is_full(195_000, 0) && window.is_full(195_001, 0));
        assert!(!window.is_too_small() && Window { opening: 180_001, ..window }.is_too_small());
    }

    #[test]
    fn the_question_fits_however_long_the_work_was() {
        let mut journal = Journal::default();
        (0..1000).for_each(|_| journal.add("Result", &"x".repeat(5000)));
        assert_eq!(journal.entries.len(), MAX_ENTRIES);
        assert!(journal.question(&"y".repeat(100_000), 8000).estimated_tokens() < 6000);
    }

    #[test]
    fn an_earlier_summary_is_carried_forward() {
        let mut journal = Journal::default();
        journal.add("Call", "first");
        assert!(!journal.restart("Found the bug.").contains("first"));
        assert!(!journal.has_entries());
        journal.add("Call", "second");
        assert!(journal.restart(" ").contains("Found the bug.\n\nCall: second"));
    }
}
