use airlock_domain::CommitId;
use async_trait::async_trait;
use serde::Serialize;

use crate::Result;

/// What CI has reported on a commit. A read gives `None` if the bot lacks its optional permission.
#[async_trait]
pub trait Ci: Send + Sync {
    /// The latest run of each check in each suite, superseded suites included.
    async fn check_runs(&self, commit: &CommitId) -> Result<Option<Vec<CheckRun>>>;

    /// The latest status of each context.
    async fn statuses(&self, commit: &CommitId) -> Result<Option<Vec<ReportedStatus>>>;

    async fn workflow_runs(&self, commit: &CommitId) -> Result<Option<Vec<WorkflowRun>>>;

    async fn workflow_jobs(&self, run: &WorkflowRun) -> Result<Vec<WorkflowJob>>;

    /// The last `max_bytes` of the log of a [`CheckRun::job`].
    async fn job_log(&self, job: u64, max_bytes: usize) -> Result<Option<Vec<u8>>>;

    async fn create_status(&self, commit: &CommitId, status: CommitStatus<'_>) -> Result<()>;
}

/// How a check, status, job or workflow ended. Where one is optional, `None` is "not yet".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    Success,
    Neutral,
    Skipped,
    Cancelled,
    /// Also an error or a timeout.
    Failure,
    /// It will not run until a person approves it.
    ActionRequired,
    /// Its workflow could not be started.
    StartupFailure,
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CheckRun {
    /// A later check has a higher one.
    pub id: u64,
    pub name: String,
    pub conclusion: Option<Conclusion>,
    /// The integration that ran it.
    pub app: Option<String>,
    /// Shared by the checks that were started together.
    pub suite: Option<u64>,
    /// Set if it is a job of the forge's own CI, and so has a log.
    pub job: Option<u64>,
    /// What its integration wrote about it.
    pub report: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReportedStatus {
    pub context: String,
    pub conclusion: Option<Conclusion>,
    pub description: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WorkflowRun {
    /// A later run has a higher one.
    pub id: u64,
    pub path: String,
    /// What started it, as a workflow's `on` names it.
    pub event: String,
    /// The [`CheckRun::suite`] of its jobs.
    pub suite: Option<u64>,
    pub awaits_approval: bool,
    pub conclusion: Option<Conclusion>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkflowJob {
    pub name: String,
    pub awaits_approval: bool,
    pub conclusion: Option<Conclusion>,
}

/// A status to set.
#[derive(Debug, Clone, Copy)]
pub struct CommitStatus<'a> {
    pub state: StatusState,
    pub context: &'a str,
    /// The forge cuts it to its limit.
    pub description: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StatusState {
    Pending,
    Success,
}
