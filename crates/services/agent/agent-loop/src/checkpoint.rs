//! The transcript in a checkpoint, and how a run goes on from one.

use std::borrow::Cow;

use airlock_llm::{Conversation, ToolResult, Turn};
use airlock_proto::MAX_TRANSCRIPT_BYTES;
use airlock_proto::v1::Restart;
use serde::{Deserialize, Serialize};

use crate::budget::Warned;
use crate::closing::Closing;
use crate::compaction::Journal;
use crate::opening::FolderInstructions;
use crate::progress::Progress;
use crate::proposal::Proposal;
use crate::remarks::{self, Told};

/// Raise it whenever anything that is stored here changes its meaning.
const VERSION: u32 = 1;

const NEW_RUN: &str = "That run ended. This is a new one, with a fresh budget, on the files as you \
                       left them. Its briefing follows.";
const NEW_BASE: &str = "That run ended, and the branch has moved since. This is a new run, with a \
                        fresh budget, on the branch as it is now: none of your changes above are in \
                        the files. Read them again, and redo what is still needed. Its briefing \
                        follows.";

/// What a run remembers besides its conversation and its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub(crate) journal: Journal,
    /// The size of the conversation before its first turn.
    pub(crate) opening_tokens: u64,
    pub(crate) progress: Progress,
    pub(crate) closing: Closing,
    pub(crate) warned: Warned,
    /// To tell the model before its next turn.
    pub(crate) notes: Vec<String>,
    /// The last snapshot failed, so the checkpoint's files are older than its transcript.
    pub(crate) files_behind: bool,
    /// The changed files that the checkpoint lacks.
    #[serde(default)]
    pub(crate) unsaved: Vec<String>,
    #[serde(default)]
    pub(crate) told: Told,
    #[serde(default)]
    pub(crate) instructions: FolderInstructions,
    /// The pending call waits for a person's decision.
    pub(crate) parked: bool,
    /// The tree whose failed verification the model has been shown.
    pub(crate) failed_tree: Option<String>,
    /// A tree and the reviewer's objection to it, so that asking again cannot change the answer.
    pub(crate) objection: Option<(String, String)>,
    /// Publisher may have this already, with the checkpoint's files.
    pub(crate) submitting: Option<Proposal>,
}

#[derive(Serialize, Deserialize)]
struct Transcript<'a> {
    version: u32,
    run: i64,
    model: Cow<'a, str>,
    /// Absent if it was too large to store.
    turn: Option<Cow<'a, Turn>>,
    memory: Cow<'a, Memory>,
}

