//! The files that people name on the command line.

use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use airlock_config::{Error, text_file};
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 1 << 30;
pub const STDIN: &str = "-";

/// The text of a file, or of stdin for `-`.
pub fn read(path: &Path) -> Result<String, Error> {
    if path != STDIN {
        return text_file::read(path, MAX_BYTES);
    }
    let mut bytes = Vec::new();
    let cause = match io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 <= MAX_BYTES => return text_file::decode(name(path), &bytes),
        Ok(_) => format!("is larger than the limit of {MAX_BYTES} bytes"),
        Err(cause) => format!("cannot be read: {cause}"),
    };
    Err(Error::new(name(path), None, cause))
}

/// What to call an input in a message.
pub fn name(path: &Path) -> &Path {
    if path == STDIN { Path::new("stdin") } else { path }
}

/// `form` says what the file should have been.
pub fn read_json<T: DeserializeOwned>(path: &Path, form: &str) -> Result<T, Error> {
    let text = read(path)?;
    serde_json::from_str(&text).map_err(|error| {
        let message = format!("{}; the file must be {form}", cause_in(&text, &error));
        Error::new(name(path), Some(error.line()), message)
    })
}

/// The cause of a JSON error in `text`, with common editing mistakes named.
pub fn cause_in(text: &str, error: &serde_json::Error) -> String {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    match text.split_at_checked(offset) {
        _ if text.trim().is_empty() => "it is empty".to_owned(),
        Some((before, rest))
            if before.trim_end().ends_with(',') && rest.starts_with([']', '}']) =>
        {
            "trailing comma".to_owned()
        }
        _ => text_file::with_remedy(&cause(error), text, error.line()),
    }
}

/// The message of a JSON error, without its position.
pub fn cause(error: &serde_json::Error) -> String {
    let (message, position) =
        (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

/// A file that is replaced in one step. The old content stays until [`AtomicFile::finish`].
pub struct AtomicFile {
    pub file: NamedTempFile,
    target: PathBuf,
}

impl AtomicFile {
    pub fn of(path: &Path) -> Result<Self, Error> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if path == STDIN || (target.exists() && !target.is_file()) {
            return Err(unwritable(path, "it is not a regular file"));
        }
        let file = NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")));
        Ok(Self { file: file.map_err(|error| unwritable(path, error.kind()))?, target })
    }

    pub fn finish(self) -> Result<(), Error> {
        let Self { file, target } = self;
        file.persist(&target).map(drop).map_err(|error| unwritable(&target, error.error))
    }
}

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(path, None, format!("cannot be written: {cause}"))
}
