//! GitHub Actions. Nothing runs: the controller says which jobs an event starts.

use airlock_domain::CommitId;
use serde_json::{Value, json};

use super::call::Call;
use super::{number, paging};
use crate::github::Access::Read;
use crate::github::http::{Answer, Reply};
use crate::github::json::merged;
use crate::github::storage;
use crate::github::{Time, WorkflowJob};

/// A run of one job.
struct Run {
    id: i64,
    job: WorkflowJob,
    branch: String,
    commit: CommitId,
    /// `None` while it runs.
    conclusion: Option<String>,
}

pub(super) fn route(call: &Call, path: &[&str]) -> Answer {
    if path == ["permissions", "workflow"] {
        call.need_even_if_public(&["administration"], Read)?;
        let is_read_only = call.repository().settings.read_only_workflow_token;
        return Reply::ok(json!({
            "default_workflow_permissions": if is_read_only { "read" } else { "write" },
            "can_approve_pull_request_reviews": call.repository().settings.actions_may_approve,
        }));
    }
    call.need(&["actions"], Read)?;
    let mut runs = runs(call);
    match path {
        ["runs"] => {
            let head = call.incoming.param("head_sha");
            runs.retain(|run| head.as_ref().is_none_or(|head| run.commit.as_str() == head));
            Ok(paging::wrapped(
                call.page(&runs, |run| run_json(call, run)),
                "workflow_runs",
                runs.len(),
            ))
        }
        ["jobs", id, "logs"] => {
            call.need_even_if_public(&["actions"], Read)?;
            let id: i64 = number(id)?;
            let check = call.repository().settings.checks.iter().find(|check| check.id == id);
            let log = check.and_then(|check| check.log.as_ref()).ok_or_else(Reply::not_found)?;
            Ok(Reply::raw(302, "").header("location", storage::link(call.state, log)))
        }
        ["runs", id, "jobs"] => {
            let id: i64 = number(id)?;
            let run = runs.iter().find(|run| run.id == id).ok_or_else(Reply::not_found)?;
            Reply::ok(json!({"total_count": 1, "jobs": [job_json(call, run)]}))
        }
        _ => Err(Reply::not_found()),
    }
}

fn runs(call: &Call) -> Vec<Run> {
    let pushes = call.state.ref_updates.iter().filter(|update| update.repo == call.repo);
    let pushes = pushes.filter_map(|update| {
        Some(("push", update.name.strip_prefix("refs/heads/")?.to_owned(), update.new.clone()?))
    });
    let pulls = call.state.pull_requests().into_iter().filter(|pull| pull.repo == call.repo);
    let pulls = pulls.map(|pull| ("pull_request", pull.head, pull.head_commit));
    let mut runs = Vec::new();
    for (event, branch, commit) in pushes.chain(pulls) {
        for job in call.repository().settings.jobs.iter().filter(|job| job.event == event) {
            let (job, branch, commit) = (job.clone(), branch.clone(), commit.clone());
            // Kept distinct from the ids of checks, which are also their runs' ids.
            let id = runs.last().map_or(1 << 50, |last: &Run| last.id + 1);
            runs.push(Run { id, job, branch, commit, conclusion: None });
        }
    }
    let finished = call.repository().settings.checks.iter().filter_map(|check| {
        Some(Run {
            id: check.id,
            job: WorkflowJob::new(check.event?, &check.name),
            branch: String::new(),
            commit: check.commit.clone(),
            conclusion: Some(check.conclusion.clone()),
        })
    });
    runs.extend(finished);
    runs
}

fn common(call: &Call, run: &Run) -> Value {
    let Run { id, job, branch, commit, conclusion } = run;
    let status = match conclusion {
        Some(_) => "completed",
        None if job.awaits_approval => "waiting",
        None => "in_progress",
    };
    json!({
        "id": id, "node_id": format!("WFR_{id}"), "head_branch": branch, "head_sha": commit,
        "status": status, "conclusion": conclusion,
        "url": format!("{}/actions/runs/{id}", call.repo_url()), "created_at": Time::UNIX_EPOCH,
        "html_url": format!("{}/actions/runs/{id}", call.state.repo_page(call.repo)),
    })
}

fn run_json(call: &Call, run: &Run) -> Value {
    let repository = call.state.repo_json(call.repo);
    let mut fields = json!({
        "run_number": run.id, "display_title": run.branch, "event": run.job.event,
        "path": run.job.workflow, "workflow_id": 1, "updated_at": Time::UNIX_EPOCH,
        "head_commit": null, "head_repository": repository, "repository": repository,
        "pull_requests": [], "check_suite_id": run.id,
    });
    for name in ["jobs", "logs", "check_suite", "cancel", "rerun", "artifacts", "workflow"] {
        let url = format!("{}/actions/runs/{}/{name}", call.repo_url(), run.id);
        fields[format!("{name}_url")] = url.into();
    }
    merged(common(call, run), fields)
}

fn job_json(call: &Call, run: &Run) -> Value {
    let fields = json!({
        "run_id": run.id, "run_url": format!("{}/actions/runs/{}", call.repo_url(), run.id),
        "workflow_name": run.job.workflow, "name": run.job.name, "started_at": Time::UNIX_EPOCH,
        "completed_at": null, "check_run_url": format!("{}/check-runs/{}", call.repo_url(), run.id),
        "labels": [], "runner_id": null, "runner_name": null, "runner_group_id": null,
        "runner_group_name": null,
    });
    merged(common(call, run), fields)
}
