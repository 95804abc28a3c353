use airlock_domain::{CommitId, text};
use airlock_forge::{
    CheckRun, Ci, CommitStatus, Purpose, ReportedStatus, Result, WorkflowJob, WorkflowRun,
};
use async_trait::async_trait;
use futures::TryStreamExt as _;
use serde::Deserialize;
use serde_json::json;

use super::{GitHubRepo, if_permitted};
use crate::http::Request;
use crate::wire;

const MAX_DESCRIPTION_BYTES: usize = 140;

#[async_trait]
impl Ci for GitHubRepo {
    async fn check_runs(&self, commit: &CommitId) -> Result<Option<Vec<CheckRun>>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<wire::CheckRun>,
        }

        let request = Request::list(self.path(format!("commits/{commit}/check-runs")));
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadChecks, request).await)?;
        Ok(pages.map(|pages| wire::convert(pages.into_iter().flat_map(|page| page.check_runs))))
    }

    async fn statuses(&self, commit: &CommitId) -> Result<Option<Vec<ReportedStatus>>> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<wire::Status>,
        }

        let request = Request::list(self.path(format!("commits/{commit}/status")));
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadStatuses, request).await)?;
        Ok(pages.map(|pages| wire::convert(pages.into_iter().flat_map(|page| page.statuses))))
    }

    async fn workflow_runs(&self, commit: &CommitId) -> Result<Option<Vec<WorkflowRun>>> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<wire::WorkflowRun>,
        }

        let request = Request::list(self.path("actions/runs")).query("head_sha", commit);
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadRuns, request).await)?;
        Ok(pages.map(|pages| wire::convert(pages.into_iter().flat_map(|page| page.workflow_runs))))
    }

    async fn workflow_jobs(&self, run: &WorkflowRun) -> Result<Vec<WorkflowJob>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<wire::WorkflowJob>,
        }

        let request = Request::list(self.path(format!("actions/runs/{}/jobs", run.id)));
        let pages = self.pages::<Page>(Purpose::ReadRuns, request).await?;
        Ok(wire::convert(pages.into_iter().flat_map(|page| page.jobs)))
    }

    async fn job_log(&self, job: u64, max_bytes: usize) -> Result<Option<Vec<u8>>> {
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

    async fn create_status(&self, commit: &CommitId, status: CommitStatus<'_>) -> Result<()> {
        let description = text::head(status.description, MAX_DESCRIPTION_BYTES);
        let request = Request::post(self.path(format!("statuses/{commit}"))).json(json!({
            "state": status.state,
            "context": status.context,
            "description": description,
        }));
        self.send(Purpose::CommitStatus, &request).await.map(drop)
    }
}
