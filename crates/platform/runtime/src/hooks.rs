//! Asks an operator's HTTP hook whether something may go ahead.
//!
//! The request is POSTed as JSON, and the answer is `{"allow": bool, "reason": "..."}`. Only an
//! explicit allow allows, so a hook that is broken, slow or absent can only tighten.

use airlock_config::Hook;
use airlock_domain::text;
use serde::{Deserialize, Serialize};

const MAX_ANSWER_BYTES: usize = 16 << 10;
const MAX_REASON_BYTES: usize = 500;

/// Why something may not go ahead. It never holds the hook's address, which may carry a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The hook's reason, on one line.
    #[error("the operator's hook said no: {0}")]
    Denied(String),
    #[error("the operator's hook gave no usable answer: {0}")]
    Unanswered(String),
}

#[derive(Deserialize)]
struct Answer {
    allow: bool,
    reason: Option<String>,
}

/// Asks once, and waits no longer than the hook's timeout.
pub async fn ask(hook: &Hook, request: &impl Serialize) -> Result<(), Denial> {
    let late = |_| Denial::Unanswered(format!("it took longer than {:?}", hook.timeout));
    let body = tokio::time::timeout(hook.timeout, post(hook, request)).await.map_err(late)??;
    // Through a map, since serde would also read a struct from an array.
    let answer = serde_json::from_slice::<serde_json::Map<_, _>>(&body)
        .and_then(Answer::deserialize)
        .map_err(|_| Denial::Unanswered("expected a JSON object with a boolean `allow`".into()))?;
    if answer.allow {
        return Ok(());
    }
    let reason = answer.reason.filter(|reason| !reason.trim().is_empty());
    let reason = reason.as_deref().unwrap_or("no reason given");
    Err(Denial::Denied(text::head(reason, MAX_REASON_BYTES).replace(char::is_control, " ")))
}

async fn post(hook: &Hook, request: &impl Serialize) -> Result<Vec<u8>, Denial> {
    let failed = |error: reqwest::Error| Denial::Unanswered(error.without_url().to_string());
    let mut client =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
    if hook.url.scheme() == "http" {
        // Works on a machine that has no CA certificates.
        client = client.tls_certs_only([]);
    }
    let call = client.build().map_err(failed)?.post(hook.url.clone()).json(request);
    let mut response = call.send().await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(Denial::Unanswered(format!("its status was {}", response.status())));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(Denial::Unanswered(format!("it sent over {MAX_ANSWER_BYTES} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::http::StatusCode;
    use axum::response::Redirect;
    use axum::routing::post;
    use serde_json::{Value, json};

    use super::*;

    const YES: &str = r#"{"allow": true}"#;

    /// A server whose `/echo` answers with the request.
    async fn hook(path: &str) -> Hook {
        let routes = axum::Router::new()
            .route("/echo", post(async |request: String| request))
            .route("/error", post(async || (StatusCode::INTERNAL_SERVER_ERROR, YES)))
            .route("/redirect", post(async || Redirect::temporary("/echo")))
            .route("/silent", post(std::future::pending::<()>));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{path}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        Hook { url, timeout: Duration::from_secs(60) }
    }

    async fn answered(answer: Value) -> Result<(), Denial> {
        ask(&hook("echo").await, &answer).await
    }

    #[tokio::test]
    async fn only_an_explicit_allow_allows() {
        assert_eq!(answered(json!({"allow": true, "score": 3})).await, Ok(()));
        let no = answered(json!({"allow": false, "reason": "not\ntoday"})).await;
        assert_eq!(no, Err(Denial::Denied("not today".into())));
        for unclear in [json!({}), json!({"allow": "true"}), json!([true, ""]), json!(true)] {
            assert!(matches!(answered(unclear).await, Err(Denial::Unanswered(_))));
        }
    }

    #[tokio::test]
    async fn an_oversized_answer_denies() {
        let padded = |bytes| json!({"allow": true, "reason": "x".repeat(bytes)});
        assert_eq!(answered(padded(MAX_ANSWER_BYTES - 100)).await, Ok(()));
        assert!(answered(padded(MAX_ANSWER_BYTES)).await.is_err());
    }

    #[tokio::test]
    async fn an_error_a_redirect_and_silence_deny() {
        let short_timeout = Hook { timeout: Duration::from_millis(50), ..hook("silent").await };
        for (hook, cause) in [
            (hook("error").await, "500"),
            (hook("redirect").await, "307"),
            (short_timeout, "longer"),
        ] {
            let denial = ask(&hook, &json!({"allow": true})).await.unwrap_err();
            assert!(denial.to_string().contains(cause), "{denial}");
        }
    }
}
