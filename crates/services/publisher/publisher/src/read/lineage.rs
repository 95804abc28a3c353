//! Whether a task's branch holds only what Airlock pushed, by our own records of each push. The
//! author that a commit names proves nothing.

use std::collections::HashMap;

use airlock_domain::{CommitId, TaskId};

use crate::context::Context;
use crate::error::Result;
use crate::guards::grants::Claims;

pub(crate) async fn is_only_ours(cx: &Context, task: &TaskId, head: &CommitId) -> Result<bool> {
    #[derive(sqlx::FromRow)]
    struct Push {
        #[sqlx(try_from = "Vec<u8>")]
        grant_claims: Claims,
        commit_id: String,
    }
    let pushes = sqlx::query_as::<_, Push>(
        "select grant_claims, coalesce(commit_id, attempted_commit) as commit_id
         from proposals left join pushes using (run_id)
         where proposals.task_id = $1 and attempted_commit is not null",
    );
    let pushes = pushes.bind(task.as_str()).fetch_all(&cx.pool).await?.into_iter();
    let pushed_onto = pushes.map(|Push { grant_claims: Claims(grant), commit_id }| {
        (commit_id, grant.follow_up.then(|| grant.base_commit.to_string()))
    });
    Ok(is_all_ours(head.as_str(), pushed_onto.collect()))
}

/// `pushed_onto` gives, for each of our commits, the head before it, if the branch had one.
fn is_all_ours(head: &str, mut pushed_onto: HashMap<String, Option<String>>) -> bool {
    let mut commit = head.to_owned();
    loop {
        match pushed_onto.remove(&commit) {
            Some(Some(earlier)) => commit = earlier,
            Some(None) => return true,
            None => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_persons_commit_anywhere_on_the_branch_is_noticed() {
        let check = |head| {
            let pushes = [("first", None), ("second", Some("first")), ("third", Some("theirs"))];
            is_all_ours(head, pushes.map(|(id, onto)| (id.into(), onto.map(Into::into))).into())
        };
        assert!(check("first") && check("second"));
        assert!(!check("theirs") && !check("third"));
    }
}
