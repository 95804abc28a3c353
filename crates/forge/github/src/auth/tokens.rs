use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use airlock_domain::RepoId;
use backon::Retryable;
use chrono::{DateTime, Utc};
use futures::StreamExt;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::http::{Meter, RETRIES, Reply, Request};
use crate::{App, Error, Installation, Purpose, Result, lock};

/// A cached token is replaced when it has less than this left.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5 * 60);
const CONCURRENT_REVOCATIONS: usize = 8;

pub(crate) struct Token {
    pub(crate) secret: SecretString,
    pub(super) minted_for: (RepoId, Purpose),
    installation: Installation,
    purpose: Purpose,
    pub(super) minted: Instant,
    lifetime: Duration,
    /// In its repository: elsewhere a token works before GitHub knows what it reaches.
    pub(super) has_worked: AtomicBool,
    revoked: AtomicBool,
}

impl Token {
    pub(super) fn lasts(&self, more: Duration) -> bool {
        !self.revoked.load(Ordering::Relaxed) && self.minted.elapsed() + more < self.lifetime
    }
}

/// Locked while its token is minted, so that concurrent calls share one.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Token>>>>;

#[derive(Default)]
pub(crate) struct Tokens {
    cache: Mutex<HashMap<(RepoId, Purpose), Slot>>,
    /// Every token that may still work, cached or not.
    live: Mutex<Vec<Arc<Token>>>,
    pub(super) observer: OnceLock<Arc<dyn super::TokenObserver>>,
}

/// What [`App::revoke_all_tokens`] achieved.
#[derive(Debug, Default)]
pub struct Revocations {
    pub revoked: usize,
    /// One error for each token that may still work. Calling again tries these again.
    pub failed: Vec<Error>,
}

impl App {
    /// Revokes every token that this process minted and that may still work. Later calls mint anew.
    pub async fn revoke_all_tokens(&self) -> Revocations {
        let mut live = lock(&self.0.tokens.live).clone();
        live.retain(|token| token.lasts(Duration::ZERO));
        let revocations: Vec<_> = live.iter().map(|token| self.revoke(token)).collect();
        let mut outcomes = futures::stream::iter(revocations).buffered(CONCURRENT_REVOCATIONS);
        let mut report = Revocations::default();
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(()) => report.revoked += 1,
                Err(error) => report.failed.push(error),
            }
        }
        report
    }

    /// Runs `attempt` with the cached token for `purpose`, and once more with a new one if the
    /// refusal turns out to be about the token.
    pub(crate) async fn with_token<T, F>(
        &self,
        repo: RepoId,
        purpose: Purpose,
        attempt: impl Fn(Arc<Token>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let began = Instant::now();
        let token = self.cached_token(repo, purpose, None).await?;
        let refusal = match self.once_known(&token, || attempt(token.clone())).await {
            Err(error) if token.minted < began => error,
            outcome => return outcome.map_err(|error| token.explain(error)),
        };
        let outdated = match refusal {
            Error::Unauthorized(_) => true,
            // This is also how a repository looks to the old installation after a transfer.
            Error::NotFound { .. } | Error::MissingPermission { .. } => {
                self.installation(repo).await? != token.installation
            }
            _ => false,
        };
        if !outdated {
            return Err(token.explain(refusal));
        }
        let token = self.cached_token(repo, purpose, Some(&token)).await?;
        let outcome = self.once_known(&token, || attempt(token.clone())).await;
        outcome.map_err(|error| token.explain(error))
    }

    pub(crate) async fn send_with(&self, token: &Token, request: &Request) -> Result<Reply> {
        let meter = Meter::Installation(token.installation.id);
        let reply = self.0.http.send(request, &token.secret, meter).await?.accepted()?;
        let own = format!(" /repositories/{}/", token.minted_for.0);
        token.has_worked.fetch_or(format!("{request}/").contains(&own), Ordering::Relaxed);
        Ok(reply)
    }

    /// Returns when one write with `token` may go.
    pub(crate) async fn throttle(&self, token: &Token) -> Result<()> {
        self.0.throttle.admit(token.installation.id, token.purpose).await
    }

    pub(crate) async fn cached_token(
        &self,
        repo: RepoId,
        purpose: Purpose,
        outdated: Option<&Arc<Token>>,
    ) -> Result<Arc<Token>> {
        let slot = lock(&self.0.tokens.cache).entry((repo, purpose)).or_default().clone();
        let mut slot = slot.lock().await;
        slot.take_if(|token| {
            !token.lasts(EXPIRY_MARGIN) || outdated.is_some_and(|old| Arc::ptr_eq(old, token))
        });
        match &*slot {
            Some(token) => Ok(token.clone()),
            None => Ok(slot.insert(self.mint(repo, purpose).await?).clone()),
        }
    }

    pub(super) async fn mint(&self, repo: RepoId, purpose: Purpose) -> Result<Arc<Token>> {
        #[derive(Deserialize)]
        struct Minted {
            token: SecretString,
            expires_at: DateTime<Utc>,
        }

        let installation = self.installation(repo).await?;
        if installation.suspended_at.is_some() {
            return Err(Error::Suspended);
        }
        installation.require(purpose)?;
        let mut permissions = json!({"metadata": "read"});
        for (name, level) in purpose.permissions() {
            permissions[name] = level.to_string().into();
        }
        let request = Request::post(format!("app/installations/{}/access_tokens", installation.id))
            .json(json!({"repository_ids": [repo], "permissions": permissions}));
        let reply = self.send_as_app(&request).await.map_err(|error| match error {
            // The call that needed the token was never made.
            Error::Ambiguous { call, cause } => Error::Unavailable { call, cause },
            Error::NotFound { .. } => Error::NotInstalled(repo),
            other => other,
        })?;
        let minted: Minted = reply.json()?;
        tracing::debug!(%repo, ?purpose, "Minted a token");

        let token = Arc::new(Token {
            secret: minted.token,
            minted_for: (repo, purpose),
            installation,
            purpose,
            minted: Instant::now(),
            lifetime: (minted.expires_at - reply.date()).to_std().unwrap_or_default(),
            has_worked: AtomicBool::new(false),
            revoked: AtomicBool::new(false),
        });
        lock(&self.0.tokens.live).retain(|token| token.lasts(Duration::ZERO));
        lock(&self.0.tokens.live).push(token.clone());
        self.tell_observer(&token, false).await;
        Ok(token)
    }

    /// Revoking twice does no harm, so this write alone is retried, and ignores a rate limit's pause.
    pub(super) async fn revoke(&self, token: &Token) -> Result<()> {
        if token.revoked.load(Ordering::Relaxed) {
            return Ok(());
        }
        let request = Request::delete("installation/token");
        let attempt =
            || async { self.0.http.send_once(&request, Some(&token.secret)).await?.accepted() };
        match (|| self.once_known(token, attempt)).retry(RETRIES).when(Error::is_passing).await {
            Ok(_) | Err(Error::Unauthorized(_)) => {
                token.revoked.store(true, Ordering::Relaxed);
                self.tell_observer(token, true).await;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}
