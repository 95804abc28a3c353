use airlock_domain::{BranchName, CommitId, RepoId};
use airlock_forge::{self as forge, Handle};
use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::Account;
use super::threads::State;

#[derive(Deserialize)]
pub(crate) struct Pull {
    #[serde(default)]
    node_id: String,
    number: u64,
    user: Option<Account>,
    title: String,
    body: Option<String>,
    state: State,
    #[serde(default)]
    draft: bool,
    head: PullEnd,
    base: PullEnd,
    html_url: String,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
    merged_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct PullEnd {
    repo: Option<EndRepo>,
    #[serde(rename = "ref")]
    branch: String,
    sha: CommitId,
}

#[derive(Deserialize)]
struct EndRepo {
    id: i64,
}

impl From<Pull> for forge::Pull {
    fn from(wire: Pull) -> Self {
        let [head, base] = [wire.head, wire.base].map(|end| forge::PullEnd {
            repo: end.repo.map(|repo| RepoId::github(repo.id)),
            branch: end.branch,
            commit: end.sha,
        });
        // Airlock pushes to the repository itself, so no fork's branch is a task's.
        let is_own = head.repo.is_some() && head.repo == base.repo;
        let own_branch = head.branch.parse::<BranchName>().ok().filter(|_| is_own);
        Self {
            handle: Handle(wire.node_id),
            number: wire.number,
            author: wire.user.map(Into::into),
            title: wire.title,
            body: wire.body.unwrap_or_default(),
            state: wire.state.into(),
            draft: wire.draft,
            head,
            base,
            task: own_branch.and_then(|branch| branch.task()),
            html_url: wire.html_url,
            created_at: wire.created_at,
            updated_at: wire.updated_at,
            closed_at: wire.closed_at,
            merged_at: wire.merged_at,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Review {
    id: u64,
    node_id: String,
    user: Option<Account>,
    body: Option<String>,
    state: String,
    commit_id: Option<CommitId>,
    submitted_at: Option<DateTime<Utc>>,
}

impl From<Review> for forge::Review {
    fn from(wire: Review) -> Self {
        Self {
            id: wire.id,
            handle: Handle(wire.node_id),
            author: wire.user.map(Into::into),
            body: wire.body.unwrap_or_default(),
            state: match wire.state.as_str() {
                "APPROVED" => forge::ReviewState::Approved,
                "CHANGES_REQUESTED" => forge::ReviewState::ChangesRequested,
                "COMMENTED" => forge::ReviewState::Commented,
                "DISMISSED" => forge::ReviewState::Dismissed,
                _ => forge::ReviewState::Other,
            },
            commit: wire.commit_id,
            submitted_at: wire.submitted_at,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ReviewComment {
    id: u64,
    node_id: String,
    #[serde(rename = "pull_request_url", deserialize_with = "super::thread_number")]
    thread: u64,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
    user: Option<Account>,
    body: String,
    path: String,
    diff_hunk: String,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<ReviewComment> for forge::ReviewComment {
    fn from(wire: ReviewComment) -> Self {
        Self {
            id: wire.id,
            handle: Handle(wire.node_id),
            thread: wire.thread,
            review: wire.pull_request_review_id,
            in_reply_to: wire.in_reply_to_id,
            author: wire.user.map(Into::into),
            body: wire.body,
            path: wire.path,
            diff_hunk: wire.diff_hunk,
            created_at: wire.created_at,
            updated_at: wire.updated_at,
        }
    }
}
