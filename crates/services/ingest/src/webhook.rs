//! The door. A handler sees a delivery only as a [`VerifiedWebhook`].

use std::time::Duration;

use airlock_config::{Role, Secret, Secrets};
use axum::extract::{FromRequest, Request};
use axum::http::HeaderMap;
use bytes::Bytes;
use tokio::time::{Instant, timeout_at};

use crate::body::{ORDINARY_BYTES, Share};
use crate::queue;
use crate::refusal::Refusal;
use crate::routes::App;
use crate::signature::Signature;

/// GitHub waits for ten seconds.
pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(8);

/// A delivery whose body was signed with the webhook secret. GitHub does not sign the headers.
pub(crate) struct VerifiedWebhook {
    pub(crate) guid: String,
    pub(crate) event: String,
    pub(crate) json: Bytes,
    pub(crate) queue: i64,
    pub(crate) answer_by: Instant,
    _share: Share,
}

impl FromRequest<App> for VerifiedWebhook {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &App) -> Result<Self, Refusal> {
        let answer_by = Instant::now() + ANSWER_WITHIN;
        let (head, body) = request.into_parts();
        let signature = only(&head.headers, "X-Hub-Signature-256").and_then(Signature::parse);
        let signature = signature.ok_or(Refusal::Unsigned)?;
        let reading = timeout_at(answer_by, app.allowance.read(body));
        let (raw, share) = reading.await.map_err(|_| Refusal::TooSlow)??;

        let is_large = raw.len() > ORDINARY_BYTES;
        let open = || {
            verify(&signature, &raw, &app.config.get().secrets(Role::Ingest))?;
            let guid = name(&head.headers, "X-GitHub-Delivery")?;
            let event = name(&head.headers, "X-GitHub-Event")?;
            let json = payload(&head.headers, raw)?;
            let queue = queue::of(&json).map_err(|_| Refusal::NotJson)?;
            Ok(Self { guid, event, json, queue, answer_by, _share: share })
        };
        if is_large { tokio::task::block_in_place(open) } else { open() }
    }
}

fn verify(signature: &Signature, raw: &[u8], secrets: &Secrets) -> Result<(), Refusal> {
    let unreadable = |error| {
        tracing::error!(%error, "cannot read a webhook secret");
        Refusal::NoSecret
    };
    if signature.matches(&secrets.read(Secret::Webhook).map_err(unreadable)?, raw) {
        return Ok(());
    }
    match secrets.read_optional(Secret::PreviousWebhook).map_err(unreadable)? {
        Some(previous) if signature.matches(&previous, raw) => Ok(()),
        _ => Err(Refusal::WrongSignature),
    }
}

fn only<'a>(headers: &'a HeaderMap, header: &str) -> Option<&'a str> {
    let mut values = headers.get_all(header).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn name(headers: &HeaderMap, header: &'static str) -> Result<String, Refusal> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    only(headers, header)
        .filter(|name| (1..=128).contains(&name.len()) && name.bytes().all(allowed))
        .map(str::to_owned)
        .ok_or(Refusal::Header(header))
}

fn payload(headers: &HeaderMap, raw: Vec<u8>) -> Result<Bytes, Refusal> {
    let content_type = only(headers, "Content-Type").and_then(|value| value.split(';').next());
    let json = match content_type.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "application/json" => raw,
        "application/x-www-form-urlencoded" => {
            let field = form_urlencoded::parse(&raw).find(|(name, _)| name == "payload");
            field.ok_or(Refusal::NoPayload)?.1.into_owned().into_bytes()
        }
        _ => return Err(Refusal::ContentType),
    };
    Ok(json.into())
}
