//! `airlock probe github`: an empty commit and a pull request on `agent/probe`, to see what the real
//! GitHub makes of them. Both are removed again.

use std::time::Duration;

use airlock_domain::{BranchName, CommitId, ErrorCode, RepoId, TaskId};
use airlock_forge::{Conclusion, NewPull, Repository, WorkflowJob, WorkflowRun};
use airlock_git::{NewCommit, Writer};
use airlock_proto::v1::probe_repository_response::{Job, JobState};
use airlock_proto::{Fault, v1};
use airlock_store::audit::{self, Entry};
use airlock_store::fence::NoHalt;
use serde_json::json;
use tracing::Instrument as _;

use crate::context::{ConfiguredRepo, Context};
use crate::error::{Error, Result};
use crate::guards::preconditions;
use crate::operator::github::GitHub;

const LONGEST_WATCH: Duration = Duration::from_mins(5);
const TITLE: &str = "Probe what the agent's branch sets off";
const BODY: &str =
    "An operator ran `airlock probe github`. This changes nothing, and closes itself.";

pub(crate) async fn probe(
    cx: &Context,
    writer: &Writer,
    github: &GitHub,
    request: v1::ProbeRepositoryRequest,
) -> Result<v1::ProbeRepositoryResponse> {
    let failed = |error: &dyn std::fmt::Display| {
        Fault::transient(ErrorCode::ProbeFailed, format!("The probe broke off: {error}."))
    };
    let task: TaskId = "probe".parse().map_err(|error| failed(&error))?;
    let probe = Probe {
        cx: cx.clone(),
        writer: writer.clone(),
        github: github.clone(),
        repo: cx.configured(airlock_proto::parse::<RepoId>(&request.repository_id)?)?,
        task,
    };
    let watch = Duration::from_secs(request.watch_seconds.into()).min(LONGEST_WATCH);
    // It must clean up even if the operator's terminal goes away.
    let outcome = tokio::spawn(probe.run(audit::operator(&request.by), watch).in_current_span());
    outcome.await.map_err(|error| failed(&error))?
}

struct Probe {
    cx: Context,
    writer: Writer,
    github: GitHub,
    repo: ConfiguredRepo,
    task: TaskId,
}

impl Probe {
    async fn run(self, by: String, watch: Duration) -> Result<v1::ProbeRepositoryResponse> {
        let (repository, commit) = self.prepare().await?;
        let no_halt = self.no_halt().await?;
        let entry = Entry::new(&by, "probe-github", "started")
            .details(json!({"repository": self.repo.name(), "commit": commit.id()}));
        self.cx.audit.write(&self.cx.pool, entry).await?;
        let opened = self.open(&repository, &commit).await;
        drop(no_halt);

        let jobs = match &opened {
            Ok(_) => self.watch(commit.id(), watch).await,
            Err(_) => Ok(None),
        };
        let left_behind = self.clean_up(commit.id()).await.err().map(|error| {
            let cause = error.fault();
            format!(
                "Delete `{}` yourself, which closes its pull request. {}",
                self.branch(),
                cause.message()
            )
        });
        let with_leftovers = |error: Error| match &left_behind {
            Some(left) => Error::refused(
                ErrorCode::ProbeFailed,
                format!("{} {left}", error.fault().message()),
            ),
            None => error,
        };
        let pull_request = opened.map_err(with_leftovers)?;
        let jobs = jobs.map_err(with_leftovers)?;
        let questions = self
            .github
            .probe_questions(&self.repo, &repository, commit.id(), jobs.as_deref())
            .await;
        let jobs = jobs.unwrap_or_default();
        Ok(v1::ProbeRepositoryResponse { pull_request, jobs, questions, left_behind })
    }

    fn branch(&self) -> BranchName {
        BranchName::for_task(&self.task)
    }

