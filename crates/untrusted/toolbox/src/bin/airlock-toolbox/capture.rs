//! Runs a test command for the host to parse, so nothing of its output is folded or reworded.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read as _, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use airlock_suites::{Ending, Invocation, REPORT, Reports};
use airlock_toolbox::{MAX_CAPTURED_BYTES, MAX_CHUNK_BYTES, Response, WORKSPACE};
use anyhow::{Context as _, Result};
use ignore::WalkBuilder;

use crate::tools::supervise::supervise;
use crate::variables;

const MAX_REPORTS: usize = 20_000;

pub(crate) fn run(
    invocation: &Invocation,
    timeout: Duration,
    wire: &mut impl Write,
) -> Result<Response> {
    let (program, arguments) = invocation.argv.split_first().context("the command is empty")?;
    // One that is left would pass for this run's.
    reports(invocation.reports).iter().try_for_each(fs::remove_file)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(WORKSPACE).env("PWD", WORKSPACE);
    variables::apply(&mut command);

    // Half is kept for the reports.
    let inner = BufWriter::with_capacity(MAX_CHUNK_BYTES, wire);
    let mut sent = Limited { inner, left: MAX_CAPTURED_BYTES / 2, is_cut: false };
    let ending = match supervise(command, timeout, &mut sent) {
        Ok(None) => Ending::TimedOut,
        Ok(Some(status)) if status.success() => Ending::Succeeded,
        Ok(Some(_)) => Ending::Failed,
        Err(error) => {
            writeln!(sent, "Cannot start {program:?}: {error}.").map(|()| Ending::Failed)?
        }
    };
    sent.left += MAX_CAPTURED_BYTES / 2;
    let (found, mut lengths) = (reports(invocation.reports), Vec::new());
    sent.is_cut |= found.len() >= MAX_REPORTS;
    for path in found {
        let left = sent.left;
        io::copy(&mut File::open(path)?.take(left as u64 + 1), &mut sent)?;
        lengths.push(left - sent.left);
    }
    sent.flush()?;
    Ok(Response::Captured { ending, reports: lengths, is_cut: sent.is_cut })
}

/// Only regular files, since reading a pipe would never end.
fn reports(which: Reports) -> Vec<PathBuf> {
    let is_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_file());
    let is_surefire = |path: &PathBuf| {
        let folder = path.parent().unwrap_or(Path::new(""));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (folder.ends_with("target/surefire-reports") || folder.ends_with("target/failsafe-reports"))
            && name.starts_with("TEST-")
            && name.ends_with(".xml")
    };
    match which {
        Reports::None => Vec::new(),
        Reports::File => [PathBuf::from(REPORT)].into_iter().filter(is_file).collect(),
        Reports::Surefire => {
            let mut walk = WalkBuilder::new(WORKSPACE);
            let all = walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build();
            let paths = all.flatten().map(|entry| entry.into_path());
            paths.filter(is_surefire).filter(is_file).take(MAX_REPORTS).collect()
        }
    }
}

/// Passes on as much as is `left`, and discards the rest.
struct Limited<W> {
    inner: W,
    left: usize,
    is_cut: bool,
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (kept, rest) = bytes.split_at(bytes.len().min(self.left));
        self.inner.write_all(kept)?;
        self.left -= kept.len();
        self.is_cut |= !rest.is_empty();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
