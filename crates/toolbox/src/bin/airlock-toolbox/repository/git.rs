//! Runs the image's git with no configuration but the toolbox's own.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use airlock_toolbox::{MAX_TEXT_BYTES, WORKSPACE};
use anyhow::{Context, Result, ensure};

use crate::both_ends;

const MAX_COMPLAINT_BYTES: usize = 4096;

pub(super) struct Git {
    command: Command,
    action: &'static str,
}

impl Git {
    pub(super) fn new(git_dir: &Path, action: &'static str, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.arg(action).args(args).current_dir(WORKSPACE).env_clear();
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", WORKSPACE);
        // Without HOME there is no global configuration either.
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1");
        // The same tree always makes the same commit.
        for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
            command.env(name, "2000-01-01T00:00:00Z");
        }
        Self { command, action }
    }

    /// For a submodule.
    pub(super) fn within(mut self, work_tree: &Path) -> Self {
        self.command.current_dir(work_tree).env("GIT_WORK_TREE", work_tree);
        self
    }

    pub(super) fn with_index(mut self, index: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", index);
        self
    }

    /// Confines the action to these files and folders.
    pub(super) fn under<'a>(mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.command.env("GIT_LITERAL_PATHSPECS", "1").arg("--").args(paths);
        self
    }

    /// For an action that ends each entry with NUL. `None` if there are too many.
    pub(super) fn list(self) -> Result<Option<Vec<Vec<u8>>>> {
        let head = self.head(&[])?;
        Ok((head.len() < Head::MAX_BYTES).then(|| entries(&head).map(Vec::from).collect()))
    }

    /// The start of what it prints.
    pub(super) fn head(self, mut input: &[u8]) -> Result<Vec<u8>> {
        let mut head = Head(Vec::new());
        self.pipe(&mut input, &mut head).map(|()| head.0)
    }

    /// For an action that reads paths from its input, each ended by NUL.
    pub(super) fn on_paths(self, paths: &[&str]) -> Result<()> {
        let list: String = paths.iter().flat_map(|&path| [path, "\0"]).collect();
        self.pipe(&mut list.as_bytes(), &mut io::sink())
    }

    /// For actions that print little.
    pub(super) fn run(self) -> Result<String> {
        let mut output = Vec::new();
        self.pipe(&mut io::empty(), &mut output)?;
        Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    /// Feeds all of `input` before it takes any output, so only one of them may be large.
    pub(super) fn pipe(mut self, input: &mut impl Read, output: &mut impl Write) -> Result<()> {
        let (complaints, stderr) = io::pipe()?;
        let complaints = thread::Builder::new()
            .spawn(move || both_ends::read(complaints, MAX_COMPLAINT_BYTES))?;
        let command = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        let mut child = command.spawn().context("cannot start git, which every sandbox needs")?;
        // The command holds a copy of stderr, which would keep the reader waiting.
        drop(self.command);

        let fed = child.stdin.take().map(|mut stdin| io::copy(input, &mut stdin)).transpose();
        let taken = child.stdout.take().map(|mut stdout| io::copy(&mut stdout, output)).transpose();
        let status = child.wait()?;
        let complaints = complaints.join().unwrap_or_default();
        ensure!(status.success(), "git {} failed ({status}): {}", self.action, complaints.trim());
        fed.and(taken)?;
        Ok(())
    }
}

/// Those that have their closing NUL.
pub(super) fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split_inclusive(|&byte| byte == 0).filter_map(|entry| entry.strip_suffix(&[0]))
}

/// Keeps a little more than the longest text, and discards the rest.
struct Head(Vec<u8>);

impl Head {
    const MAX_BYTES: usize = 2 * MAX_TEXT_BYTES;
}

impl Write for Head {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes.iter().take(Self::MAX_BYTES - self.0.len()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
