use std::sync::Arc;

use airlock_domain::{Digest, RepoId};
use futures::future::BoxFuture;
use secrecy::ExposeSecret;

use super::Token;
use crate::{App, Purpose};

/// A token was minted or revoked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenEvent {
    pub repo: RepoId,
    pub purpose: Purpose,
    /// Of the token, which is itself never shown.
    pub digest: Digest,
    pub revoked: bool,
}

/// Hears of each token before its first use, and after its revocation.
pub trait TokenObserver: Send + Sync {
    fn observe(&self, event: TokenEvent) -> BoxFuture<'_, ()>;
}

impl App {
    /// An App has one observer: the first that it is given.
    #[must_use]
    pub fn observed_by(self, observer: Arc<dyn TokenObserver>) -> Self {
        self.0.tokens.observer.get_or_init(|| observer);
        self
    }

    pub(super) async fn tell_observer(&self, token: &Token, revoked: bool) {
        if let Some(observer) = self.0.tokens.observer.get() {
            let digest = Digest::of(token.secret.expose_secret());
            let (repo, purpose) = token.minted_for;
            observer.observe(TokenEvent { repo, purpose, digest, revoked }).await;
        }
    }
}
