//! The model's answers by event id, and the file that keeps them.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use airlock_command::files::{self, AtomicFile};
use serde_json::value::{RawValue, to_raw_value};

const FORM: &str = "one object of answers by event id, as --record writes it";

pub(super) struct Answers {
    /// An answer that is not a JSON object is kept as a string, so that a replay judges it the same.
    by_id: BTreeMap<String, Box<RawValue>>,
    record: Option<PathBuf>,
}

impl Answers {
    /// Writes `record` at once, so that no answer is paid for that could not be saved.
    pub(super) fn open(given: Option<&Path>, record: Option<&Path>) -> anyhow::Result<Self> {
        let mut answers = Self { by_id: BTreeMap::new(), record: record.map(Path::to_owned) };
        let has_content = |path: &&Path| path.metadata().is_ok_and(|f| f.is_file() && f.len() > 0);
        for path in record.filter(has_content).into_iter().chain(given) {
            answers.by_id.append(&mut files::read_json(path, FORM)?);
        }
        answers.save()?;
        Ok(answers)
    }

    pub(super) fn are_recorded(&self) -> bool {
        self.record.is_some()
    }

    pub(super) fn get(&self, id: &str) -> Option<String> {
        let json = self.by_id.get(id)?.get();
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    pub(super) fn add(&mut self, id: &str, answer: &str) -> anyhow::Result<()> {
        let json = match RawValue::from_string(answer.to_owned()) {
            Ok(json) if json.get().starts_with('{') => json,
            _ => to_raw_value(answer)?,
        };
        self.by_id.insert(id.to_owned(), json);
        self.save()
    }

    fn save(&self) -> anyhow::Result<()> {
        let Some(path) = &self.record else { return Ok(()) };
        let mut draft = AtomicFile::of(path)?;
        writeln!(draft.file, "{}", serde_json::to_string_pretty(&self.by_id)?)?;
        Ok(draft.finish()?)
    }
}
