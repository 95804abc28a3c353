use serde::{Deserialize, Serialize};

/// The sanitised text that is posted once a change is pushed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullText {
    pub title: String,
    /// For a follow-up, this is a comment on the pull request that exists.
    pub body: String,
    pub replies: Vec<ThreadReply>,
}

/// A sanitised answer to a review thread.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadReply {
    /// The id of the thread's first comment.
    pub review_thread: i64,
    pub text: String,
}
