use airlock_domain::CommitId;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;

use super::fitting;
use super::{or_empty, thread_number};
use crate::Purpose;
use crate::http::Request;
use crate::{Account, Repo, Result};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Review {
    pub id: u64,
    pub node_id: String,
    #[serde(rename = "user")]
    pub author: Option<Account>,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    pub state: ReviewState,
    /// The head that was reviewed.
    #[serde(rename = "commit_id")]
    pub commit: Option<CommitId>,
    pub html_url: String,
    /// `None` while the review is pending.
    pub submitted_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
    #[serde(other)]
    Other,
}

/// A comment on a pull request's diff.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ReviewComment {
    pub id: u64,
    pub node_id: String,
    #[serde(rename = "pull_request_url", deserialize_with = "thread_number")]
    pub thread: u64,
    #[serde(rename = "pull_request_review_id")]
    pub review: Option<u64>,
    #[serde(rename = "in_reply_to_id")]
    pub in_reply_to: Option<u64>,
    #[serde(rename = "user")]
    pub author: Option<Account>,
    pub body: String,
    pub path: String,
    /// `None` for a comment on a whole file, or on lines that have since changed.
    pub line: Option<u64>,
    pub diff_hunk: String,
    pub html_url: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

impl ReviewComment {
    /// The first comment of its review thread.
    pub fn root(&self) -> u64 {
        self.in_reply_to.unwrap_or(self.id)
    }
}

impl Repo {
    /// Answers in the review thread that begins with the comment `root`.
    pub async fn reply(&self, pull: u64, root: u64, body: &str) -> Result<ReviewComment> {
        let request = Request::post(self.path(format!("pulls/{pull}/comments/{root}/replies")))
            .json(json!({"body": fitting(body)?}));
        self.send(Purpose::Comment, &request).await?.json()
    }
    /// A pull request's reviews, oldest first.
    pub async fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        self.list(Request::list(self.path(format!("pulls/{pull}/reviews")))).await
    }

    pub async fn review(&self, pull: u64, id: u64) -> Result<Review> {
        self.read(format!("pulls/{pull}/reviews/{id}")).await
    }

    /// The comments on a pull request's diff, from all its reviews.
    pub async fn review_comments(&self, pull: u64) -> Result<Vec<ReviewComment>> {
        self.list(Request::list(self.path(format!("pulls/{pull}/comments")))).await
    }

    pub async fn review_comment(&self, id: u64) -> Result<ReviewComment> {
        self.read(format!("pulls/comments/{id}")).await
    }
}
