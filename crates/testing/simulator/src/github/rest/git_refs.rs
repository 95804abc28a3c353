//! Branches, refs, commits by name, and comparisons.

use airlock_domain::CommitId;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, not_accessible};
use crate::github::git::FileChange;
use crate::github::http::{Answer, Reply};
use crate::github::json::segment;
use crate::github::rules::{self, NEEDS_PULL_REQUEST, RefChange, Refusal};

const MAX_COMPARED_COMMITS: usize = 250;
const MAX_COMPARED_FILES: usize = 300;

pub(super) fn route(call: &mut Call, method: &str, path: &[&str]) -> Answer {
    let full = |name: &[&str]| format!("refs/{}", name.join("/"));
    match (method, path) {
        ("GET", ["activity"]) => activity(call),
        ("GET", ["branches", name @ ..]) => branch(call, &name.join("/")),
        ("GET", ["commits", name @ ..]) => {
            Reply::ok(call.state.commit_json(call.repo, &commit_at(call, &name.join("/"))?)?)
        }
        ("GET", ["compare", range @ ..]) => compare(call, &range.join("/")),
        ("GET", ["git", "ref", name @ ..]) => {
            let commit = call.git().tip(&full(name)).ok_or_else(Reply::not_found)?;
            Reply::ok(call.state.ref_json(call.repo, &full(name), &commit))
        }
        ("GET", ["git", "matching-refs", prefix @ ..]) => {
            let refs = call.git().refs()?;
            let matching = refs.iter().filter(|(name, _)| name.starts_with(&full(prefix)));
            Reply::ok(matching.map(|(name, id)| call.state.ref_json(call.repo, name, id)).collect())
        }
        ("POST", ["git", "refs"]) => create(call),
        ("PATCH", ["git", "refs", name @ ..]) => update(call, full(name)),
        ("DELETE", ["git", "refs", name @ ..]) => delete(call, full(name)),
        _ => Err(Reply::not_found()),
    }
}

pub(super) fn commit_at(call: &Call, name: &str) -> Result<CommitId, Reply> {
    let unknown = |_| Reply::error(422, &format!("No commit found for SHA: {name}"));
    call.git().resolve(name).map_err(unknown)
}

/// The updates of refs, the newest first.
fn activity(call: &Call) -> Answer {
    let wanted = call.incoming.param("ref");
    let mut updates: Vec<_> = call.state.ref_updates.iter().enumerate().rev().collect();
    updates.retain(|(_, update)| {
        update.repo == call.repo && wanted.as_ref().is_none_or(|name| *name == update.name)
    });
    let id =
        |commit: &Option<CommitId>| commit.as_ref().map_or("0".repeat(40), CommitId::to_string);
    Ok(call.page(&updates, |(index, update)| {
        let kind = match (&update.old, &update.new) {
            (None, _) => "branch_creation",
            (_, None) => "branch_deletion",
            _ if update.forced => "force_push",
            _ => "push",
        };
        json!({
            "id": index + 1,
            "node_id": format!("PSH_{index}"),
            "ref": update.name,
            "before": id(&update.old),
            "after": id(&update.new),
            "timestamp": update.at.format("%FT%TZ").to_string(),
            "activity_type": kind,
            "actor": call.state.user_json(&update.actor),
        })
    }))
}

fn branch(call: &Call, name: &str) -> Answer {
    let commit = call.git().branch(name).ok_or_else(|| Reply::error(404, "Branch not found"))?;
    let classic = call.repository().classic_for(name).is_some();
    let required = if classic { &call.repository().settings.classic_checks[..] } else { &[] };
    let checks: Vec<_> = required.iter().map(|it| json!({"context": it, "app_id": null})).collect();
    let url = format!("{}/branches/{}", call.repo_url(), segment(name));
    let page = format!("{}/tree/{}", call.state.repo_page(call.repo), segment(name));
    Reply::ok(json!({
        "name": name, "commit": call.state.commit_json(call.repo, &commit)?,
        "protected": classic || call.repository().rulesets_for(name).next().is_some(),
        "protection": {
            "enabled": classic, "required_status_checks": {"contexts": required, "checks": checks},
        },
        "protection_url": format!("{url}/protection"),
        "_links": {"self": url, "html": page},
    }))
}

fn existing(call: &Call, name: &str) -> Result<CommitId, Reply> {
    call.git().tip(name).ok_or_else(|| Reply::error(422, "Reference does not exist"))
}

fn target(call: &Call, commit: &CommitId) -> Result<CommitId, Reply> {
    call.git().resolve(commit.as_str()).map_err(|_| Reply::error(422, "Object does not exist"))
}

