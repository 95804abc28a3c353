use serde::{Deserialize, Serialize};

use crate::{RepoId, UserId};

/// An issue or a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thread {
    pub repo: RepoId,
    pub number: u64,
}

/// What a person did on a thread.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Opening,
    Comment(i64),
    Review(i64),
    ReviewComment(i64),
    Label(String),
    Assignment(UserId),
}
