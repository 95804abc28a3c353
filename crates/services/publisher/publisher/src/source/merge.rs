//! The merge of a pull request with its base branch, from which an update starts.

use airlock_domain::{CommitId, ErrorCode};
use airlock_git::Merge;
use airlock_grant::Grant;
use airlock_proto::Fault;

use crate::context::{ConfiguredRepo, Context};
use crate::error::{Error, Result};

/// What an update starts from, and is measured against. `None` for any other run.
pub(crate) async fn merge_of(
    cx: &Context,
    repo: &ConfiguredRepo,
    grant: &Grant,
) -> Result<Option<Merge>> {
    match &grant.merged_commit {
        Some(target) if grant.follow_up => {
            merge(cx, repo, &grant.base_commit, target).await.map(Some)
        }
        Some(_) => Err(Fault::invalid("Only a pull request that exists can be updated.").into()),
        None => Ok(None),
    }
}

/// Refuses a merge that is not needed, or that no model may finish.
pub(super) async fn merge(
    cx: &Context,
    repo: &ConfiguredRepo,
    head: &CommitId,
    target: &CommitId,
) -> Result<Merge> {
    let Some(merge) = cx.mirror.merge(&repo.forge, head, target).await? else {
        return Err(Error::refused(
            ErrorCode::UpToDate,
            "The branch already has all of its base branch.",
        ));
    };
    let dialect = repo.forge.dialect();
    let in_conflict = merge.conflicts.iter().find_map(|it| dialect.config_folder_of(&it.path));
    let mixed = merge.mixed_config_folders.first().map(String::as_str);
    let obstacle = if let Some(folder) = mixed.or(in_conflict) {
        format!("Both branches have changed `{folder}`, which I may never change")
    } else if merge.conflicts.iter().any(|it| repo.source().may_withhold(&it.path)) {
        "The merge has a conflict in a file that is withheld from me".to_owned()
    } else {
        return Ok(merge);
    };
    Err(Error::refused(
        ErrorCode::MergeNeedsAPerson,
        format!("{obstacle}. Please merge it yourself."),
    ))
}
