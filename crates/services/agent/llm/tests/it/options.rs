//! Thinking, caching and headers, as each format is to send them.

use airlock_domain::Provider::{Anthropic, OpenAiChat, OpenAiResponses};
use airlock_domain::{Provider, Thinking};
use airlock_llm::{CacheTtl, Client, Settings, SettingsError};
use serde_json::{Value, json};

use crate::canned::Canned;
use crate::support::settings;

async fn sent(provider: Provider, change: impl FnOnce(&mut Settings)) -> Canned {
    let server = Canned::stream([]).await;
    let mut settings = Settings { retries: Some(0), ..settings(provider, &server.url) };
    change(&mut settings);
    server.ask_with(settings).await.unwrap_err();
    server
}

#[tokio::test]
async fn thinking_fits_the_limit_on_output() {
    for (thinking, cap, expected) in [
        (None, 32_000, Value::Null),
        (Some(Thinking::Adaptive), 32_000, json!({"type": "adaptive"})),
        (Some(Thinking::Budget), 2_048, json!({"type": "enabled", "budget_tokens": 1024})),
        (Some(Thinking::Budget), 2_047, Value::Null),
        (Some(Thinking::Off), 32_000, json!({"type": "disabled"})),
    ] {
        let server = sent(Anthropic, |it| (it.thinking, it.max_output_tokens) = (thinking, cap));
        assert_eq!(server.await.requests()[0]["thinking"], expected);
    }
}

#[tokio::test]
async fn a_cache_is_asked_for_where_each_format_has_it() {
    let hour = json!({"type": "ephemeral", "ttl": "1h"});
    let for_an_hour = |it: &mut Settings| it.cache_ttl = Some(CacheTtl::OneHour);
    let body = &sent(Anthropic, for_an_hour).await.requests()[0];
    assert_eq!(body["system"][0]["cache_control"], hour);
    assert_eq!(body["messages"][0]["content"][0]["cache_control"], hour);
    for provider in [OpenAiChat, OpenAiResponses] {
        assert_eq!(sent(provider, for_an_hour).await.requests()[0]["cache_control"], hour);
        assert_eq!(sent(provider, |_| {}).await.requests()[0].get("cache_control"), None);
    }
}

#[tokio::test]
async fn the_operators_headers_are_sent() {
    let headers = |value: &str| [("anthropic-workspace-id".into(), value.into())].into();
    let server = sent(Anthropic, |it| it.headers = headers("wrkspc_1")).await;
    assert_eq!(server.first_headers()["anthropic-workspace-id"], "wrkspc_1");
    let broken = Settings { headers: headers("a\nb"), ..settings(Anthropic, &server.url) };
    assert!(matches!(Client::new(broken), Err(SettingsError::Header(_))));
}
