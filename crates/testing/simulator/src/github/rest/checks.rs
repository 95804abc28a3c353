//! Commit statuses, check runs and check suites.

use airlock_domain::CommitId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::git_refs::commit_at;
use super::paging;
use crate::github::Access::{Read, Write};
use crate::github::Status;
use crate::github::http::{Answer, Content, Reply};
use crate::github::json::{id_for, merged};
use crate::github::repository::Check;

const MAX_DESCRIPTION_CHARS: usize = 140;
/// An App that is installed on every repository and builds none. It still gets a suite on each commit.
const IDLE_APP: &str = "cloudflare-workers-and-pages";

pub(super) fn create_status(call: &mut Call, commit: &str) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        state: String,
        context: Option<String>,
        description: Option<String>,
        target_url: Option<String>,
    }
    call.need(&["statuses"], Write)?;
    let Body { state, context, description, target_url } = call.incoming.json()?;
    commit.parse::<CommitId>().map_err(|_| Reply::invalid_field("Status", "sha"))?;
    if !["error", "failure", "pending", "success"].contains(&state.as_str()) {
        return Err(Reply::invalid_field("Status", "state"));
    }
    if description.as_ref().is_some_and(|text| text.chars().count() > MAX_DESCRIPTION_CHARS) {
        return Err(Reply::invalid_field("Status", "description"));
    }
    let status = Status {
        commit: commit_at(call, commit)?,
        id: call.state.next_id(),
        repo: call.repo,
        creator: call.bot(),
        context: context.unwrap_or_else(|| "default".to_owned()),
        state,
        description,
        target_url,
        created_at: call.state.now(),
    };
    let creator = json!({"creator": call.state.user_json(&status.creator)});
    let answer = merged(status_json(call, &status), creator);
    call.state.statuses.push(status);
    Reply::created(answer)
}

fn status_json(call: &Call, status: &Status) -> Value {
    json!({
        "id": status.id, "node_id": format!("SC_{}", status.id), "state": status.state,
        "context": status.context, "description": status.description,
        "target_url": status.target_url, "avatar_url": null,
        "url": format!("{}/statuses/{}", call.repo_url(), status.commit),
        "created_at": status.created_at, "updated_at": status.created_at,
    })
}

/// The latest status of each context, and their sum.
pub(super) fn status(call: &Call, name: &str) -> Answer {
    call.need(&["statuses"], Read)?;
    let commit = call.git().resolve(name)?;
    let mut latest: Vec<&Status> = Vec::new();
    for status in
        call.state.statuses.iter().filter(|it| it.repo == call.repo && it.commit == commit)
    {
        latest.retain(|earlier| !earlier.context.eq_ignore_ascii_case(&status.context));
        latest.push(status);
    }
    let any = |state: &str| latest.iter().any(|status| status.state == state);
    let state = match () {
        () if any("error") || any("failure") => "failure",
        () if any("pending") || latest.is_empty() => "pending",
        () => "success",
    };
    let page = call.page(&latest, |status| status_json(call, status));
    let mut reply = paging::wrapped(page, "statuses", latest.len());
    let commit_url = format!("{}/commits/{commit}", call.repo_url());
    let sum = json!({
        "state": state, "sha": commit, "repository": call.state.repo_json(call.repo),
        "url": format!("{commit_url}/status"), "commit_url": commit_url,
    });
    if let Content::Json(body) = &mut reply.content {
        *body = merged(body.take(), sum);
    }
    Ok(reply)
}

fn checks_at<'a>(call: &'a Call, commit: &CommitId) -> Vec<&'a Check> {
    call.repository().settings.checks.iter().filter(|check| check.commit == *commit).collect()
}

/// The fields that a run and its suite share.
fn check_json(call: &Call, check: &Check) -> Value {
    json!({
        "id": check.id, "node_id": format!("CR_{}", check.id), "head_sha": check.commit,
        "status": "completed", "conclusion": check.conclusion, "pull_requests": [],
        "app": call.state.app_json(id_for(&check.app), &check.app),
    })
}

pub(super) fn runs(call: &Call, name: &str) -> Answer {
    call.need(&["checks"], Read)?;
    let checks = checks_at(call, &commit_at(call, name)?);
    let page = call.page(&checks, |check| {
        let url = format!("{}/check-runs/{}", call.repo_url(), check.id);
        let run = json!({
            "name": check.name, "url": url, "html_url": null, "details_url": null,
            "external_id": null, "started_at": check.at, "completed_at": check.at,
            "check_suite": {"id": check.id},
            "output": {
                "title": null, "summary": null, "text": null, "annotations_count": 0,
                "annotations_url": format!("{url}/annotations"),
            },
        });
        merged(check_json(call, check), run)
    });
    Ok(paging::wrapped(page, "check_runs", checks.len()))
}

pub(super) fn suites(call: &Call, name: &str) -> Answer {
    call.need(&["checks"], Read)?;
    let head = call.git().read_commit(&commit_at(call, name)?)?;
    let idle = Check {
        id: id_for(head.id.as_str()),
        commit: head.id.clone(),
        app: IDLE_APP.to_owned(),
        name: String::new(),
        conclusion: String::new(),
        event: None,
        log: None,
        at: call.repository().created_at,
    };
    let mut checks = checks_at(call, &head.id);
    checks.push(&idle);
    let page = call.page(&checks, |check| {
        let url = format!("{}/check-suites/{}", call.repo_url(), check.id);
        let suite = json!({
            "url": url, "check_runs_url": format!("{url}/check-runs"), "head_branch": null,
            "before": head.parents.first(), "after": head.id, "latest_check_runs_count": 1,
            "created_at": check.at, "updated_at": check.at,
            "repository": call.state.repo_json(call.repo),
            "head_commit": {
                "id": head.id, "tree_id": head.tree, "message": head.message,
                "timestamp": head.committer.date,
                "author": {"name": head.author.name, "email": head.author.email},
                "committer": {"name": head.committer.name, "email": head.committer.email},
            },
        });
        let mut suite = merged(check_json(call, check), suite);
        if check.app == IDLE_APP {
            (suite["status"], suite["conclusion"]) = ("queued".into(), Value::Null);
            suite["latest_check_runs_count"] = 0.into();
        }
        suite
    });
    Ok(paging::wrapped(page, "check_suites", checks.len()))
}
