//! Finds the past commits that changed both code and tests, and are small enough to ask for.

use std::collections::{BTreeSet, VecDeque};

use airlock_domain::CommitId;
use airlock_redact::Redactor;
use anyhow::Result;

use crate::git::Objects;
use crate::overlay::Overlay;
use crate::task::{Origin, Solution, Task};

const MAX_COMMITS: &str = "--max-count=3000";
const MAX_CODE_FILES: usize = 10;
const MAX_CODE_LINES: usize = 400;

pub(crate) struct Commit {
    id: CommitId,
    parent: CommitId,
    message: String,
}

/// The latest commits with one parent, the newest first.
pub(crate) async fn commits(objects: &Objects) -> Result<VecDeque<Commit>> {
    let log =
        ["log", "-z", "--no-merges", MAX_COMMITS, "--format=%H %P%n%B", objects.head.as_str()];
    let commit = |record: &str| {
        let (ids, message) = record.split_once('\n')?;
        let (id, parent) = ids.split_once(' ')?;
        Some(Commit { id: id.parse().ok()?, parent: parent.parse().ok()?, message: message.into() })
    };
    Ok(objects.text(&log).await?.split('\0').filter_map(commit).collect())
}

impl Commit {
    pub(crate) async fn into_task(self, objects: &Objects) -> Result<Option<Task>> {
        let request = request_from(&self.message);
        let base_tree = objects.tree_of(&self.parent).await?;
        let overlay =
            Overlay { reference: objects.tree_of(&self.id).await?, tests: BTreeSet::new() };
        let solution = Solution::new(objects, &base_tree, overlay).await?;
        let is_candidate = !request.is_empty()
            && !solution.test_files.is_empty()
            && (1..=MAX_CODE_FILES).contains(&solution.code_files.len())
            && can_be_asked_for(&objects.patch(&base_tree, &solution.fixed).await?);
        Ok(is_candidate.then(|| Task {
            id: format!("{}-{}", objects.name, self.id.short()),
            commit: self.id,
            base: self.parent,
            base_tree,
            request,
            origin: Origin::CommitMessage,
            solution: Some(solution),
        }))
    }
}

/// Whether a model could write this patch, and publisher would take it.
fn can_be_asked_for(patch: &str) -> bool {
    let is_header = |line: &str| line.starts_with("+++ ") || line.starts_with("--- ");
    let changed = patch.lines().filter(|line| line.starts_with(['+', '-']) && !is_header(line));
    changed.count() <= MAX_CODE_LINES
        && !patch.contains("\nGIT binary patch\n")
        && Redactor::default().redact(patch) == patch
}

/// A commit's message, without the trailers that name people.
fn request_from(message: &str) -> String {
    let is_trailer = |line: &&str| {
        let key = line.split_once(": ").map(|(key, _)| key.to_lowercase()).unwrap_or_default();
        !key.contains(' ') && (key.ends_with("-by") || key == "change-id")
    };
    Vec::from_iter(message.lines().filter(|line| !is_trailer(line))).join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_keeps_all_but_the_trailers() {
        let message =
            "fix: sort by date\r\n\r\nNote: it was by name.\r\n\r\nCo-authored-by: A <a@b>\r\n";
        assert_eq!(request_from(message), "fix: sort by date\n\nNote: it was by name.");
    }

    #[test]
    fn a_large_or_binary_fix_is_no_task() {
        let patch = |lines| format!("--- a/x\n+++ b/x\n{}", "+line\n".repeat(lines));
        assert!(can_be_asked_for(&patch(MAX_CODE_LINES)));
        assert!(!can_be_asked_for(&patch(MAX_CODE_LINES + 1)));
        assert!(!can_be_asked_for("diff --git a/x b/x\nGIT binary patch\nliteral 1\n"));
    }
}