fn create(call: &mut Call) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        #[serde(rename = "ref")]
        name: String,
        sha: CommitId,
    }
    let Body { name, sha } = call.incoming.json()?;
    let well_formed = name.starts_with("refs/") && name.matches('/').count() >= 2;
    if !well_formed || call.git().text(&["check-ref-format", &name]).is_err() {
        return Err(Reply::error(422, &format!("{name} is not a valid ref name.")));
    }
    if call.git().tip(&name).is_some() {
        return Err(Reply::error(422, "Reference already exists"));
    }
    let (answer, new) = (call.state.ref_json(call.repo, &name, &sha), target(call, &sha)?);
    apply(call, RefChange { name, old: None, new: Some(new) })?;
    Reply::created(answer)
}

fn update(call: &mut Call, name: String) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        sha: CommitId,
        #[serde(default)]
        force: bool,
    }
    let Body { sha, force } = call.incoming.json()?;
    let (old, new) = (existing(call, &name)?, target(call, &sha)?);
    if !force && !call.git().is_ancestor(&old, &new) {
        return Err(Reply::error(422, "Update is not a fast forward"));
    }
    let answer = call.state.ref_json(call.repo, &name, &new);
    apply(call, RefChange { name, old: Some(old), new: Some(new) })?;
    Reply::ok(answer)
}

fn delete(call: &mut Call, name: String) -> Answer {
    let old = existing(call, &name)?;
    if name.strip_prefix("refs/heads/") == Some(&call.repository().default_branch) {
        return Err(Reply::error(422, "Cannot delete the default branch"));
    }
    apply(call, RefChange { name, old: Some(old), new: None })?;
    Reply::no_content()
}

fn apply(call: &mut Call, change: RefChange) -> Result<(), Reply> {
    let (permissions, bot) = (call.permissions.clone().unwrap_or_default(), call.bot());
    let message = match rules::judge(call.repository(), call.git(), &permissions, &change)? {
        Some(Refusal::Workflow(_)) => return Err(not_accessible("contents=write,workflows=write")),
        Some(Refusal::Rules(violations)) => {
            format!("Repository rule violations found\n\n{}\n\n", violations.join("\n\n"))
        }
        Some(Refusal::Classic) => NEEDS_PULL_REQUEST.to_owned(),
        Some(Refusal::HiddenRef) => format!("{} is read-only.", change.name),
        None => match call.state.set_ref(call.repo, &bot, &change.name, change.new) {
            Ok(()) => return Ok(()),
            Err(_) => "Reference update failed".to_owned(),
        },
    };
    Err(Reply::error(422, &message))
}

fn compare(call: &Call, range: &str) -> Answer {
    let (git, page) = (call.git(), call.state.repo_page(call.repo));
    let (base, head) = range.split_once("...").ok_or_else(Reply::not_found)?;
    let (base, head) = (git.resolve(base)?, git.resolve(head)?);
    let common = git.merge_base(&base, &head);
    let common = common.ok_or_else(|| Reply::error(404, "No common ancestor"))?;
    let ahead = git.commits(&[&format!("{base}..{head}")])?;
    let behind = git.commits(&[&format!("{head}..{base}")])?.len();
    let status = match (ahead.len(), behind) {
        (0, 0) => "identical",
        (_, 0) => "ahead",
        (0, _) => "behind",
        _ => "diverged",
    };
    let commit = |id| call.state.commit_json(call.repo, id);
    let shown = &ahead[ahead.len().saturating_sub(MAX_COMPARED_COMMITS)..];
    let file = |file: &FileChange| {
        let path = segment(&file.path);
        json!({
            "filename": file.path, "status": file.status, "sha": file.blob,
            "additions": file.additions, "deletions": file.deletions,
            "changes": file.additions + file.deletions,
            "blob_url": format!("{page}/blob/{head}/{path}"),
            "raw_url": format!("{page}/raw/{head}/{path}"),
            "contents_url": format!("{}/contents/{path}?ref={head}", call.repo_url()),
        })
    };
    let files: Value =
        git.changes(&base, &head)?.iter().take(MAX_COMPARED_FILES).map(file).collect();
    let view = format!("{page}/compare/{base}...{head}");
    Reply::ok(json!({
        "url": format!("{}/compare/{base}...{head}", call.repo_url()),
        "html_url": view, "permalink_url": view,
        "diff_url": format!("{view}.diff"), "patch_url": format!("{view}.patch"),
        "base_commit": commit(&base)?, "merge_base_commit": commit(&common)?, "status": status,
        "ahead_by": ahead.len(), "behind_by": behind, "total_commits": ahead.len(),
        "commits": shown.iter().map(commit).collect::<Result<Value, _>>()?, "files": files,
    }))
}
