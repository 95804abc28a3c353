//! What ingest answers.

use airlock_service::LiveConfig;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::routing::{get, post};
use tracing::Instrument as _;

use crate::body::Allowance;
use crate::refusal::Refusal;
use crate::store::Store;
use crate::webhook::VerifiedWebhook;

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) config: LiveConfig,
    pub(crate) allowance: Allowance,
    pub(crate) store: Store,
}

pub(crate) fn router(app: App) -> Router {
    // Each delivery begins a trace of its own: a sender's `traceparent` is not signed.
    let traced =
        |request: Request, next: Next| next.run(request).instrument(tracing::info_span!("webhook"));
    Router::new()
        .route("/", post(receive))
        .route("/webhook", post(receive))
        .route_layer(from_fn(traced))
        .route("/healthz", get(|| async { "ok\n" }))
        .with_state(app)
}

async fn receive(State(app): State<App>, webhook: VerifiedWebhook) -> Result<StatusCode, Refusal> {
    app.store.keep(webhook).await?;
    Ok(StatusCode::ACCEPTED)
}
