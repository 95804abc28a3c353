//! Pins a run's base, or says why no pull request could come of it before any money is spent.

use airlock_diff_rules::PathScope;
use airlock_domain::{BranchName, CommitId, RepoId, TaskId, Thread};
use airlock_github::{Pull, PullEnd, State};
use airlock_proto::v1::prepare_response::{self, Base};
use airlock_proto::{parse, required, v1};
use tracing::Instrument as _;

use crate::context::{Context, Listed};
use crate::error::{Error, Result};
use crate::source;
use crate::standing::{self, Standing};

pub(crate) async fn prepare(
    cx: &Context,
    request: v1::PrepareRequest,
) -> Result<v1::PrepareResponse> {
    let thread = Thread::from(required(request.thread, "thread")?);
    let wanted_base = Some(request.wanted_base.as_str()).filter(|name| !name.is_empty());
    let result = match pin(cx, thread, &parse(&request.task_id)?, wanted_base, request.update).await
    {
        Ok(base) => prepare_response::Result::Base(base),
        Err(error) if error.fault().is_retryable() => return Err(error),
        Err(error) => prepare_response::Result::Doomed(error.fault().into()),
    };
    Ok(v1::PrepareResponse { result: Some(result) })
}

/// What a run starts from.
#[derive(Debug, PartialEq, Eq)]
enum Start {
    /// A new pull request against this branch.
    Fresh(BranchName),
    /// More commits on the task's open pull request.
    FollowUp {
        target: BranchName,
        head: CommitId,
    },
    AnswerOnly,
}

/// What GitHub shows of a task and of the thread that it was asked for on.
struct Facts<'a> {
    repo: RepoId,
    default_branch: &'a BranchName,
    own_head: Option<CommitId>,
    own_pull: Option<&'a Pull>,
    /// Where the thread is a pull request.
    thread_head: Option<&'a PullEnd>,
}

async fn pin(
    cx: &Context,
    thread: Thread,
    task: &TaskId,
    wanted_base: Option<&str>,
    update: bool,
) -> Result<Base> {
    let repo = cx.listed(thread.repo)?;
    let (github, own_branch) = (&repo.github, BranchName::for_task(task));
    let (standing, own_head, own_pull, prefix) = tokio::join!(
        Standing::read(cx, &repo, thread.number),
        github.branch_head(&own_branch),
        github.find_pull(task),
        github.check_agent_prefix(),
    );
    let (Standing { repository, issue, .. }, own_pull) = (standing?, own_pull?);
    let default_branch = &repository.default_branch;
    let thread_pull = match issue.is_pull_request && own_pull.is_none() {
        true => Some(github.pull(thread.number).await?),
        false => None,
    };
    let start = choose(Facts {
        repo: repo.id(),
        default_branch,
        own_head: own_head?,
        own_pull: own_pull.as_ref(),
        thread_head: thread_pull.as_ref().map(|pull| &pull.head),
    })?;

    let start = match wanted_base {
        Some(name) => redirect(
            start,
            name,
            issue.is_pull_request,
            default_branch,
            &repo.policy().base_branches,
        )?,
        None => start,
    };
    let base = async {
        match &start {
            Start::Fresh(branch) => Ok((branch, head_of(&repo, branch, default_branch).await?)),
            Start::AnswerOnly => {
                Ok((default_branch, head_of(&repo, default_branch, default_branch).await?))
            }
            Start::FollowUp { target, head } => {
                require_not_rewound(cx, &repo, task).await.map(|()| (target, head.clone()))
            }
        }
    };
    let answer_only = start == Start::AnswerOnly;
    let publishable = async {
        if !answer_only {
            prefix?;
            standing::protection(&repo, default_branch, start.target().unwrap_or(default_branch))
                .await?;
        }
        Ok::<_, Error>(())
    };
    let (base, publishable) = tokio::join!(base, publishable);
    let (branch, commit) = base?;
    publishable?;

    warm_mirror(cx, &repo, commit.clone());
    let follow_up = matches!(start, Start::FollowUp { .. });
    let merged_commit = match update && follow_up {
        true => pin_merge(cx, &repo, &commit, branch, default_branch).await?.to_string(),
        false => String::new(),
    };
    Ok(Base {
        branch: branch.to_string(),
        commit: commit.to_string(),
        follow_up,
        answer_only,
        merged_commit,
    })
}

