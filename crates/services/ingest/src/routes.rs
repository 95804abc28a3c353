//! What ingest answers.

use airlock_runtime::LiveConfig;
use airlock_runtime::metrics::WEBHOOKS;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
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
    Router::new()
        .route("/", post(receive))
        .route("/webhook", post(receive))
        .route_layer(from_fn(observe))
        .route("/healthz", get(|| async { "ok\n" }))
        .with_state(app)
}

/// Each delivery begins a trace of its own: a sender's `traceparent` is not signed.
async fn observe(request: Request, next: Next) -> Response {
    let span = tracing::info_span!("webhook", otel.kind = "server");
    let response = next.run(request).instrument(span).await;
    WEBHOOKS.count([response.status().as_str()]);
    response
}

async fn receive(State(app): State<App>, webhook: VerifiedWebhook) -> Result<StatusCode, Refusal> {
    app.store.keep(webhook).await?;
    Ok(StatusCode::ACCEPTED)
}
