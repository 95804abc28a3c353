use std::sync::Arc;

use airlock_domain::RepoId;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::Token;
use crate::http::{Reply, Request};
use crate::{App, Error, Purpose, Repo, Result};

/// The right to write the task branches of one repository. It is only ever lent, by
/// [`App::with_write_access`].
pub struct WriteAccess {
    pub(crate) repo: Repo,
    pub(crate) token: Arc<Token>,
}

impl WriteAccess {
    pub(crate) async fn send(&self, request: &Request) -> Result<Reply> {
        if request.creates_content() {
            self.repo.app.throttle(&self.token).await?;
        }
        self.send_unthrottled(request).await
    }

    pub(crate) async fn send_unthrottled(&self, request: &Request) -> Result<Reply> {
        self.token.once_known(|| self.repo.app.send_with(&self.token, request)).await
    }
}

impl App {
    /// Mints a token that can write the contents of `repo`, runs `work`, and revokes the token
    /// before returning. If this future is dropped, the token is revoked in the background.
    ///
    /// A failed revocation does not undo the work: it is logged, and the token stays on the list of
    /// [`App::revoke_all_tokens`] until it lapses.
    pub async fn with_write_access<T, E: From<Error>>(
        &self,
        repo: RepoId,
        work: impl AsyncFnOnce(&WriteAccess) -> Result<T, E>,
    ) -> Result<T, E> {
        let (lend, borrow) = oneshot::channel();
        let (in_use, released) = oneshot::channel();
        // The token belongs to a task of its own, which no cancellation of the caller interrupts.
        let keeper = tokio::spawn(self.clone().keep(repo, lend, released).in_current_span());
        let token = borrow.await.map_err(|error| Error::local("mint a token", error))??;

        let outcome = work(&WriteAccess { repo: self.repo(repo), token }).await;

        drop(in_use);
        if let Err(error) = keeper.await {
            tracing::error!(%repo, %error, "A token that can write may not have been revoked");
        }
        outcome
    }

    async fn keep(
        self,
        repo: RepoId,
        lend: oneshot::Sender<Result<Arc<Token>>>,
        released: oneshot::Receiver<()>,
    ) {
        let minted = self.mint(repo, Purpose::WriteContents).await;
        // Either channel fails only when the borrower has gone, which is the cue to revoke.
        let _ = lend.send(minted.clone());
        let Ok(token) = minted else { return };
        let _ = released.await;
        if let Err(error) = self.revoke(&token).await {
            tracing::error!(%repo, %error, "A token that can write was not revoked; it lapses within the hour");
        }
    }
}
