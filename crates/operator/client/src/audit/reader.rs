//! Reads exports a line at a time, through a verifier.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read as _};
use std::path::{Path, PathBuf};

use airlock_audit::{Broken, Line, MAX_LINE_BYTES, Record, Verified, Verifier};
use airlock_command::files::{self, STDIN};
use airlock_config::Error;

/// The first bad record, and where it was detected.
pub(super) struct Finding {
    pub(super) broken: Broken,
    /// The file and line, unless it was detected only at the end.
    pub(super) place: Option<(PathBuf, usize)>,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.place {
            Some((file, line)) => write!(f, "{} ({}:{line})", self.broken, file.display()),
            None => self.broken.fmt(f),
        }
    }
}

/// Hands each record to `visit`, up to the first line that fails verification.
pub(super) fn verify(
    paths: &[impl AsRef<Path>],
    mut verifier: Verifier,
    mut visit: impl FnMut(Record),
) -> Result<Result<Verified, Finding>, Error> {
    for path in paths {
        let mut reader = Reader::open(path.as_ref())?;
        let mut is_empty = true;
        while let Some(line) = reader.next()? {
            is_empty = false;
            if let Err(broken) = verifier.read(&line) {
                let place = Some((reader.name.to_owned(), reader.number));
                return Ok(Err(Finding { broken, place }));
            }
            if let Line::Record(record) = line {
                visit(record);
            }
        }
        if is_empty {
            return Err(Error::new(reader.name, None, "is empty, and an export never is"));
        }
    }
    Ok(verifier.finish().map_err(|broken| Finding { broken, place: None }))
}

struct Reader<'a> {
    name: &'a Path,
    input: Box<dyn BufRead>,
    /// Of the line last read.
    number: usize,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        let input: Box<dyn BufRead> = match path == STDIN {
            true => Box::new(io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(path).map_err(unreadable(path))?)),
        };
        Ok(Self { name: files::name(path), input, number: 0 })
    }

    fn next(&mut self) -> Result<Option<Line>, Error> {
        loop {
            let mut bytes = Vec::new();
            let mut bounded = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            if bounded.read_until(b'\n', &mut bytes).map_err(unreadable(self.name))? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let at_line = |cause: String| Error::new(self.name, Some(self.number), cause);
            if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
                return Err(at_line("the file is in UTF-16: save it as UTF-8".to_owned()));
            }
            if let Some(line) = Line::parse(&bytes).map_err(|cause| at_line(cause.to_string()))? {
                return Ok(Some(line));
            }
        }
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::new(path, None, format!("cannot be read: {cause}"))
}
