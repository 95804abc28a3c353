//! Who may write to a repository.

use airlock_forge::Account;
use airlock_policy::Access;

use crate::context::ConfiguredRepo;
use crate::error::Result;

/// The forge is asked only where the answer matters.
pub(super) async fn may_write(repo: &ConfiguredRepo, account: &Account) -> Result<bool> {
    let (policy, id) = (repo.policy(), account.id);
    let matters = policy.may_ask(id, Access::Write) || policy.may_approve(id, Access::Write);
    Ok(matters && repo.forge.permission(&account.person()).await?.can_write())
}
