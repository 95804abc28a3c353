//! Whether a task's branch holds only what Airlock pushed, by our own records of each push. The
//! author that a commit names proves nothing.

use std::collections::HashMap;

use airlock_domain::{CommitId, TaskId};
use airlock_store::tables::proposals;

use crate::context::Context;
use crate::error::Result;

pub(crate) async fn is_only_ours(cx: &Context, task: &TaskId, head: &CommitId) -> Result<bool> {
    let pushes = proposals::commits_of(&cx.pool, task).await?.into_iter();
    let pushed_onto =
        pushes.map(|(commit, grant)| (commit, grant.follow_up.then_some(grant.base_commit)));
    Ok(is_all_ours(head, pushed_onto.collect()))
}

/// `pushed_onto` gives, for each of our commits, the head before it, if the branch had one.
fn is_all_ours(head: &CommitId, mut pushed_onto: HashMap<CommitId, Option<CommitId>>) -> bool {
    let mut commit = head.clone();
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
        let [first, second, theirs, third] =
            ["1", "2", "e", "3"].map(|digit| digit.repeat(40).parse::<CommitId>().unwrap());
        let pushes = HashMap::from([
            (first.clone(), None),
            (second.clone(), Some(first.clone())),
            (third.clone(), Some(theirs.clone())),
        ]);
        let check = |head| is_all_ours(head, pushes.clone());
        assert!(check(&first) && check(&second));
        assert!(!check(&theirs) && !check(&third));
    }
}
