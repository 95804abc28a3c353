//! A request, the commit to work on, and the real fix with its tests.

use std::collections::{BTreeSet, VecDeque};

use airlock_domain::{CommitId, Digest, TreeId, text};
use airlock_suites::{Edit, Role, role_of, survey};
use anyhow::Result;
use serde::Serialize;

use crate::git::Objects;
use crate::history;
use crate::overlay::Overlay;

const MAX_TITLE_BYTES: usize = 120;

#[derive(Debug, Clone)]
pub(crate) struct Task {
    /// The `instance_id` of a prediction.
    pub(crate) id: String,
    /// The real fix, or the base if the task came from a file.
    pub(crate) commit: CommitId,
    pub(crate) base: CommitId,
    pub(crate) base_tree: TreeId,
    pub(crate) request: String,
    pub(crate) origin: Origin,
    /// A file of tasks may leave it out.
    pub(crate) solution: Option<Solution>,
}

/// Where the request's words come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Origin {
    CommitMessage,
    TaskFile,
}

#[derive(Debug, Clone)]
pub(crate) struct Solution {
    pub(crate) overlay: Overlay,
    /// The base with the real changes to its code, and with no other.
    pub(crate) fixed: TreeId,
    pub(crate) code_files: Vec<String>,
    /// Those that the real commit added or edited.
    pub(crate) test_files: Vec<String>,
    /// SWE-bench's `FAIL_TO_PASS`.
    pub(crate) listed_failing: BTreeSet<String>,
    /// SWE-bench's `PASS_TO_PASS`.
    pub(crate) listed_passing: BTreeSet<String>,
}

impl Task {
    pub(crate) fn title(&self) -> &str {
        text::head(self.request.lines().next().unwrap_or_default().trim(), MAX_TITLE_BYTES)
    }

    /// What people know it by.
    pub(crate) fn name(&self) -> &str {
        match self.origin {
            Origin::CommitMessage => self.commit.short(),
            Origin::TaskFile => &self.id,
        }
    }

    /// Changes with anything that would change its result.
    pub(crate) fn digest(&self) -> Digest {
        let solution = self.solution.iter().flat_map(|it| {
            let tests = it.listed_failing.iter().chain(&it.listed_passing).map(String::as_str);
            [it.overlay.reference.as_str(), it.fixed.as_str()].into_iter().chain(tests)
        });
        Digest::of_fields(
            [&*self.id, self.base.as_str(), &*self.request].into_iter().chain(solution),
        )
    }
}

impl Solution {
    /// Splits the step from `base` to the overlay's tree into code and tests.
    pub(crate) async fn new(objects: &Objects, base: &TreeId, overlay: Overlay) -> Result<Self> {
        let (mut code, mut test_files) = (Vec::new(), Vec::new());
        for entry in objects.changes(base, &overlay.reference).await? {
            let (path, role) = (entry.path.clone(), role_of(&entry.path));
            let is_code = role == Role::Code && !overlay.covers(&path) && entry.is_regular();
            let has_tests = match role {
                _ if entry.is_deleted() => false,
                Role::Code if path.ends_with(".rs") => {
                    let old = objects.file(base, &path).await;
                    let new = objects.file(&overlay.reference, &path).await;
                    let edit = Edit { path: &path, old: old.as_deref(), new: new.as_deref() };
                    survey(&[edit]).iter().any(|file| !file.tests.is_empty())
                }
                role => role == Role::Test,
            };
            test_files.extend(has_tests.then_some(path));
            code.extend(is_code.then_some(entry));
        }
        Ok(Self {
            fixed: objects.with_entries(base, &code).await?,
            code_files: code.into_iter().map(|entry| entry.path).collect(),
            overlay,
            test_files,
            listed_failing: BTreeSet::new(),
            listed_passing: BTreeSet::new(),
        })
    }
}

/// What may become tasks, in the order in which they are tried.
pub(crate) enum Candidates {
    History(VecDeque<history::Commit>),
    Listed(VecDeque<Task>),
}

impl Candidates {
    pub(crate) async fn next(&mut self, objects: &Objects) -> Result<Option<Task>> {
        match self {
            Self::Listed(tasks) => Ok(tasks.pop_front()),
            Self::History(commits) => {
                while let Some(commit) = commits.pop_front() {
                    if let Some(task) = commit.into_task(objects).await? {
                        return Ok(Some(task));
                    }
                }
                Ok(None)
            }
        }
    }
}
