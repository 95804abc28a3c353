//! Notices a model that is getting nowhere.

use std::sync::LazyLock;

use airlock_domain::{Digest, StopReason};
use airlock_llm::ToolCall;
use regex::Regex;
use serde::{Deserialize, Serialize};

const LONGEST_CYCLE: usize = 4;
const WARN_AT_ROUNDS: usize = 3;
const STOP_AT_ROUNDS: usize = 5;
const MAX_EMPTY_TURNS: u32 = 3;
const MAX_MISTAKEN_TURNS: u32 = 10;

/// Test runners print how long they took, and each long output is kept under a new name. Neither
/// makes a result new.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]+(\.[0-9]+)? ?(ms|s|seconds)(?-u:\b)|/output/[0-9]+\.log")
        .expect("the pattern is a constant")
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// A digest of each recent turn's calls and results, oldest first.
    turns: Vec<String>,
    /// The same for the turn in hand, and whether any of its calls was well formed.
    current: Option<(String, bool)>,
    empty_turns: u32,
    mistaken_turns: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ProgressCheck {
    Continue,
    Warn(&'static str),
    Stop(StopReason, &'static str),
}

impl Progress {
    pub(crate) fn saw_call(&mut self, call: &ToolCall, output: &str, well_formed: bool) {
        let (earlier, usable) = self.current.take().unwrap_or_default();
        let arguments = call.arguments.as_ref().map_or_else(Clone::clone, ToString::to_string);
        let output = INCIDENTAL.replace_all(output, "");
        let digest = Digest::of_fields([&*earlier, &*call.name, &*arguments, &*output]);
        self.current = Some((digest.code().to_owned(), usable || well_formed));
    }

    /// A turn with neither a call nor an answer.
    pub(crate) fn saw_empty_turn(&mut self) {
        self.empty_turns += 1;
    }

    /// Judges the turn that has just been dealt with.
    pub(crate) fn end_turn(&mut self) -> ProgressCheck {
        let mut rounds = 0;
        if let Some((digest, usable)) = self.current.take() {
            self.empty_turns = 0;
            self.mistaken_turns = if usable { 0 } else { self.mistaken_turns + 1 };
            self.turns.push(digest);
            self.turns.drain(..self.turns.len().saturating_sub(LONGEST_CYCLE * STOP_AT_ROUNDS));
            rounds = self.rounds();
        }
        if self.empty_turns >= MAX_EMPTY_TURNS {
            ProgressCheck::Stop(
                StopReason::NoProgress,
                "The model's replies were empty, cut off, or held tool calls as text that its server \
                 did not recognise.",
            )
        } else if self.mistaken_turns >= MAX_MISTAKEN_TURNS {
            ProgressCheck::Stop(
                StopReason::NoProgress,
                "The model kept making malformed tool calls.",
            )
        } else if rounds >= STOP_AT_ROUNDS {
            ProgressCheck::Stop(
                StopReason::Repeating,
                "The same calls kept giving the same results.",
            )
        } else if rounds >= WARN_AT_ROUNDS {
            ProgressCheck::Warn(
                "You are repeating the same calls and getting the same results. Try something \
                 else, or reply with what stands in your way. If this goes on, the run is stopped.",
            )
        } else {
            ProgressCheck::Continue
        }
    }

    /// How many times in a row the latest turns have been played.
    fn rounds(&self) -> usize {
        let rounds_of = |length| {
            let cycles = self.turns.rchunks_exact(length);
            let last = cycles.clone().next();
            cycles.take_while(|&cycle| Some(cycle) == last).count()
        };
        (1..=LONGEST_CYCLE).map(rounds_of).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each turn's verdict.
    fn play(turns: impl IntoIterator<Item = (&'static str, String)>) -> String {
        let mut progress = Progress::default();
        let check = |(name, output): (&str, String)| {
            let call = ToolCall { id: "1".into(), name: name.into(), arguments: Ok(0.into()) };
            match name {
                "" => progress.saw_empty_turn(),
                _ => progress.saw_call(&call, &output, name != "unknown"),
            }
            match progress.end_turn() {
                ProgressCheck::Continue => '.',
                ProgressCheck::Warn(_) => 'w',
                ProgressCheck::Stop(StopReason::Repeating, _) => 'R',
                ProgressCheck::Stop(..) => 'N',
            }
        };
        turns.into_iter().map(check).collect()
    }

    #[test]
    fn a_repeat_is_warned_and_then_stopped() {
        assert_eq!(play((0..5).map(|n| ("run", format!("1 failed in 0.{n}s")))), "..wwR");
        assert_eq!(play((0..10).map(|n| (["read", "run"][n % 2], String::new()))), ".....wwwwR");
    }

    #[test]
    fn the_same_test_after_each_new_edit_is_no_repeat() {
        let round = |n| [("edit", format!("line {n}")), ("run", "1 failed".to_owned())];
        assert_eq!(play((0..15).flat_map(round)), ".".repeat(30));
        assert_eq!(play((0..6).map(|n| ("run", format!("{n} failed")))), "......");
    }

    #[test]
    fn only_an_unbroken_row_of_useless_turns_stops_a_run() {
        assert_eq!(play(["", "", "run", "", "", ""].map(|name| (name, String::new()))), ".....N");
        assert_eq!(play((0..10).map(|n| ("unknown", n.to_string()))), ".........N");
        let one_good = |n| (if n == 9 { "run" } else { "unknown" }, format!("{n}"));
        assert_eq!(play((0..12).map(one_good)), ".".repeat(12));
    }
}
