use std::collections::BTreeSet;

use airlock_domain::{BranchName, CommitId, RepoId};
use async_trait::async_trait;

use crate::{Repo, Result};

/// What decides, besides the files, which jobs a push starts and what they hold. `None` means that
/// the bot may not read it.
#[async_trait]
pub trait Workflows: Send + Sync {
    async fn actions_settings(&self) -> Result<Option<ActionsSettings>>;

    /// How many people and teams must approve a job that uses this environment: 0 if it does not
    /// exist, or the forge ignores environments.
    async fn environment_reviewers(&self, name: &str) -> Result<Option<usize>>;

    /// The integrations that have run a check on `commit`.
    async fn check_apps(&self, commit: &CommitId) -> Result<Option<BTreeSet<String>>>;

    /// The workflows that a rule runs on each pull request into `branch`.
    async fn required_workflows(&self, branch: &BranchName) -> Result<Vec<WorkflowFile>>;

    /// The repository and the commit from which `file` would run now.
    async fn locate(&self, file: &WorkflowFile) -> Result<Option<(Repo, CommitId)>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ActionsSettings {
    /// Whether a workflow that names no `permissions` gets a token that can write.
    pub default_token_writes: bool,
    pub can_approve_pull_request_reviews: bool,
}

/// A workflow, which may be in another repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkflowFile {
    pub repository_id: RepoId,
    pub path: String,
    /// A commit or a ref. `None` is the default branch.
    pub revision: Option<String>,
}
