use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{Comment, Issue, Pull, Result};

/// Finding what has changed, without webhooks.
#[async_trait]
pub trait Polling: Send + Sync {
    /// The issues and pull requests, open or closed, that were updated at or after `since`.
    async fn issues_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<Issue>>;

    /// All the open pull requests that were updated at or after `since`: there is never `more`.
    async fn pulls_since(&self, since: DateTime<Utc>, seen: Option<&Etag>) -> Result<Polled<Pull>>;

    /// One page, counted from 1, of the comments updated since a time. Unlike a poll it is in the
    /// order of their creation, and `more` means that there is a next page.
    async fn past_comments(&self, since: DateTime<Utc>, page: u32) -> Result<Polled<Comment>>;
}

/// What changed at or after a time, least recently updated first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Polled<T> {
    /// Empty if the given [`Etag`] still holds.
    pub items: Vec<T>,
    /// There is more: poll again at once, from the last item's `updated_at`.
    pub more: bool,
    /// For the next poll of the same list.
    pub etag: Option<Etag>,
    /// `None` where the server has no rate limit.
    pub quota: Option<Quota>,
    /// When the forge answered, by its own clock.
    pub at: DateTime<Utc>,
}

/// Names one answer to a poll. Asking whether it still holds costs no quota.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Etag(pub String);

/// What is left of the forge's rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub limit: u32,
    pub remaining: u32,
    /// By our clock.
    pub resets_at: DateTime<Utc>,
}
