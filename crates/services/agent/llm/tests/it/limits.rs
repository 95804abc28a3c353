//! Servers that are slow, endless or not model servers at all.

use std::io;
use std::time::Duration;

use airlock_domain::Provider;
use airlock_llm::{ErrorKind, Settings};
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::canned::Canned;
use crate::support::settings;

const CHAT: Provider = Provider::OpenAiChat;
const SOON: Duration = Duration::from_millis(50);

fn endless(piece: String) -> Body {
    Body::from_stream(stream::repeat(piece).map(io::Result::Ok))
}

#[tokio::test]
async fn silence_ends_an_attempt() {
    let server = Canned::start(|| Body::from_stream(stream::pending::<io::Result<String>>())).await;
    let error = server
        .ask_with(Settings { idle_timeout: SOON, ..settings(CHAT, &server.url) })
        .await
        .unwrap_err();
    assert_eq!((error.kind, error.attempts), (ErrorKind::Transient, 3));
    assert!(error.message.contains("sent nothing"), "{error}");
    assert_eq!(error.usage.input, 3 * crate::support::task("Mend it.").estimated_tokens());
}

#[tokio::test]
async fn keep_alives_cannot_outlast_the_total_limit() {
    let beat = |line| async move {
        tokio::time::sleep(Duration::from_millis(5)).await;
        io::Result::Ok(line)
    };
    let server =
        Canned::start(move || Body::from_stream(stream::repeat(": wait\n\n").then(beat))).await;
    let error = server
        .ask_with(Settings { total_timeout: SOON, ..settings(CHAT, &server.url) })
        .await
        .unwrap_err();
    assert_eq!((error.kind, error.attempts), (ErrorKind::Transient, 1));
    assert!(error.message.contains("no whole reply"), "{error}");
}

#[tokio::test]
async fn an_endless_event_or_stream_is_cut() {
    let line = "x".repeat(1 << 16);
    for (piece, expected) in
        [(line.clone(), "event is too large"), (format!(":{line}\n"), "reply is too large")]
    {
        let error =
            Canned::start(move || endless(piece.clone())).await.ask(CHAT).await.unwrap_err();
        assert!(error.kind == ErrorKind::Fatal && error.message.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn an_endless_error_page_becomes_one_short_line() {
    let server =
        Canned::start(|| (StatusCode::BAD_GATEWAY, endless("<p>Bad gateway\n".repeat(100)))).await;
    let error = server.ask(CHAT).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Transient);
    assert!(
        error.message.starts_with("HTTP 502: <p>Bad gateway <p>") && error.message.len() <= 600
    );
}

#[tokio::test]
async fn a_turn_has_a_bounded_number_of_calls() {
    let turn = |calls: usize| {
        let calls: Vec<_> =
            (0..calls).map(|index| json!({"index": index, "function": {"name": "read"}})).collect();
        Canned::stream([
            json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}),
        ])
    };
    assert_eq!(turn(512).await.ask(CHAT).await.unwrap().calls().len(), 512);
    assert_eq!(turn(513).await.ask(CHAT).await.unwrap_err().kind, ErrorKind::Fatal);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Canned::start(|| "").await;
    let target = elsewhere.url.clone();
    let error =
        Canned::start(move || Redirect::temporary(&target)).await.ask(CHAT).await.unwrap_err();
    assert_eq!(
        (error.kind, error.status, elsewhere.requests().len()),
        (ErrorKind::Fatal, Some(307), 0)
    );
}

#[tokio::test]
async fn a_web_page_points_at_the_base_url() {
    let error = Canned::start(|| Html("<h1>Welcome</h1>")).await.ask(CHAT).await.unwrap_err();
    assert!(
        error.kind == ErrorKind::Fatal && error.message.contains("check the base URL"),
        "{error}"
    );
}
