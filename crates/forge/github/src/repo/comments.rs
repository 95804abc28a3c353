use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{fitting, or_empty, thread_number};
use crate::error::optional;
use crate::http::Request;
use crate::{Account, Purpose, Repo, Result};

/// A comment in the conversation of an issue or a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub node_id: String,
    #[serde(rename = "issue_url", deserialize_with = "thread_number")]
    pub thread: u64,
    #[serde(rename = "user")]
    pub author: Option<Account>,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    pub html_url: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// What can be reacted to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// An issue or pull request, by number.
    Thread(u64),
    Comment(u64),
    ReviewComment(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reaction {
    #[serde(rename = "+1")]
    ThumbsUp,
    #[serde(rename = "-1")]
    ThumbsDown,
    Confused,
    Eyes,
    Rocket,
}

impl Repo {
    pub async fn comment(&self, id: u64) -> Result<Comment> {
        self.read(format!("issues/comments/{id}")).await
    }

    /// A thread's comments, oldest first.
    pub async fn comments(&self, thread: u64) -> Result<Vec<Comment>> {
        self.list(Request::list(self.path(format!("issues/{thread}/comments")))).await
    }

    pub async fn create_comment(&self, thread: u64, body: &str) -> Result<Comment> {
        let request = Request::post(self.path(format!("issues/{thread}/comments")))
            .json(json!({"body": fitting(body)?}));
        self.send(Purpose::Comment, &request).await?.json()
    }

    pub async fn update_comment(&self, id: u64, body: &str) -> Result<Comment> {
        let request = Request::patch(self.path(format!("issues/comments/{id}")))
            .json(json!({"body": fitting(body)?}));
        self.send(Purpose::Comment, &request).await?.json()
    }

    /// Succeeds too if the comment is already gone.
    pub async fn delete_comment(&self, id: u64) -> Result<()> {
        let request = Request::delete(self.path(format!("issues/comments/{id}")));
        optional(self.send(Purpose::Comment, &request).await).map(drop)
    }

    /// Safe to repeat: GitHub keeps one reaction of a kind from each account.
    pub async fn react(&self, subject: Subject, reaction: Reaction) -> Result<()> {
        let path = match subject {
            Subject::Thread(number) => format!("issues/{number}/reactions"),
            Subject::Comment(id) => format!("issues/comments/{id}/reactions"),
            Subject::ReviewComment(id) => format!("pulls/comments/{id}/reactions"),
        };
        let request = Request::post(self.path(path)).json(json!({"content": reaction}));
        self.send(Purpose::Comment, &request).await.map(drop)
    }
}
