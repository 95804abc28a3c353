//! A process's log file: written as output arrives, and read back line by line.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, PipeReader, Read, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

/// Longer lines are offered in pieces.
const LONGEST_LINE: u64 = 64 * 1024;
const TAIL_BYTES: u64 = 4 * 1024;

/// One run's part of a log file.
#[derive(Debug)]
pub(crate) struct Log {
    path: PathBuf,
    start: u64,
    cursor: u64,
}

impl Log {
    /// Returns the reader, and the file to append to.
    pub(crate) fn open(path: &Path) -> io::Result<(Self, File)> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        let start = file.metadata()?.len();
        Ok((Self { path: path.to_owned(), start, cursor: start }, file))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Reads on to the next wanted line. A line with no newline yet counts only once `complete`.
    pub(crate) fn find(
        &mut self,
        complete: bool,
        wanted: &mut impl FnMut(&str) -> bool,
    ) -> io::Result<Option<String>> {
        let mut file = BufReader::new(File::open(&self.path)?);
        file.seek(SeekFrom::Start(self.cursor))?;
        loop {
            let mut bytes = Vec::new();
            let length = file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? as u64;
            let whole = bytes.pop_if(|last| *last == b'\n').is_some() || length == LONGEST_LINE;
            if length == 0 || !(whole || complete) {
                return Ok(None);
            }
            self.cursor += length;
            let line = String::from_utf8_lossy(&bytes);
            if wanted(&line) {
                return Ok(Some(line.into_owned()));
            }
        }
    }

    pub(crate) fn tail(&self) -> String {
        let read = || {
            let mut file = File::open(&self.path)?;
            let from = file.metadata()?.len().saturating_sub(TAIL_BYTES).max(self.start);
            file.seek(SeekFrom::Start(from))?;
            let mut bytes = Vec::new();
            file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
        };
        read().unwrap_or_else(|error| format!("(cannot read {}: {error})", self.path.display()))
    }
}

/// Copies until every writer has closed the pipe, calling `grew` after each write.
pub(crate) fn copy(mut output: PipeReader, mut log: File, grew: impl Fn()) {
    let mut buffer = [0; 16 * 1024];
    loop {
        match output.read(&mut buffer) {
            Ok(length @ 1..) => {
                // On a full disk, losing output is better than blocking the process.
                if log.write_all(&buffer[..length]).is_ok() {
                    grew();
                }
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
        }
    }
}
