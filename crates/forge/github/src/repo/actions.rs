//! GitHub Actions: its settings and what it ran. `None` means that the App may not read them.

use airlock_domain::CommitId;
use futures::TryStreamExt as _;
use serde::Deserialize;

use crate::error::{if_permitted, optional};
use crate::http::Request;
use crate::{Purpose, Repo, Result};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ActionsSettings {
    /// `read` or `write`.
    pub default_workflow_permissions: String,
    pub can_approve_pull_request_reviews: bool,
}

impl ActionsSettings {
    pub fn default_token_writes(&self) -> bool {
        self.default_workflow_permissions != "read"
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub path: String,
    pub event: String,
    pub check_suite_id: Option<u64>,
    pub status: Option<String>,
    pub conclusion: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct WorkflowJob {
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
}

impl Repo {
    pub async fn actions_settings(&self) -> Result<Option<ActionsSettings>> {
        let request = Request::get(self.path("actions/permissions/workflow"));
        let reply =
            if_permitted(optional(self.send(Purpose::ReadActionsSettings, &request).await))?;
        reply.flatten().map(|reply| reply.json()).transpose()
    }

    pub async fn workflow_runs(&self, commit: &CommitId) -> Result<Option<Vec<WorkflowRun>>> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<WorkflowRun>,
        }

        let request = Request::list(self.path("actions/runs")).query("head_sha", commit);
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadRuns, request).await)?;
        Ok(pages.map(|pages| pages.into_iter().flat_map(|page| page.workflow_runs).collect()))
    }

    /// The last `max_bytes` of a job's log.
    pub async fn job_log(&self, job: u64, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let request = Request::get(self.path(format!("actions/jobs/{job}/logs")));
        let reply = if_permitted(self.send(Purpose::ReadRuns, &request).await)?;
        let Some(link) = reply.as_ref().and_then(|it| it.header("location")) else {
            return Ok(None);
        };
        let (app, mut tail) = (&self.app.0, Vec::new());
        let mut chunks = app.http.download(&app.settings, link, &Default::default()).await?;
        while let Some(chunk) = chunks.try_next().await? {
            tail.extend(chunk);
            tail.drain(..tail.len().saturating_sub(max_bytes));
        }
        Ok(Some(tail))
    }

    pub async fn workflow_jobs(&self, run: &WorkflowRun) -> Result<Vec<WorkflowJob>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<WorkflowJob>,
        }

        let request = Request::list(self.path(format!("actions/runs/{}/jobs", run.id)));
        let pages = self.pages::<Page>(Purpose::ReadRuns, request).await?;
        Ok(pages.into_iter().flat_map(|page| page.jobs).collect())
    }
}