/// The bytes to store, and how many the whole would take. A conversation that is too large is left
/// out, and the journal then stands in for it.
pub(crate) fn encode(run: i64, model: &str, turn: &Turn, memory: &Memory) -> (Vec<u8>, usize) {
    let write = |turn| {
        let (model, memory) = (model.into(), Cow::Borrowed(memory));
        serde_json::to_vec(&Transcript { version: VERSION, run, model, turn, memory })
            .ok()
            .filter(|bytes| bytes.len() <= MAX_TRANSCRIPT_BYTES)
    };
    match write(Some(Cow::Borrowed(turn))) {
        Some(bytes) => {
            let size = bytes.len();
            (bytes, size)
        }
        None => (write(None).unwrap_or_default(), usize::MAX),
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Start {
    /// A new conversation, on whatever files there are. If there was an earlier one, why it ends.
    Fresh(Option<Restart>),
    /// This run, where a worker left it.
    Resumed(Turn),
    /// An earlier run's conversation, which is ready for the new briefing.
    Inherited(Conversation),
}

impl Default for Start {
    fn default() -> Self {
        Self::Fresh(None)
    }
}

pub(crate) fn decode(bytes: &[u8], run: i64, model: &str, base_moved: bool) -> (Start, Memory) {
    let transcript = serde_json::from_slice::<Transcript<'_>>(bytes).ok();
    let Some(transcript) = transcript.filter(|transcript| transcript.version == VERSION) else {
        let why = if bytes.is_empty() { Restart::TooLarge } else { Restart::Unreadable };
        return (Start::Fresh(Some(why)), Memory::default());
    };
    let mut memory = transcript.memory.into_owned();
    let (same_run, same_model) = (transcript.run == run, transcript.model == model);
    let submitted = memory.submitting.is_some();
    let lost = remarks::lost(&std::mem::take(&mut memory.unsaved));
    let files_behind = std::mem::take(&mut memory.files_behind);
    let start = match transcript.turn.map(Cow::into_owned) {
        Some(turn) if same_run && (same_model || submitted) => Start::Resumed(turn),
        Some(turn) if same_model => {
            let Memory { journal, opening_tokens, .. } = memory;
            memory = Memory { journal, opening_tokens, ..Memory::default() };
            Start::Inherited(close(turn, submitted, if base_moved { NEW_BASE } else { NEW_RUN }))
        }
        turn => {
            let mut journal = memory.journal;
            // The notes would speak of changes that are no longer in the files.
            let has_notes = !base_moved && (journal.has_entries() || journal.has_summary());
            memory = Memory::default();
            if has_notes {
                memory.notes.push(journal.restart(""));
                memory.journal = journal;
            }
            Start::Fresh(Some(turn.map_or(Restart::TooLarge, |_| Restart::ModelChanged)))
        }
    };
    memory.notes.extend(lost);
    if files_behind {
        let note = "Your latest changes could not be saved and are lost. Check the files.";
        memory.notes.push(note.to_owned());
    }
    (start, memory)
}

/// The tool results in a checkpoint, as the model was shown them.
#[derive(Debug, Default)]
pub struct Shown {
    pub results: Vec<String>,
    /// False if earlier ones have given way to a summary.
    pub is_whole: bool,
}

impl Shown {
    pub fn read(transcript: &[u8]) -> Self {
        let read = |Transcript { turn, memory, .. }| Self {
            results: turn.iter().flat_map(|turn| turn.results()).map(str::to_owned).collect(),
            is_whole: !memory.journal.has_summary(),
        };
        serde_json::from_slice(transcript).map(read).unwrap_or_default()
    }
}

/// Gives every pending call a result, since a provider refuses a call that has none.
fn close(mut turn: Turn, mut submitted: bool, news: &str) -> Conversation {
    loop {
        turn = match turn {
            Turn::Calling(calling) if std::mem::take(&mut submitted) => {
                calling.answer(ToolResult::ok("The change was handed in."))
            }
            Turn::Calling(calling) => {
                calling.answer(ToolResult::error("The run ended first. This call had no effect."))
            }
            Turn::Ended(ended) => return ended.say(news),
            Turn::Ready(mut conversation) => {
                conversation.say(news);
                return conversation;
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use airlock_simulator::model::Step;
    use serde_json::json;

    use super::*;
    use crate::opening;
    use crate::testing::Bench;

    fn encode(run: i64, model: &str, turn: &Turn, memory: &Memory) -> Vec<u8> {
        super::encode(run, model, turn, memory).0
    }

    fn decode(bytes: &[u8], run: i64, model: &str) -> (Start, Memory) {
        super::decode(bytes, run, model, false)
    }

    fn ready(prompt: &str) -> Turn {
        Turn::Ready(opening::conversation(prompt.to_owned()))
    }

    #[test]
    fn a_run_goes_on_exactly_where_it_was() {
        let memory = Memory { warned: Warned::Low, ..Memory::default() };
        let bytes = encode(1, "m", &ready("Go"), &memory);
        assert_eq!(decode(&bytes, 1, "m"), (Start::Resumed(ready("Go")), memory));
    }

    #[test]
    fn what_cannot_be_continued_says_why_and_keeps_the_journal_if_it_can() {
        let mut memory = Memory::default();
        memory.journal.add("The agent said", "It is the parser.");
        let good = encode(1, "m", &ready("Go"), &memory);
        let newer = String::from_utf8(good.clone()).unwrap().replace(r#"sion":1"#, r#"sion":2"#);
        let huge = encode(1, "m", &ready(&"x".repeat(MAX_TRANSCRIPT_BYTES)), &memory);
        for (bytes, model, why, has_notes) in [
            (&good[..], "other", Restart::ModelChanged, true),
            (&huge[..], "m", Restart::TooLarge, true),
            (&[][..], "m", Restart::TooLarge, false),
            (&good[..99], "m", Restart::Unreadable, false),
            (newer.as_bytes(), "m", Restart::Unreadable, false),
        ] {
            let (start, memory) = decode(bytes, 1, model);
            assert_eq!(start, Start::Fresh(Some(why)));
            assert_eq!(memory.notes.concat().contains("It is the parser."), has_notes, "{why:?}");
        }
    }

    #[test]
    fn the_model_is_told_of_files_that_were_not_saved() {
        let memory = Memory { files_behind: true, ..Memory::default() };
        let (_, memory) = decode(&encode(1, "m", &ready("Go"), &memory), 2, "m");
        assert!(memory.notes[0].contains("lost") && !memory.files_behind);
    }

    #[tokio::test]
    async fn a_new_run_closes_pending_calls_and_forgets_old_warnings() {
        let bench = Bench::start().await;
        let list = || json!({"path": "."});
        bench.server.script([Step::call("list", list()).and_call("list", list())]);
        let client = crate::model_client(&bench.config).unwrap();
        let conversation = opening::conversation("Go".into());
        let reply = client.complete(&conversation).await.unwrap();
        let memory = Memory { warned: Warned::Last, ..Memory::default() };
        let bytes = encode(1, "m", &conversation.append(reply), &memory);

        let (Start::Inherited(conversation), memory) = decode(&bytes, 2, "m") else { panic!() };
        assert_eq!(memory, Memory::default());
        client.complete(&conversation).await.unwrap();
        assert_eq!(bench.server.requests()[1].results().len(), 2);
    }
}
