//! Typed calls about one repository. Each type has only the fields that publisher uses.

mod actions;
mod branches;
mod ci;
mod comments;
mod graphql;
mod issues;
mod people;
mod polling;
mod pulls;
mod reviews;

use airlock_domain::{BranchName, RepoId};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::actions::{ActionsSettings, WorkflowJob, WorkflowRun};
pub use self::branches::Branch;
pub use self::ci::{CheckRun, CommitStatus, ReportedStatus, StatusState};
pub use self::comments::{Comment, Reaction, Subject};
pub use self::graphql::{Editors, Edits};
pub use self::issues::{Issue, IssueEvent, Label, State, TimelineKind};
pub use self::people::{Account, Permission};
pub use self::polling::{Etag, Polled};
pub use self::pulls::{NewPull, Pull, PullEnd};
pub use self::reviews::{Review, ReviewComment, ReviewState};
use crate::error::optional;
use crate::http::segment;
use crate::http::{MAX_PAGES, Reply, Request};
use crate::{App, Error, Purpose, Result};

/// The longest body of a comment or a pull request. A longer one is refused before it is sent.
pub const MAX_BODY_CHARS: usize = 65_536;

/// One repository, whatever it is called today. Cheap to make and to clone.
#[derive(Clone)]
pub struct Repo {
    pub(crate) app: App,
    pub(crate) id: RepoId,
    /// The repository whose tokens are used: this one, unless it is a public one without the App.
    pub(crate) authority: RepoId,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Repository {
    pub id: RepoId,
    pub name: String,
    pub owner: Account,
    /// `owner/name`.
    pub full_name: String,
    pub html_url: String,
    pub default_branch: BranchName,
    pub private: bool,
    pub archived: bool,
    /// Older servers do not say, and always have them.
    #[serde(default = "yes")]
    pub has_pull_requests: bool,
}

impl Repo {
    pub fn id(&self) -> RepoId {
        self.id
    }

    pub async fn repository(&self) -> Result<Repository> {
        self.send(Purpose::Read, &Request::get(format!("repositories/{}", self.id))).await?.json()
    }

    /// Another repository, to read: one that has the App too, or a public one.
    pub async fn neighbour(&self, owner: &str, name: &str) -> Result<Option<Self>> {
        if let Some(found) = self.app.find_repo(owner, name).await? {
            return Ok(Some(self.app.repo(found.id)));
        }
        let request = Request::get(format!("repos/{}/{}", segment(owner), segment(name)));
        let Some(reply) = optional(self.send(Purpose::Read, &request).await)? else {
            return Ok(None);
        };
        Ok(Some(Self { id: reply.json::<Repository>()?.id, ..self.clone() }))
    }

    pub(crate) fn path(&self, rest: impl std::fmt::Display) -> String {
        format!("repositories/{}/{rest}", self.id)
    }

    pub(crate) async fn send(&self, purpose: Purpose, request: &Request) -> Result<Reply> {
        if request.creates_content() {
            self.app.throttle(&*self.app.cached_token(self.id, purpose, None).await?).await?;
        }
        let attempt =
            |token: std::sync::Arc<_>| async move { self.app.send_with(&token, request).await };
        self.app.with_token(self.authority, purpose, attempt).await
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, rest: String) -> Result<T> {
        self.send(Purpose::Read, &Request::get(self.path(rest))).await?.json()
    }

    /// Every page of a list. One that is too long is an error, never a part taken for the whole.
    async fn pages<P: DeserializeOwned>(
        &self,
        purpose: Purpose,
        mut request: Request,
    ) -> Result<Vec<P>> {
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let reply = self.send(purpose, &request).await?;
            pages.push(reply.json()?);
            match reply.next_page(&request)? {
                Some(next) => request = next,
                None => return Ok(pages),
            }
        }
        Err(request.too_many_pages())
    }

    async fn list<T: DeserializeOwned>(&self, request: Request) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(Purpose::Read, request).await?.into_iter().flatten().collect())
    }
}

fn fitting(body: &str) -> Result<&str> {
    if body.chars().count() <= MAX_BODY_CHARS { Ok(body) } else { Err(Error::BodyTooLong) }
}

fn yes() -> bool {
    true
}

/// Reads `null` as the empty value.
fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Reads the number that ends a thread's URL, which is all that a comment says of its thread.
fn thread_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let url = String::deserialize(deserializer)?;
    let number = url.rsplit('/').next().and_then(|last| last.parse().ok());
    number.ok_or_else(|| serde::de::Error::custom("a thread's URL does not end in its number"))
}
