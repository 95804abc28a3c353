use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;

use crate::http::{MAX_PAGES, PAGE_SIZE, Request};
use crate::{Comment, Issue, Pull, Purpose, Quota, Repo, Result, ReviewComment};

/// Each pull request in a list is large, and few change between two polls.
const PULLS_PER_PAGE: usize = 25;

/// Names one answer to a poll. Asking whether it still holds costs no quota.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Etag(String);

/// What changed at or after a time, least recently updated first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Polled<T> {
    /// Empty if the given [`Etag`] still holds.
    pub items: Vec<T>,
    /// There is more: poll again at once, from the last item's `updated_at`.
    pub more: bool,
    /// For the next poll of the same list.
    pub etag: Option<Etag>,
    pub quota: Option<Quota>,
    /// When GitHub answered, by its own clock.
    pub at: DateTime<Utc>,
}

impl Repo {
    /// Issues and pull requests, open or closed.
    pub async fn issues_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<Issue>> {
        let request = Request::list(self.path("issues")).query("state", "all");
        self.poll(request, since, seen, |issue: &Issue| issue.updated_at).await
    }

    /// The open pull requests that changed at or after `since`, and never `more`. This list takes
    /// no time to start from, so it is read from its newest end.
    pub async fn pulls_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<Pull>> {
        let request = Request::get(self.path("pulls"))
            .query("state", "open")
            .query("sort", "updated")
            .query("direction", "desc")
            .query("per_page", PULLS_PER_PAGE);
        let first = request.clone().unless_matching(seen.map(|etag| etag.0.as_str()));
        let mut reply = self.send(Purpose::Read, &first).await?;
        let (quota, at, mut items) = (Quota::of(&reply), reply.date(), Vec::<Pull>::new());
        if reply.status == StatusCode::NOT_MODIFIED {
            return Ok(Polled { items, more: false, etag: seen.cloned(), quota, at });
        }
        let etag = reply.header("etag").map(|etag| Etag(etag.to_owned()));
        for _ in 0..MAX_PAGES {
            items.extend(reply.json::<Vec<Pull>>()?);
            let is_recent = items.last().is_some_and(|last| last.updated_at >= since);
            match reply.next_page(&request)?.filter(|_| is_recent) {
                Some(next) => reply = self.send(Purpose::Read, &next).await?,
                None => break,
            }
        }
        items.retain(|pull| pull.updated_at >= since);
        items.reverse();
        Ok(Polled { items, more: false, etag, quota, at })
    }

    pub async fn comments_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<Comment>> {
        let request = Request::list(self.path("issues/comments"));
        self.poll(request, since, seen, |comment: &Comment| comment.updated_at).await
    }

    pub async fn review_comments_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<ReviewComment>> {
        let request = Request::list(self.path("pulls/comments"));
        self.poll(request, since, seen, |comment: &ReviewComment| comment.updated_at).await
    }

    /// One page, counted from 1, of the comments changed since a time. Unlike a poll it is in the
    /// order of their creation, and `more` means that there is a next page.
    pub async fn past_comments(&self, since: DateTime<Utc>, page: u32) -> Result<Polled<Comment>> {
        let request = Request::list(self.path("issues/comments"))
            .query("sort", "created")
            .query("direction", "asc")
            .query("page", page)
            .since(since);
        let reply = self.send(Purpose::Read, &request).await?;
        let (more, quota) = (reply.next_page(&request)?.is_some(), Quota::of(&reply));
        Ok(Polled { items: reply.json()?, more, etag: None, quota, at: reply.date() })
    }

    /// An edit between two pages shifts the list and hides an item. So this goes past the first
    /// page only while the caller could not yet move `since` forward.
    async fn poll<T: DeserializeOwned>(
        &self,
        request: Request,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
        updated_at: fn(&T) -> DateTime<Utc>,
    ) -> Result<Polled<T>> {
        let mut request = request
            .query("sort", "updated")
            .query("direction", "asc")
            .since(since)
            .unless_matching(seen.map(|etag| etag.0.as_str()));
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let reply = self.send(Purpose::Read, &request).await?;
            let (quota, at) = (Quota::of(&reply), reply.date());
            if reply.status == StatusCode::NOT_MODIFIED {
                return Ok(Polled { items, more: false, etag: seen.cloned(), quota, at });
            }
            items.extend(reply.json::<Vec<T>>()?);
            let advanced = items.last().is_some_and(|last| updated_at(last) > since);
            match reply.next_page(&request)? {
                Some(next) if !advanced => request = next,
                next => {
                    // A full page stays the same when something is added behind it.
                    let whole = next.is_none() && items.len() < PAGE_SIZE;
                    let etag = reply.header("etag").filter(|_| whole).map(|e| Etag(e.to_owned()));
                    return Ok(Polled { items, more: next.is_some(), etag, quota, at });
                }
            }
        }
        Err(request.too_many_pages())
    }
}