    async fn no_halt(&self) -> Result<NoHalt> {
        let message = "Airlock is halted, so it pushes nothing. `airlock resume` lifts that.";
        NoHalt::request(&self.cx.pool)
            .await?
            .ok_or_else(|| Error::refused(ErrorCode::Halted, message))
    }

    async fn prepare(&self) -> Result<(Repository, NewCommit)> {
        let (cx, forge) = (&self.cx, &self.repo.forge);
        forge.check_access().await?;
        let repository = forge.repository().await?;
        preconditions::check_repository(&repository)?;
        if forge.branch_head(&self.branch()).await?.is_some() {
            let message = format!("`{}` exists already. Delete it, then probe.", self.branch());
            return Err(Error::refused(ErrorCode::BranchExists, message));
        }
        let tip = forge.branch_head(&repository.default_branch).await?;
        let tip = tip
            .ok_or_else(|| Error::refused(ErrorCode::NoCommit, "The repository has no commit."))?;
        let author = forge.author(cx.bot(&self.repo).await?);
        Ok((repository, cx.mirror.empty_commit(forge, &tip, &author, TITLE).await?))
    }

    async fn open(&self, repository: &Repository, commit: &NewCommit) -> Result<u64> {
        let (cx, task) = (&self.cx, &self.task);
        let push = self.writer.with_write_access(self.repo.id(), async |access| {
            cx.mirror.push(access, task, commit, None).await
        });
        push.await?;
        let (base, draft) = (&repository.default_branch, self.repo.policy().pull_request.draft);
        let pull = NewPull { task, base, title: TITLE, body: BODY, draft };
        let opened = match self.repo.forge.create_pull(pull).await {
            Err(airlock_forge::Error::DraftsUnsupported) => {
                self.repo.forge.create_pull(NewPull { draft: false, ..pull }).await
            }
            opened => opened,
        };
        Ok(opened?.number)
    }

    /// GitHub never says that no more runs will come, so this waits the whole time. `None` if the
    /// App may not read them.
    async fn watch(&self, commit: &CommitId, watch: Duration) -> Result<Option<Vec<Job>>> {
        _ = tokio::time::timeout(watch, self.cx.shutdown.cancelled()).await;
        let Some(runs) = self.repo.forge.workflow_runs(commit).await? else { return Ok(None) };
        let mut jobs = Vec::new();
        for run in runs {
            jobs.extend(describe(&run, &self.repo.forge.workflow_jobs(&run).await?));
        }
        Ok(Some(jobs))
    }

    async fn clean_up(&self, commit: &CommitId) -> Result<()> {
        let (cx, task, forge) = (&self.cx, &self.task, &self.repo.forge);
        if forge.branch_head(&self.branch()).await?.is_none() {
            return Ok(());
        }
        let _no_halt = self.no_halt().await?;
        for pull in forge.open_pulls().await? {
            if pull.task.as_ref() == Some(task) && pull.head.commit == *commit {
                forge.close_pull(pull.number).await?;
            }
        }
        let delete = self.writer.with_write_access(forge.id(), async |access| {
            cx.mirror.delete_branch(access, task, commit).await
        });
        Ok(delete.await?)
    }
}

/// A run that has no jobs yet stands for all of them.
fn describe(run: &WorkflowRun, jobs: &[WorkflowJob]) -> Vec<Job> {
    let job = |name: &str, awaits_approval: bool, conclusion: Option<Conclusion>| {
        let state = match conclusion {
            _ if awaits_approval => JobState::AwaitingApproval,
            Some(Conclusion::Skipped) => JobState::Skipped,
            _ => JobState::Started,
        };
        let (workflow, event) = (run.path.clone(), run.event.clone());
        Job { workflow, name: name.to_owned(), event, state: state.into() }
    };
    match jobs {
        [] => vec![job("*", run.awaits_approval, run.conclusion)],
        _ => jobs.iter().map(|it| job(&it.name, it.awaits_approval, it.conclusion)).collect(),
    }
}
