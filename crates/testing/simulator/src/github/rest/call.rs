//! A call on one repository, and the permission checks that its handler makes.

use airlock_domain::RepoId;
use serde_json::Value;

use super::{number, paging};
use crate::github::git::Git;
use crate::github::http::{Incoming, Reply};
use crate::github::repository::Repository;
use crate::github::{Access, Permissions, State, User};

pub(super) struct Call<'a> {
    pub state: &'a mut State,
    pub incoming: &'a Incoming,
    pub repo: RepoId,
    /// What the token may do here. `None` without a token.
    pub permissions: Option<Permissions>,
    /// This call's URL under `/repositories/{id}`, where GitHub's links lead.
    pub url: String,
}

impl Call<'_> {
    /// Anyone may read a public repository. All else needs one of the named permissions.
    pub(super) fn need(&self, any_of: &[&str], access: Access) -> Result<(), Reply> {
        if access == Access::Read && !self.repository().private {
            return Ok(());
        }
        self.need_even_if_public(any_of, access)
    }

    pub(super) fn need_even_if_public(&self, any_of: &[&str], access: Access) -> Result<(), Reply> {
        let held = self.permissions.as_ref();
        let held = held.ok_or_else(|| Reply::error(401, "Requires authentication"))?;
        if any_of.iter().any(|name| held.allows(name, access)) {
            return Ok(());
        }
        let level = if access == Access::Read { "read" } else { "write" };
        let accepted: Vec<_> = any_of.iter().map(|name| format!("{name}={level}")).collect();
        Err(not_accessible(&accepted.join("; ")))
    }

    /// Comments and labels need Issues on an issue, and Pull requests on a pull request.
    pub(super) fn need_for(&self, issue: usize, access: Access) -> Result<(), Reply> {
        let is_pull = self.state.issues[issue].pull.is_some();
        self.need(&[if is_pull { "pull_requests" } else { "issues" }], access)
    }

    pub(super) fn repository(&self) -> &Repository {
        self.state.repo(self.repo)
    }

    pub(super) fn git(&self) -> &Git {
        &self.repository().git
    }

    pub(super) fn repo_url(&self) -> String {
        self.state.repo_url(self.repo)
    }

    pub(super) fn bot(&self) -> User {
        self.state.app.bot.clone()
    }

    pub(super) fn issue(&self, segment: &str) -> Result<usize, Reply> {
        self.state.issue_index(self.repo, number(segment)?).ok_or_else(Reply::not_found)
    }

    pub(super) fn page<T>(&self, items: &[T], render: impl Fn(&T) -> Value) -> Reply {
        paging::page(&self.url, self.incoming, items, render)
    }
}

pub(super) fn not_accessible(accepted: &str) -> Reply {
    Reply::error(403, "Resource not accessible by integration")
        .header("x-accepted-github-permissions", accepted)
}
