//! What a task's branch must hold for a push to go ahead.

use airlock_domain::{BranchName, CommitId};
use airlock_grant::Grant;

use crate::error::Error;

/// `None` if the branch must not exist yet.
pub(super) fn expected_head(grant: &Grant) -> Option<&CommitId> {
    grant.follow_up.then_some(&grant.base_commit)
}

pub(super) fn moved(grant: &Grant) -> Error {
    airlock_forge::Error::BranchMoved(BranchName::for_task(&grant.task)).into()
}
