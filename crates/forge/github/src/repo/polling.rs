use airlock_forge::{Comment, Etag, Issue, Polled, Polling, Pull, Purpose, Result};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use reqwest::StatusCode;

use super::GitHubRepo;
use crate::http::{MAX_PAGES, PAGE_SIZE, Request};
use crate::wire;

/// Each pull request in a list is large, and few change between two polls.
const PULLS_PER_PAGE: usize = 25;

#[async_trait]
impl Polling for GitHubRepo {
    /// An edit between two pages shifts the list and hides an item. So this goes past the first
    /// page only while the caller could not yet move `since` forward.
    async fn issues_since(
        &self,
        since: DateTime<Utc>,
        seen: Option<&Etag>,
    ) -> Result<Polled<Issue>> {
        let mut request = Request::list(self.path("issues"))
            .query("state", "all")
            .query("sort", "updated")
            .query("direction", "asc")
            .since(since)
            .unless_matching(seen.map(|etag| etag.0.as_str()));
        let mut items = Vec::<Issue>::new();
        for _ in 0..MAX_PAGES {
            let reply = self.send(Purpose::Read, &request).await?;
            let (quota, at) = (reply.quota(), reply.date());
            if reply.status == StatusCode::NOT_MODIFIED {
                return Ok(Polled { items, more: false, etag: seen.cloned(), quota, at });
            }
            items.extend(reply.json::<Vec<wire::Issue>>()?.into_iter().map(Issue::from));
            let advanced = items.last().is_some_and(|last| last.updated_at > since);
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

    /// This list takes no time to start from, so it is read from its newest end.
    async fn pulls_since(&self, since: DateTime<Utc>, seen: Option<&Etag>) -> Result<Polled<Pull>> {
        let request = Request::get(self.path("pulls"))
            .query("state", "open")
            .query("sort", "updated")
            .query("direction", "desc")
            .query("per_page", PULLS_PER_PAGE);
        let first = request.clone().unless_matching(seen.map(|etag| etag.0.as_str()));
        let mut reply = self.send(Purpose::Read, &first).await?;
        let (quota, at, mut items) = (reply.quota(), reply.date(), Vec::<Pull>::new());
        if reply.status == StatusCode::NOT_MODIFIED {
            return Ok(Polled { items, more: false, etag: seen.cloned(), quota, at });
        }
        let etag = reply.header("etag").map(|etag| Etag(etag.to_owned()));
        for _ in 0..MAX_PAGES {
            items.extend(reply.json::<Vec<wire::Pull>>()?.into_iter().map(Pull::from));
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

    async fn past_comments(&self, since: DateTime<Utc>, page: u32) -> Result<Polled<Comment>> {
        let request = Request::list(self.path("issues/comments"))
            .query("sort", "created")
            .query("direction", "asc")
            .query("page", page)
            .since(since);
        let reply = self.send(Purpose::Read, &request).await?;
        let (more, quota) = (reply.next_page(&request)?.is_some(), reply.quota());
        let items = wire::convert(reply.json::<Vec<wire::Comment>>()?);
        Ok(Polled { items, more, etag: None, quota, at: reply.date() })
    }
}