/// The head of `target`, if there is something to merge and a model could finish it.
async fn pin_merge(
    cx: &Context,
    repo: &Listed,
    head: &CommitId,
    target: &BranchName,
    default_branch: &BranchName,
) -> Result<CommitId> {
    let tip = head_of(repo, target, default_branch).await?;
    source::merge(cx, repo, head, &tip).await.map(|_| tip)
}

impl Start {
    fn target(&self) -> Option<&BranchName> {
        match self {
            Self::Fresh(target) | Self::FollowUp { target, .. } => Some(target),
            Self::AnswerOnly => None,
        }
    }
}

/// Applies the base branch that a request names.
fn redirect(
    start: Start,
    name: &str,
    on_a_pull_request: bool,
    default_branch: &BranchName,
    allowed: &PathScope,
) -> Result<Start> {
    let refuse = |message: String| Err(Error::refused("base-not-allowed", message));
    match name.parse::<BranchName>() {
        Ok(wanted) if start.target() == Some(&wanted) => Ok(start),
        _ if on_a_pull_request || !matches!(start, Start::Fresh(_)) => refuse(
            "Work on a pull request keeps that one's branch. Ask again without `base:`, or on an issue.".into(),
        ),
        Ok(wanted) if wanted.task().is_none() && allowed.contains(&name.into()) => Ok(Start::Fresh(wanted)),
        _ => {
            let all = [default_branch.to_string()].into_iter().chain(allowed.patterns().to_vec());
            refuse(format!(
                "The request names a base branch that `policy.base_branches` does not allow. Ask \
                 again with one of: `{}`.",
                all.collect::<Vec<_>>().join("`, `")
            ))
        }
    }
}

fn choose(facts: Facts<'_>) -> Result<Start> {
    let refuse = |code, message: &str| Err(Error::refused(code, message));
    match (facts.own_pull, facts.own_head, facts.thread_head) {
        (Some(pull), ..) if pull.state == State::Closed => refuse(
            "pull-request-closed",
            "This task's pull request is closed. Reopen it, or ask on an issue to start a new task.",
        ),
        (Some(_), None, _) => refuse(
            "branch-deleted",
            "This task's branch was deleted. Restore it, or ask on an issue to start a new task.",
        ),
        (Some(pull), Some(head), _) => Ok(Start::FollowUp { target: branch_of(&pull.base)?, head }),
        (None, Some(_), _) => refuse(
            "branch-exists",
            "This task's branch exists but has no pull request. Open one from it or delete it, \
             then ask again.",
        ),
        (None, None, None) => Ok(Start::Fresh(facts.default_branch.clone())),
        (None, None, Some(head)) if head.repo != Some(facts.repo) => Ok(Start::AnswerOnly),
        (None, None, Some(head)) => match branch_of(head)? {
            branch if branch.task().is_some() => refuse(
                "other-task",
                "This pull request's branch belongs to another task. Ask on an issue to start a \
                 new one.",
            ),
            branch => Ok(Start::Fresh(branch)),
        },
    }
}

fn branch_of(end: &PullEnd) -> Result<BranchName> {
    let message = "The pull request's branch has a name that git could misread. Rename the branch.";
    end.branch.parse().map_err(|_| Error::refused("unusable-branch", message))
}

