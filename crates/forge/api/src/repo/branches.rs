use airlock_domain::{BranchName, CommitId};
use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{Error, Result};

#[async_trait]
pub trait Branches: Send + Sync {
    /// `None` if there is no such branch.
    async fn branch_head(&self, branch: &BranchName) -> Result<Option<CommitId>>;

    /// The branches whose names start with `prefix`, which is matched as text and not as a folder.
    async fn matching_branches(&self, prefix: &str) -> Result<Vec<Branch>>;

    /// Whether `commit` is the head of `branch` or an ancestor of it. That a commit can be fetched
    /// proves nothing: a forge may also serve those of forks.
    async fn is_on_branch(&self, commit: &CommitId, branch: &BranchName) -> Result<bool>;

    /// `None` if the two share no history.
    async fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>>;

    /// Whether the last change to `branch` came after `since`, and was a deletion or a forced push.
    async fn was_rewound(&self, branch: &BranchName, since: DateTime<Utc>) -> Result<bool>;

    /// Whether a recent forced push to `branch` replaced a head that had `commit`.
    async fn was_forced_off(&self, commit: &CommitId, branch: &BranchName) -> Result<bool>;

    /// Fails with [`Error::PrefixTaken`] if a branch named `agent` would block every task's push.
    async fn check_agent_prefix(&self) -> Result<()> {
        let prefix = BranchName::AGENT_PREFIX;
        let branches = self.matching_branches(prefix).await?;
        if branches.iter().any(|branch| branch.name.as_str() == prefix) {
            return Err(Error::PrefixTaken);
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub name: BranchName,
    pub head: CommitId,
}
