use std::sync::Arc;

use airlock_domain::{InstallationId, RepoId};
use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::auth::{Signer, Tokens};
use crate::error::optional;
use crate::http::{MAX_PAGES, Reply, Request, Transport};
use crate::{Error, Installation, Purpose, Repo, Result, Settings};

/// The GitHub App. Clones share their tokens and what is known of the rate limits.
#[derive(Clone)]
pub struct App(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) http: Transport,
    pub(crate) tokens: Tokens,
    pub(crate) throttle: Arc<dyn WriteThrottle>,
    signer: Signer,
}

/// Paces the API calls that create or edit content, which GitHub limits apart from the rest.
pub trait WriteThrottle: Send + Sync {
    /// Returns when one write may go. An error, such as [`Error::RateLimited`], becomes
    /// the call's result, and nothing is sent.
    fn admit(&self, installation: InstallationId, purpose: Purpose) -> BoxFuture<'_, Result<()>>;
}

/// Lets every write go at once.
pub struct Unthrottled;

impl WriteThrottle for Unthrottled {
    fn admit(&self, _: InstallationId, _: Purpose) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// The App's registration.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct AppInfo {
    pub id: u64,
    pub slug: String,
    pub html_url: String,
    /// The webhook events that it subscribes to.
    pub events: Vec<String>,
}

/// One attempt to deliver a webhook. The attempts for one event share a `guid`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Delivery {
    pub id: u64,
    pub guid: String,
    pub delivered_at: DateTime<Utc>,
    pub redelivery: bool,
    pub status_code: u16,
    pub event: String,
    pub action: Option<String>,
    pub repository_id: Option<RepoId>,
}

impl Delivery {
    pub fn succeeded(&self) -> bool {
        (200..400).contains(&self.status_code)
    }
}

impl App {
    /// Reads the key and the CA file, and makes no call.
    pub fn new(settings: Settings, throttle: Arc<dyn WriteThrottle>) -> Result<Self> {
        settings.check()?;
        Ok(Self(Arc::new(Shared {
            http: Transport::new(&settings)?,
            signer: Signer::new(&settings)?,
            tokens: Tokens::default(),
            throttle,
            settings,
        })))
    }

    /// `count` is given the HTTP status of each request, or `none` if it had no answer.
    #[must_use]
    pub fn counted_by(self, count: fn(&str)) -> Self {
        self.0.http.counter.get_or_init(|| count);
        self
    }

    pub fn repo(&self, id: RepoId) -> Repo {
        Repo { app: self.clone(), id, authority: id }
    }

    pub async fn info(&self) -> Result<AppInfo> {
        self.send_as_app(&Request::get("app")).await?.json()
    }

    /// The installation that covers `repo` now.
    pub async fn installation(&self, repo: RepoId) -> Result<Installation> {
        let request = Request::get(format!("repositories/{repo}/installation"));
        optional(self.send_as_app(&request).await)?.ok_or(Error::NotInstalled(repo))?.json()
    }

    /// Cuts off every token and event of an installation, for all its repositories.
    pub async fn suspend(&self, installation: InstallationId) -> Result<()> {
        let request = Request::put(format!("app/installations/{installation}/suspended"));
        self.send_as_app(&request).await.map(drop)
    }

    /// Undoes [`App::suspend`], which the account's owner cannot do.
    pub async fn unsuspend(&self, installation: InstallationId) -> Result<()> {
        let request = Request::delete(format!("app/installations/{installation}/suspended"));
        self.send_as_app(&request).await.map(drop)
    }

    /// The delivery attempts made at or after `since`, newest first: at most the latest 5,000.
    pub async fn deliveries(&self, since: DateTime<Utc>) -> Result<Vec<Delivery>> {
        let mut request = Request::list("app/hook/deliveries");
        let mut deliveries = Vec::new();
        for _ in 0..MAX_PAGES {
            let reply = self.send_as_app(&request).await?;
            let page: Vec<Delivery> = reply.json()?;
            let far_enough = page.last().is_none_or(|oldest| oldest.delivered_at < since);
            deliveries.extend(page.into_iter().filter(|delivery| delivery.delivered_at >= since));
            match reply.next_page(&request)? {
                Some(next) if !far_enough => request = next,
                _ => break,
            }
        }
        Ok(deliveries)
    }

    /// Has the attempt with this [`Delivery::id`] sent again.
    pub async fn redeliver(&self, delivery: u64) -> Result<()> {
        let request = Request::post(format!("app/hook/deliveries/{delivery}/attempts"));
        self.send_as_app(&request).await.map(drop)
    }

    pub(crate) async fn send_as_app(&self, request: &Request) -> Result<Reply> {
        self.0.signer.send(&self.0.http, request).await
    }
}
