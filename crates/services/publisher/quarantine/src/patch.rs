//! Reads git's patch for the added and removed lines, and for the diff that reviewers see.
//!
//! No path is read from the patch. Its sections are matched to the changes by their order, which
//! content cannot disturb, since each line of content has a prefix.

use std::{borrow::Cow, collections::BTreeSet};

use airlock_diff_rules::{Change, Line, Mode, RepoPath, Settings, Version};
use airlock_domain::{CommitId, TreeId};

use crate::{Error, InspectError, Limits, changes::DIFF_TREE, git::Git, redaction};

pub(crate) const OPTIONS: [&str; 5] =
    ["--patch", "--text", "--no-ext-diff", "--no-textconv", "--submodule=short"];

/// A deleted file up to this size is always shown.
const LARGE_DELETION_BYTES: u64 = 50 << 10;

/// How much of a change goes into the diff.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Show {
    All,
    Heading,
    Nothing,
}

pub(crate) struct Diff {
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_whole: bool,
    pub(crate) omits_deletions: bool,
}

impl Diff {
    pub(crate) fn empty() -> Self {
        Self { bytes: Vec::new(), is_whole: true, omits_deletions: false }
    }

    fn push(&mut self, line: &[u8], max_bytes: usize) {
        if self.is_whole {
            let kept = line.len().min(max_bytes - self.bytes.len());
            self.bytes.extend(&line[..kept]);
            self.is_whole = kept == line.len();
        }
    }
}

pub(crate) fn make(git: &Git, base: &CommitId, tree: &TreeId) -> Result<Vec<u8>, InspectError> {
    let args = [&DIFF_TREE[..], &OPTIONS, &[base.as_str(), tree.as_str()]].concat();
    let patch = git.run("diff-tree", &args, "")?.within_limits()?.output()?;
    Ok(patch)
}

/// Fills in the lines of `changes`. In the diff, `edits` stands for the paths `in_edits`.
pub(crate) fn add_lines(
    patch: &[u8],
    limits: &Limits,
    settings: &Settings,
    changes: &mut [Change],
    in_edits: &BTreeSet<&RepoPath>,
    edits: &Diff,
) -> Result<Diff, InspectError> {
    let may_omit = |change: &Change| {
        change.new.is_none()
            && change.old.as_ref().is_some_and(|old| old.size() > LARGE_DELETION_BYTES)
            && !settings.guards(&change.path)
    };
    let has_large_deletions = changes.iter().any(may_omit);
    let mut with_large_deletions = |deletion| -> Result<_, InspectError> {
        let show = |change: &Change| match change {
            _ if in_edits.contains(&change.path) => Show::Nothing,
            _ if may_omit(change) => deletion,
            _ => Show::All,
        };
        let mut diff = parse(patch, limits, changes, &show)?;
        diff.push(&edits.bytes, limits.diff_bytes);
        diff.is_whole &= edits.is_whole;
        Ok(diff)
    };
    // A deleted file counts little, so it must not make a change too long to approve.
    match with_large_deletions(Show::All)? {
        diff if diff.is_whole || !has_large_deletions => Ok(diff),
        _ => with_large_deletions(Show::Heading),
    }
}

pub(crate) fn parse(
    patch: &[u8],
    limits: &Limits,
    changes: &mut [Change],
    show: &dyn Fn(&Change) -> Show,
) -> Result<Diff, InspectError> {
    let unexpected = || Error::unexpected_output("diff-tree --patch");
    let mut lines = patch.split_inclusive(|&byte| byte == b'\n').peekable();
    let is_heading = |line: &&[u8]| line.starts_with(b"diff --git ");
    let mut diff = Diff::empty();
    let mut added = 0;
    for change in changes {
        let show = show(change);
        (change.added, change.removed) = (Vec::new(), 0);
        // What is added is always shown: a script with a NUL in it is binary, and still runs.
        let was_binary = change.old.as_ref().is_some_and(Version::is_binary);
        let old_text = change.old.as_ref().filter(|_| !was_binary);
        let redacted = old_text.map(|old| redaction::redacted_lines(&old.content));
        for _ in 0..section_count(change) {
            let heading = lines.next_if(is_heading).ok_or_else(unexpected)?;
            if show != Show::Nothing {
                diff.push(heading, limits.diff_bytes);
            }
            // The numbers of the next line in the old and the new file, once a hunk has begun.
            let mut next = None;
            while let Some(line) = lines.next_if(|line| !is_heading(line)) {
                let mut shown = Cow::Borrowed(line);
                match (line, &mut next) {
                    ([b'@', ..], _) => {
                        next = Some(hunk_starts(line).ok_or_else(unexpected)?);
                        if redacted.as_ref().is_none_or(|lines| !lines.is_empty()) {
                            shown = without_caption(line).into();
                        }
                    }
                    ([prefix @ (b' ' | b'-'), ..], Some((old, new))) => {
                        match redacted.as_ref().map(|lines| lines.get(old)) {
                            None => shown = Cow::Borrowed(&[]),
                            Some(None) => {}
                            Some(Some(text)) => {
                                shown = [&[*prefix], text.as_bytes(), b"\n"].concat().into();
                            }
                        }
                        *old += 1;
                        *new += u64::from(*prefix == b' ');
                        change.removed += u64::from(*prefix == b'-');
                    }
                    ([b'+', content @ ..], Some((_, number))) => {
                        let content = content.strip_suffix(b"\n").unwrap_or(content);
                        let text = String::from_utf8_lossy(content).into_owned();
                        change.added.push(Line { number: *number, text });
                        *number += 1;
                        added += 1;
                    }
                    _ => {}
                }
                if added > limits.added_lines {
                    let what = format!("adds more than {} lines", limits.added_lines);
                    return Err(InspectError::too_costly(&what));
                }
                if show == Show::All || (show == Show::Heading && next.is_none()) {
                    diff.push(&shown, limits.diff_bytes);
                }
            }
        }
        if show == Show::Heading {
            diff.omits_deletions = true;
            diff.push(b"\\ The content of this deleted file is not shown\n", limits.diff_bytes);
        } else if was_binary && show == Show::All {
            diff.push(
                b"\\ The binary content that it had before is not shown\n",
                limits.diff_bytes,
            );
        }
    }
    if lines.next().is_some() { Err(unexpected().into()) } else { Ok(diff) }
}

/// Git shows a change of type, such as from a file to a link, as a deletion and an addition.
fn section_count(change: &Change) -> usize {
    let is_file = |mode| matches!(mode, Mode::File | Mode::Executable);
    match (&change.old, &change.new) {
        (Some(old), Some(new)) if is_file(old.mode) && is_file(new.mode) => 1,
        (Some(old), Some(new)) if old.mode != new.mode => 2,
        _ => 1,
    }
}

/// The `a` and `c` of `@@ -a,b +c,d @@`, if they are small enough to count on from.
fn hunk_starts(line: &[u8]) -> Option<(u64, u64)> {
    let start = |field, sign: &[u8]| {
        let range = line.split(|&byte| byte == b' ').nth(field)?.strip_prefix(sign)?;
        str::from_utf8(range).ok()?.split(',').next()?.parse::<u32>().ok().map(u64::from)
    };
    start(1, b"-").zip(start(2, b"+"))
}

/// Git captions a hunk with the start of an earlier line, which could be a credential.
fn without_caption(line: &[u8]) -> Vec<u8> {
    let fields = line.split(|&byte| byte == b' ').take(3);
    fields.chain([&b"@@\n"[..]]).collect::<Vec<_>>().join(&b' ')
}
