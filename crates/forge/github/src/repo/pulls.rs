use std::time::Duration;

use airlock_domain::{BranchName, CommitId, RepoId, TaskId};
use backon::{ExponentialBuilder, Retryable as _};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{fitting, or_empty};
use crate::http::Request;
use crate::{Account, Error, Label, Purpose, Repo, Result, State};

/// While GitHub cannot see what was just written: from 10 ms, for about five seconds in all.
const UNTIL_VISIBLE: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_factor(5.0)
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(6);

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Pull {
    pub id: u64,
    #[serde(default)]
    pub node_id: String,
    pub number: u64,
    #[serde(rename = "user")]
    pub author: Option<Account>,
    pub title: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    pub state: State,
    #[serde(default)]
    pub draft: bool,
    pub head: PullEnd,
    pub base: PullEnd,
    pub labels: Vec<Label>,
    pub html_url: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
    pub merged_at: Option<DateTime<Utc>>,
}

/// The head or the base of a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct PullEnd {
    /// `None` for a fork that was deleted.
    #[serde(default, deserialize_with = "repo_id")]
    pub repo: Option<RepoId>,
    /// Plain text, so that a stranger's odd branch name cannot make a whole list unreadable.
    #[serde(rename = "ref")]
    pub branch: String,
    #[serde(rename = "sha")]
    pub commit: CommitId,
}

impl Pull {
    /// The task whose branch this proposes. A fork's branch of the same name is nobody's task.
    pub fn task(&self) -> Option<TaskId> {
        let own = self.head.repo.is_some() && self.head.repo == self.base.repo;
        self.head.branch.parse::<BranchName>().ok().filter(|_| own)?.task()
    }
}

/// A pull request to open from a task's branch.
#[derive(Debug, Clone, Copy)]
pub struct NewPull<'a> {
    pub task: &'a TaskId,
    pub base: &'a BranchName,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

impl Repo {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.read(format!("pulls/{number}")).await
    }

    /// The first pull request opened from a task's branch, whatever its state now.
    pub async fn find_pull(&self, task: &TaskId) -> Result<Option<Pull>> {
        // Without the owner GitHub ignores the filter, so the results are checked as well.
        let owner = self.repository().await?.owner.login;
        let request = Request::list(self.path("pulls"))
            .query("state", "all")
            .query("head", format!("{owner}:{}", BranchName::for_task(task)));
        let pulls: Vec<Pull> = self.list(request).await?;
        Ok(pulls.into_iter().filter(|p| p.task().as_ref() == Some(task)).min_by_key(|p| p.number))
    }

    pub async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.list(Request::list(self.path("pulls")).query("state", "open")).await
    }

    /// Up to `limit` pull requests in any state, newest first.
    pub async fn recent_pulls(&self, limit: usize) -> Result<Vec<Pull>> {
        let mut next = Some(Request::list(self.path("pulls")).query("state", "all"));
        let mut pulls = Vec::new();
        while let Some(request) = next.filter(|_| pulls.len() < limit) {
            let reply = self.send(Purpose::Read, &request).await?;
            let page: Vec<Pull> = reply.json()?;
            next = reply.next_page(&request)?.filter(|_| !page.is_empty());
            pulls.extend(page);
        }
        pulls.truncate(limit);
        Ok(pulls)
    }

    /// Waits a moment for a branch that has only just been pushed.
    pub async fn create_pull(&self, pull: NewPull<'_>) -> Result<Pull> {
        let request = Request::post(self.path("pulls")).json(json!({
            "head": BranchName::for_task(pull.task),
            "base": pull.base,
            "title": pull.title,
            "body": fitting(pull.body)?,
            "draft": pull.draft,
        }));
        let is_early = |error: &Error| match error {
            Error::InvalidBranch { field } => field == "head",
            error => *error == Error::NothingToMerge,
        };
        let open = || self.send(Purpose::PullRequests, &request);
        open.retry(UNTIL_VISIBLE.with_max_times(4)).when(is_early).await?.json()
    }

    pub async fn update_pull(&self, number: u64, title: &str, body: &str) -> Result<Pull> {
        self.edit_pull(number, json!({"title": title, "body": fitting(body)?})).await
    }

    pub async fn close_pull(&self, number: u64) -> Result<Pull> {
        self.edit_pull(number, json!({"state": "closed"})).await
    }

    /// Asks `users`, by login, and `teams`, by slug, to review. GitHub refuses a whole request for
    /// one name, so each has its own. The error is the first refusal, after all have been asked.
    pub async fn request_reviewers(
        &self,
        number: u64,
        users: &[String],
        teams: &[String],
    ) -> Result<()> {
        let path = self.path(format!("pulls/{number}/requested_reviewers"));
        let mut outcome = Ok(());
        for (purpose, field, names) in [
            (Purpose::PullRequests, "reviewers", users),
            (Purpose::AskTeams, "team_reviewers", teams),
        ] {
            for name in names {
                let request = Request::post(&path).json(json!({field: [name]}));
                outcome = outcome.and(self.add_to_new_pull(purpose, &request).await);
            }
        }
        outcome
    }

    /// Adds labels to a pull request.
    pub async fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        let request = Request::post(self.path(format!("issues/{number}/labels")))
            .json(json!({"labels": labels}));
        self.add_to_new_pull(Purpose::PullRequests, &request).await
    }

    /// For an addition that is safe to repeat, to a pull request that GitHub may not see yet.
    async fn add_to_new_pull(&self, purpose: Purpose, request: &Request) -> Result<()> {
        let may_pass = |error: &Error| match error {
            // "Review cannot be requested from", "Reviews may only be requested from".
            Error::Refused { status: Some(422), message, .. } => {
                !message.contains("requested from")
            }
            Error::NotFound { .. } | Error::Ambiguous { .. } | Error::Unavailable { .. } => true,
            _ => false,
        };
        (|| self.send(purpose, request)).retry(UNTIL_VISIBLE).when(may_pass).await.map(drop)
    }

    async fn edit_pull(&self, number: u64, changes: Value) -> Result<Pull> {
        let request = Request::patch(self.path(format!("pulls/{number}"))).json(changes);
        self.send(Purpose::PullRequests, &request).await?.json()
    }
}

fn repo_id<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<RepoId>, D::Error> {
    #[derive(Deserialize)]
    struct WithId {
        id: RepoId,
    }
    Ok(Option::<WithId>::deserialize(deserializer)?.map(|repo| repo.id))
}
