use std::sync::Arc;

use airlock_domain::RepoId;
use serde_json::{Value, json};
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
        let (app, token) = (&self.repo.app, &self.token);
        app.once_known(token, || app.send_with(token, request)).await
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
        self.lend(repo, Purpose::WriteContents, work).await
    }

    /// Takes a pull request out of draft. Its token is revoked as that of a push is.
    pub async fn mark_ready(&self, repo: RepoId, pull: &crate::Pull) -> Result<()> {
        const MUTATION: &str = "mutation($id: ID!) { \
        markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }";
        let request =
            Request::graphql(json!({"query": MUTATION, "variables": {"id": pull.node_id}}));
        let send = async |access: &WriteAccess| access.send(&request).await?.json::<Value>();
        // GraphQL answers 200 whatever happened.
        let answer = self.lend(repo, Purpose::MarkReady, send).await?;
        if answer["data"]["markPullRequestReadyForReview"]["pullRequest"]["isDraft"] == false {
            return Ok(());
        }
        let message = answer["errors"][0]["message"].as_str().unwrap_or("it is still a draft");
        let message = airlock_domain::text::head(message, 300).to_owned();
        Err(Error::Refused { call: request.to_string(), status: None, message })
    }

    async fn lend<T, E: From<Error>>(
        &self,
        repo: RepoId,
        purpose: Purpose,
        work: impl AsyncFnOnce(&WriteAccess) -> Result<T, E>,
    ) -> Result<T, E> {
        let (lend, borrow) = oneshot::channel();
        let (in_use, released) = oneshot::channel();
        // The token belongs to a task of its own, which no cancellation of the caller interrupts.
        let keeper =
            tokio::spawn(self.clone().keep(repo, purpose, lend, released).in_current_span());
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
        purpose: Purpose,
        lend: oneshot::Sender<Result<Arc<Token>>>,
        released: oneshot::Receiver<()>,
    ) {
        let minted = self.mint(repo, purpose).await;
        // Either channel fails only when the borrower has gone, which is the cue to revoke.
        let _ = lend.send(minted.clone());
        let Ok(token) = minted else { return };
        let _ = released.await;
        if let Err(error) = self.revoke(&token).await {
            tracing::error!(%repo, %error, "A token that can write was not revoked; it lapses within the hour");
        }
    }
}
