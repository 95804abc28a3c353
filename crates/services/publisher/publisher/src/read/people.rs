//! Who counts as a person, and who may write to a repository.

use airlock_github::Account;
use airlock_policy::Access;

use crate::context::ConfiguredRepo;
use crate::error::Result;

pub(super) fn is_person(account: &Account) -> bool {
    account.kind == "User" && account.login != "ghost" && !account.login.ends_with("[bot]")
}

/// GitHub is asked only where the answer matters.
pub(super) async fn may_write(repo: &ConfiguredRepo, account: &Account) -> Result<bool> {
    let (policy, id) = (repo.policy(), account.id);
    let matters = policy.may_ask(id, Access::Write) || policy.may_approve(id, Access::Write);
    Ok(matters && repo.github.permission(&account.person()).await?.can_write())
}
