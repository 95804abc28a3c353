use airlock_domain::Usage;

use super::*;

const OPENROUTER: &str = "url = 'https://openrouter.ai/api/v1'";
const LOCAL: &str = "url = 'http://127.0.0.1:8080'";

fn model(provider: &str, name: &str, more: &str) -> Model {
    toml::from_str(&format!("provider = '{provider}'\nname = '{name}'\n{more}")).unwrap()
}

/// Of a million tokens of output.
fn dollars(name: &str, more: &str) -> Option<f64> {
    let usage = Usage { output: 1_000_000, ..Usage::default() };
    Some(model("openai-chat", name, more).pricing().prices()?.cost(usage).dollars())
}

#[test]
fn a_well_known_model_has_its_list_price_under_any_spelling() {
    for name in [
        "claude-opus-4-8",
        "claude-opus-4-5-20251101",
        "anthropic/claude-opus-4.8:nitro",
        "us.anthropic.claude-opus-4-6-v1:0",
        "claude-opus-4-5@20251101",
    ] {
        assert_eq!(dollars(name, ""), Some(25.0), "{name}");
    }
    assert_eq!(dollars("GPT-5.5-2026-04-23", ""), Some(30.0));
    assert_eq!(dollars("gpt-5.5-pro", ""), Some(180.0));
    assert_eq!(dollars("models/gemini-3.1-pro-preview", ""), Some(12.0));
    assert_eq!(dollars("gpt-5.5", "context_window = 272_000"), Some(30.0));
    assert_eq!(dollars("gpt-5.5", "context_window = 272_001"), Some(60.0));
    assert_eq!(dollars("gpt-5.5", "prices = { input = 1, output = 2 }"), Some(2.0));
}

#[test]
fn an_unknown_price_is_high_and_said_to_be_assumed() {
    for name in ["", "house-blend", "claude-opus-5-9", "claude-opus-4-8-fast", "gpt-5-turbo"] {
        assert_eq!(dollars(name, ""), Some(75.0), "{name}");
        assert!(model("anthropic", name, "").pricing().to_string().contains("assumed: $15 "));
    }
}

#[test]
fn a_local_model_is_free_and_a_local_proxy_for_a_hosted_one_is_not() {
    for host in ["localhost", "[::1]", "192.168.1.9", "ollama", "host.docker.internal", "a.b.svc"] {
        let url = format!("url = 'http://{host}:8080/v1'");
        for name in ["qwen3-coder:30b", "gpt-oss-120b", "Qwen3.5-27B-Claude-Opus-Distilled"] {
            assert_eq!(dollars(name, &url), None, "{name} at {host}");
        }
        assert_eq!(dollars("claude-opus-4-8", &url), Some(25.0));
        assert_eq!(dollars("deepseek-v4-pro", &url), Some(3.96));
        for alias in ["gpt-9", "sonnet", "my-claude", "team-gpt5"] {
            assert_eq!(dollars(alias, &url), Some(75.0), "{alias}");
        }
    }
    for host in ["localhost.example", "172.32.0.1", "llm.example"] {
        assert_eq!(dollars("qwen3-coder", &format!("url = 'http://{host}'")), Some(75.0));
    }
}

#[test]
fn a_cache_of_an_hour_costs_twice_the_input_to_write() {
    let usage = Usage { cache_write: 1_000_000, ..Usage::default() };
    for (more, expected) in [("", 6.25), ("cache_ttl = '1h'", 10.0)] {
        let prices = model("anthropic", "claude-opus-4-8", more).pricing().prices().unwrap();
        assert_eq!(prices.cost(usage).micros, (expected * 1e6) as u64);
    }
}

#[test]
fn a_model_that_can_think_is_asked_to() {
    for (name, more, expected) in [
        ("claude-opus-4-8", "", Some(Thinking::Adaptive)),
        ("claude-sonnet-4-6", LOCAL, Some(Thinking::Adaptive)),
        ("claude-fable-6", "", Some(Thinking::Adaptive)),
        ("claude-haiku-4-5-20251001", "", Some(Thinking::Budget)),
        ("claude-sonnet-4-20250514", "", Some(Thinking::Budget)),
        ("claude-3-5-haiku-latest", "", None),
        ("qwen3", LOCAL, None),
        ("claude-opus-4-8", "thinking = 'off'", Some(Thinking::Off)),
    ] {
        assert_eq!(model("anthropic", name, more).thinking(), expected, "{name}");
    }
    for (provider, name, more, expected) in [
        ("openai-responses", "gpt-5.4", "", Some("medium")),
        ("openai-responses", "gpt-5.2-2025-12-11", "", Some("medium")),
        ("openai-responses", "gpt-5.4", "effort = 'none'", Some("none")),
        ("openai-responses", "gpt-4.1", "", None),
        ("openai-chat", "gpt-5.4", "", None),
        ("openai-chat", "openai/gpt-5.4", OPENROUTER, Some("medium")),
        ("openai-chat", "anthropic/claude-opus-4.8", OPENROUTER, Some("medium")),
        ("openai-chat", "anthropic/claude-opus-4.8", "thinking = 'off'", None),
        ("anthropic", "claude-haiku-4-5", "", None),
    ] {
        assert_eq!(model(provider, name, more).effort(), expected, "{name} {more}");
    }
}

#[test]
fn claude_is_cached_in_every_format_that_can_ask() {
    for (provider, name, more, expected) in [
        ("anthropic", "claude-opus-4-8", "", true),
        ("anthropic", "claude-opus-4-8", "cache_ttl = 'off'", false),
        ("openai-chat", "anthropic/claude-opus-4.8", OPENROUTER, true),
        ("openai-chat", "anthropic/claude-opus-4.8", LOCAL, true),
        ("openai-chat", "openai/gpt-5.5", OPENROUTER, false),
        ("openai-chat", "qwen3", LOCAL, false),
    ] {
        assert_eq!(model(provider, name, more).cache_ttl().is_some(), expected, "{name}");
    }
}

#[test]
fn a_header_may_hold_no_credential() {
    let mistake = |header: &str| {
        model("anthropic", "m", &format!("headers = {{ {header} }}")).bad_header().is_some()
    };
    assert!(!mistake("anthropic-workspace-id = 'wrkspc_1', X-Title = 'Air lock'"));
    for header in ["Authorization = 'x'", "x-goog-api-key = 'x'", "'a b' = 'x'", "a = \"\\n\""] {
        assert!(mistake(header), "{header}");
    }
}
