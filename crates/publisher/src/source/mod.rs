//! The repository at a grant's base commit, for a sandbox that has no network.

mod large_files;
mod submodules;
mod supply;

use airlock_domain::{CommitId, Digest};
use airlock_github::Merge;
use airlock_grant::{Action, Grant};
use airlock_proto::v1::source_response::{Header, Part};
use airlock_proto::{Fault, v1};
use futures::stream::{self, BoxStream, StreamExt as _};
use tonic::Status;

pub(crate) use self::supply::Supply;
use crate::context::{Context, Listed};
use crate::error::{Error, Result};
use crate::{grants, standing};

/// The pack is made as the stream is read, so a slow reader holds git back.
pub(crate) async fn source(
    cx: &Context,
    request: v1::SourceRequest,
) -> Result<BoxStream<'static, Result<v1::SourceResponse, Status>>> {
    let (grant, repo) = grants::verify(cx, &request.grant, Action::Source)?;
    grants::require_lease(cx, &grant).await?;
    tokio::try_join!(grants::narrow(&repo, &grant), standing::require_own_base(&repo, &grant))?;
    let edition = edition(&repo, &grant);
    // A runner from before there were editions holds the plain commit.
    let plain_will_do = repo.source().withhold.is_empty() && grant.merged_commit.is_none();
    let (header, chunks) = match (request.cached, request.edition.as_str()) {
        (true, "") if !plain_will_do => {
            let message = "The runner is older than publisher, and this run needs a newer one.";
            return Err(Error::refused("runner-outdated", message));
        }
        (true, held) if held.is_empty() || held == edition => {
            (Header { unchanged: true, ..Header::default() }, stream::empty().boxed())
        }
        _ => {
            let merge = merge_of(cx, &repo, &grant).await?;
            let merge = grant.merged_commit.as_ref().zip(merge);
            let mut supply = Supply::gather(&cx.mirror, &repo, &grant.base_commit, merge).await?;
            supply.add_large_files().await?;
            supply.pack(edition).await?
        }
    };
    let header = stream::iter([Ok(Part::Header(header))]);
    let parts = header.chain(chunks.map(|chunk| chunk.map(Part::Pack)));
    let responses = parts.map(|part| match part {
        Ok(part) => Ok(v1::SourceResponse { part: Some(part) }),
        Err(error) => Err(Error::from(error).into()),
    });
    Ok(responses.boxed())
}

/// What an update starts from, and is measured against. `None` for any other run.
pub(crate) async fn merge_of(cx: &Context, repo: &Listed, grant: &Grant) -> Result<Option<Merge>> {
    match &grant.merged_commit {
        Some(target) if grant.follow_up => {
            merge(cx, repo, &grant.base_commit, target).await.map(Some)
        }
        Some(_) => Err(Fault::invalid("Only a pull request that exists can be updated.").into()),
        None => Ok(None),
    }
}

/// Refuses a merge that is not needed, or that no model may finish.
pub(crate) async fn merge(
    cx: &Context,
    repo: &Listed,
    head: &CommitId,
    target: &CommitId,
) -> Result<Merge> {
    let Some(merge) = cx.mirror.merge(&repo.github, head, target).await? else {
        return Err(Error::refused(
            Fault::UP_TO_DATE,
            "The branch already has all of its base branch.",
        ));
    };
    let place = if merge.mixes_github_folder
        || merge.conflicts.iter().any(|it| it.path.starts_with(".github/"))
    {
        "Both branches have changed `.github/`, which I may never change"
    } else if merge.conflicts.iter().any(|it| repo.source().withholds(&it.path)) {
        "The merge has a conflict in a file that is withheld from me"
    } else {
        return Ok(merge);
    };
    Err(Error::refused("merge-needs-a-person", format!("{place}. Please merge it yourself.")))
}

fn edition(repo: &Listed, grant: &Grant) -> String {
    let airlock_config::Source { history, submodules, lfs, withhold } = repo.source();
    let shape = serde_json::json!([history, submodules, lfs.bytes, withhold, grant.merged_commit]);
    Digest::of(shape.to_string()).to_string()
}
