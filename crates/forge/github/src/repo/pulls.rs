use std::time::Duration;

use airlock_domain::{BranchName, TaskId};
use airlock_forge::{Error, NewPull, Pull, Pulls, Purpose, Result};
use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable as _};
use serde_json::json;

use super::{GitHubRepo, within_limit};
use crate::http::Request;
use crate::wire;

/// While GitHub cannot see what was just written: from 10 ms, for about five seconds in all.
const UNTIL_VISIBLE: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_factor(5.0)
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(6);

#[async_trait]
impl Pulls for GitHubRepo {
    async fn pull(&self, number: u64) -> Result<Pull> {
        self.read::<wire::Pull>(format!("pulls/{number}")).await.map(Into::into)
    }

    async fn find_pull(&self, task: &TaskId) -> Result<Option<Pull>> {
        // Without the owner GitHub ignores the filter, so the results are checked as well.
        let owner = self.describe().await?.owner.login;
        let request = Request::list(self.path("pulls"))
            .query("state", "all")
            .query("head", format!("{owner}:{}", BranchName::for_task(task)));
        let pulls: Vec<Pull> = wire::convert(self.list::<wire::Pull>(request).await?);
        Ok(pulls.into_iter().filter(|p| p.task.as_ref() == Some(task)).min_by_key(|p| p.number))
    }

    async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let request = Request::list(self.path("pulls")).query("state", "open");
        self.list::<wire::Pull>(request).await.map(wire::convert)
    }

    async fn create_pull(&self, pull: NewPull<'_>) -> Result<Pull> {
        let request = Request::post(self.path("pulls")).json(json!({
            "head": BranchName::for_task(pull.task),
            "base": pull.base,
            "title": pull.title,
            "body": within_limit(pull.body)?,
            "draft": pull.draft,
        }));
        let is_early = |error: &Error| match error {
            Error::InvalidBranch { field } => field == "head",
            error => *error == Error::NothingToMerge,
        };
        let open = || self.send(Purpose::PullRequests, &request);
        let reply = open.retry(UNTIL_VISIBLE.with_max_times(4)).when(is_early).await?;
        reply.json::<wire::Pull>().map(Into::into)
    }

    async fn close_pull(&self, number: u64) -> Result<()> {
        let request =
            Request::patch(self.path(format!("pulls/{number}"))).json(json!({"state": "closed"}));
        self.send(Purpose::PullRequests, &request).await?.json::<wire::Pull>().map(drop)
    }

    /// GitHub refuses a whole request for one name, so each has its own.
    async fn request_reviewers(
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

    async fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        let request = Request::post(self.path(format!("issues/{number}/labels")))
            .json(json!({"labels": labels}));
        self.add_to_new_pull(Purpose::PullRequests, &request).await
    }
}

impl GitHubRepo {
    /// For an idempotent addition to a pull request that GitHub may not see yet.
    async fn add_to_new_pull(&self, purpose: Purpose, request: &Request) -> Result<()> {
        let is_transient = |error: &Error| match error {
            // "Review cannot be requested from", "Reviews may only be requested from".
            Error::Refused { status: Some(422), message, .. } => {
                !message.contains("requested from")
            }
            Error::NotFound { .. } | Error::Ambiguous { .. } | Error::Unavailable { .. } => true,
            _ => false,
        };
        (|| self.send(purpose, request)).retry(UNTIL_VISIBLE).when(is_transient).await.map(drop)
    }
}