async fn head_of(repo: &Listed, branch: &BranchName, default: &BranchName) -> Result<CommitId> {
    repo.github.branch_head(branch).await?.ok_or_else(|| match branch == default {
        true => Error::refused(
            "repository-empty",
            "The repository has no commit yet. Push a first one, then ask again.",
        ),
        false => Error::refused(
            "branch-deleted",
            "The branch to start from does not exist. Check its name or restore it, then ask again.",
        ),
    })
}

async fn require_not_rewound(cx: &Context, repo: &Listed, task: &TaskId) -> Result<()> {
    let last_push = sqlx::query_scalar::<_, String>(
        "select commit_id from pushes where task_id = $1 order by pushed_at desc limit 1",
    );
    let Some(commit) = last_push.bind(task.as_str()).fetch_optional(&cx.pool).await? else {
        return Ok(());
    };
    if repo.github.is_on_branch(&parse(&commit)?, &BranchName::for_task(task)).await? {
        return Ok(());
    }
    let message = "Somebody rewound or rewrote this task's branch, so it is theirs now. Ask on an \
                   issue to start a new task.";
    Err(Error::refused("branch-rewound", message))
}

/// Fetches the source while the run is being claimed.
fn warm_mirror(cx: &Context, repo: &Listed, commit: CommitId) {
    let (mirror, github, depth) = (cx.mirror.clone(), repo.github.clone(), repo.source().history);
    let fetch = async move {
        if let Err(error) = mirror.ensure_history(&github, &commit, depth).await {
            tracing::warn!(%error, "cannot fetch the source ahead of the run");
        }
    };
    tokio::spawn(fetch.in_current_span());
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn commit() -> CommitId {
        "a".repeat(40).parse().unwrap()
    }

    fn end(repo: Option<i64>, branch: &str) -> Value {
        json!({"repo": repo.map(|id| json!({"id": id})), "ref": branch, "sha": commit()})
    }

    fn check(own: Option<&str>, has_branch: bool, thread: Option<Value>) -> Result<Start, String> {
        let pull = own.map(|state| {
            let at = "2025-01-01T00:00:00Z";
            serde_json::from_value(json!({
                "id": 1, "number": 43, "title": "", "state": state, "labels": [], "html_url": "",
                "head": end(Some(7), "agent/42-a"), "base": end(Some(7), "release"),
                "created_at": at, "updated_at": at,
            }))
            .unwrap()
        });
        choose(Facts {
            repo: RepoId(7),
            default_branch: &"main".parse().unwrap(),
            own_head: has_branch.then(commit),
            own_pull: pull.as_ref(),
            thread_head: thread.map(|head| serde_json::from_value(head).unwrap()).as_ref(),
        })
        .map_err(|error| error.fault().code().to_owned())
    }

    #[test]
    fn a_new_task_starts_where_it_was_asked_for() {
        let fresh = |branch: &str| Ok(Start::Fresh(branch.parse().unwrap()));
        assert_eq!(check(None, false, None), fresh("main"));
        assert_eq!(check(None, false, Some(end(Some(7), "agents/x"))), fresh("agents/x"));
        assert_eq!(check(None, false, Some(end(Some(7), "agent/1-b"))).unwrap_err(), "other-task");
    }

    #[test]
    fn a_fork_gets_only_an_answer_even_once_it_is_deleted() {
        for fork in [Some(8), None] {
            assert_eq!(check(None, false, Some(end(fork, "main"))), Ok(Start::AnswerOnly));
        }
    }

    #[test]
    fn a_follow_up_needs_the_open_pull_request_and_its_branch() {
        let follow_up = Start::FollowUp { target: "release".parse().unwrap(), head: commit() };
        assert_eq!(check(Some("open"), true, None), Ok(follow_up));
        assert_eq!(check(Some("closed"), true, None).unwrap_err(), "pull-request-closed");
        assert_eq!(check(Some("open"), false, None).unwrap_err(), "branch-deleted");
        assert_eq!(check(None, true, None).unwrap_err(), "branch-exists");
    }
}
