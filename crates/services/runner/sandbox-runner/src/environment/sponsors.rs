//! The runs that wait for a build. It has no grant of its own, so it borrows one of theirs.

use std::sync::{Arc, Mutex, PoisonError};

use airlock_domain::CommitId;
use airlock_grant::Action;
use airlock_runtime::{LiveConfig, verify_grant};
use tokio::sync::watch;

#[derive(Clone)]
pub(super) struct Sponsor {
    /// The run's latest grant. The channel closes when its session ends.
    pub(super) token: watch::Receiver<String>,
    /// The reviewed commit that publisher gives this run.
    pub(super) commit: CommitId,
}

#[derive(Clone, Default)]
pub(super) struct Sponsors(Arc<Mutex<Vec<Sponsor>>>);

impl Sponsors {
    pub(super) fn add(&self, sponsor: Sponsor) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(sponsor);
    }

    /// The run that has waited longest, once it has a current grant.
    pub(super) async fn first(&self, config: &LiveConfig) -> Sponsor {
        let is_current =
            |token: &String| verify_grant(&config.get(), token, Action::Source).is_ok();
        while let Some(mut sponsor) = self.oldest() {
            if sponsor.token.wait_for(is_current).await.is_ok() {
                return sponsor;
            }
        }
        // A build that nobody waits for is being dropped.
        std::future::pending().await
    }

    fn oldest(&self) -> Option<Sponsor> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|sponsor| !sponsor.has_left());
        all.first().cloned()
    }
}

impl Sponsor {
    pub(super) fn token(&self) -> String {
        self.token.borrow().clone()
    }

    pub(super) fn has_left(&self) -> bool {
        self.token.has_changed().is_err()
    }

    pub(super) async fn leaves(&self) {
        _ = self.token.clone().wait_for(|_| false).await;
    }
}
