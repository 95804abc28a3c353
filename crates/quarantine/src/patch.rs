//! Reads git's patch for the added and removed lines, and for the diff that reviewers see.
//!
//! No path is read from the patch. Its sections are matched to the changes by their order, which
//! content cannot disturb, since each line of content has a prefix.

use airlock_diff_rules::{Change, Line, Mode, Version};
use airlock_domain::{CommitId, TreeId, text};

use crate::{Error, InspectError, Limits, changes::DIFF_TREE, git::Git};

pub(crate) struct Diff {
    pub(crate) text: String,
    pub(crate) is_whole: bool,
}

impl Diff {
    fn push(&mut self, line: &[u8], max_bytes: usize) {
        if self.is_whole {
            let line = String::from_utf8_lossy(line);
            let kept = text::head(&line, max_bytes - self.text.len());
            self.text += kept;
            self.is_whole = kept.len() == line.len();
        }
    }
}

/// Fills in the lines of `changes`.
pub(crate) fn add_lines(
    git: &Git,
    base: &CommitId,
    tree: &TreeId,
    changes: &mut [Change],
) -> Result<Diff, InspectError> {
    let options = ["--patch", "--text", "--no-ext-diff", "--no-textconv", "--submodule=short"];
    let args = [&DIFF_TREE[..], &options, &[base.as_str(), tree.as_str()]].concat();
    let patch = git.run("diff-tree", &args, "")?.within_limits()?.output()?;
    parse(&patch, git.limits(), changes)
}

pub(crate) fn parse(
    patch: &[u8],
    limits: &Limits,
    changes: &mut [Change],
) -> Result<Diff, InspectError> {
    let unexpected = || Error::unexpected_output("diff-tree --patch");
    let mut lines = patch.split_inclusive(|&byte| byte == b'\n').peekable();
    let is_heading = |line: &&[u8]| line.starts_with(b"diff --git ");
    let mut diff = Diff { text: String::new(), is_whole: true };
    let mut added = 0;
    for change in changes {
        let hide_old = change.old.as_ref().is_some_and(Version::is_binary);
        let hide_all = change.is_binary() || (hide_old && change.new.is_none());
        for _ in 0..section_count(change) {
            diff.push(lines.next_if(is_heading).ok_or_else(unexpected)?, limits.diff_bytes);
            // The number of the next line in the new file, once the first hunk has begun.
            let mut next = None;
            while let Some(line) = lines.next_if(|line| !is_heading(line)) {
                match (line, &mut next) {
                    ([b'@', ..], _) => next = Some(hunk_start(line).ok_or_else(unexpected)?),
                    ([b' ', ..], Some(number)) => *number += 1,
                    ([b'-', ..], Some(_)) => change.removed += 1,
                    ([b'+', content @ ..], Some(number)) => {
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
                if next.is_none() || !(hide_all || (hide_old && line.starts_with(b"-"))) {
                    diff.push(line, limits.diff_bytes);
                }
            }
        }
        if hide_all || hide_old {
            diff.push(b"Binary content is not shown\n", limits.diff_bytes);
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

/// The `c` of `@@ -a,b +c,d @@`, if it is small enough to count on from.
fn hunk_start(line: &[u8]) -> Option<u64> {
    let range = line.split(|&byte| byte == b' ').nth(2)?.strip_prefix(b"+")?;
    str::from_utf8(range).ok()?.split(',').next()?.parse::<u32>().ok().map(u64::from)
}
