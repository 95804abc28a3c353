//! What is said on a pull request once a follow-up is pushed.

use airlock_domain::{CommitId, TaskId};

use crate::talk::Guarded;

pub(crate) fn comment(text: &str, task: &TaskId, commit: &CommitId) -> Guarded {
    Guarded { text: text.to_owned(), fallback: withheld(task, commit) }
}

/// GitHub links the commit by itself.
pub(crate) fn reply(text: &str, task: &TaskId, commit: &CommitId) -> Guarded {
    comment(&format!("{text}\n\n<sub>Pushed in {commit}</sub>"), task, commit)
}

fn withheld(task: &TaskId, commit: &CommitId) -> String {
    format!(
        "I pushed {commit}. A comment here might start a CI job that holds secrets, so I have left \
         my text out. An operator can read it with `airlock tasks diff {task}`."
    )
}
