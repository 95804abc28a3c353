//! Hand-written streams with the oddities that real servers are known for.

use std::collections::HashSet;

use airlock_domain::Provider::{Anthropic, OpenAiChat, OpenAiResponses};
use airlock_llm::{ErrorKind, Stop, Turn};
use axum::Json;
use serde_json::{Value, json};

use crate::canned::Canned;
use crate::support::{play, task};

pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

pub(crate) fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

fn piece(index: Option<u32>, id: Option<&str>, name: Option<&str>, arguments: Value) -> Value {
    delta(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

pub(crate) fn anthropic(blocks: &[Value], reason: &str) -> Vec<Value> {
    let start = |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block});
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
        json!({"type": "message_stop"}),
    ];
    blocks.iter().enumerate().map(start).chain(end).collect()
}

fn tool_use() -> Value {
    json!({"type": "tool_use", "id": "t", "name": "read", "input": {"path": "a"}})
}

#[tokio::test]
async fn two_calls_stay_two_however_they_are_keyed() {
    let (zero, one, read) = (Some(0), Some(1), Some("read"));
    let (a, b, opening) = (|| json!(r#"{"n":1}"#), || json!(r#"{"n":2}"#), || json!(r#"{"n":"#));
    let cases = [
        ("no index", vec![piece(None, Some("a"), read, a()), piece(None, Some("b"), read, b())]),
        ("one index, no ids", vec![piece(zero, None, read, a()), piece(zero, Some(""), read, b())]),
        ("one id", vec![piece(zero, Some("a"), read, a()), piece(one, Some("a"), read, b())]),
        (
            "objects",
            vec![piece(zero, None, read, json!({"n": 1})), piece(one, None, read, json!({"n": 2}))],
        ),
        (
            "one index, in pieces",
            vec![
                piece(zero, Some("a"), read, a()),
                piece(zero, Some("b"), read, json!(null)),
                piece(zero, None, None, b()),
            ],
        ),
        (
            "interleaved, with names repeated",
            vec![
                piece(zero, Some("a"), read, opening()),
                piece(one, Some("b"), read, opening()),
                piece(zero, Some("a"), read, json!("1}")),
                piece(one, None, Some(""), json!("2}")),
                piece(zero, Some("a"), read, json!("")),
            ],
        ),
    ];
    for (case, pieces) in cases {
        // The reason is wrong and the terminator is missing.
        let server = Canned::stream(pieces.into_iter().chain([finish("stop")])).await;
        let replies = play(&server.client(OpenAiChat), "Mend it.", 2).await;
        let arguments: Vec<_> =
            replies[0].calls().iter().map(|call| call.arguments.clone().unwrap()).collect();
        assert_eq!(arguments, [json!({"n": 1}), json!({"n": 2})], "{case}");

        let ids = replies.iter().flat_map(|reply| reply.calls()).map(|call| call.id.as_str());
        assert_eq!(ids.filter(|id| !id.is_empty()).collect::<HashSet<_>>().len(), 4, "{case}");
        let messages = &server.requests()[1]["messages"];
        assert_eq!(messages[2]["tool_calls"][1]["id"], messages[4]["tool_call_id"], "{case}");
        assert_eq!(messages[2]["tool_calls"][1]["function"]["arguments"], b(), "{case}");
    }
}

#[tokio::test]
async fn chat_reasoning_and_unknown_fields_go_back() {
    let detail = |text, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "data": "x"});
    let call = json!({"id": "a", "type": "function", "function": {"name": "read", "arguments": "{ }"}, "extra_content": {"k": 1}});
    let server = Canned::stream([
        delta(json!({"reasoning": "Hm", "reasoning_content": "", "reasoning_details": [detail("Hm", None)]})),
        delta(json!({"reasoning": "m.", "reasoning_details": [detail("m.", Some("s")), sealed]})),
        delta(json!({"reasoning": null, "reasoning_details": [], "notes": [], "tool_calls": [call]})),
        json!("[DONE]"),
    ])
    .await;
    play(&server.client(OpenAiChat), "Mend it.", 2).await;
    let expected = json!({
        "role": "assistant", "content": null, "reasoning": "Hmm.", "reasoning_content": "",
        "reasoning_details": [detail("Hmm.", Some("s")), sealed], "notes": [], "tool_calls": [call],
    });
    assert_eq!(server.requests()[1]["messages"][2], expected);
}

#[tokio::test]
async fn usage_is_found_on_the_last_choice_or_else_estimated() {
    let words = || delta(json!({"content": "Thirty bytes of plain language"}));
    let mut last = finish("stop");
    last["usage"] =
        json!({"prompt_tokens": 90, "completion_tokens": 5, "prompt_cache_hit_tokens": 64});
    let reply = Canned::stream([words(), last]).await.ask(OpenAiChat).await.unwrap();
    assert_eq!((reply.usage.input, reply.usage.cache_read, reply.usage.output), (26, 64, 5));

    let zeros = json!({"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}});
    for events in [vec![words(), finish("stop")], vec![words(), finish("stop"), zeros]] {
        let reply = Canned::stream(events).await.ask(OpenAiChat).await.unwrap();
        assert_eq!(
            (reply.usage.input, reply.usage.output),
            (task("Mend it.").estimated_tokens(), 10)
        );
        assert!(reply.usage_is_estimate);
    }
}

#[tokio::test]
async fn thinking_that_shows_only_in_the_total_is_output() {
    for (total, output) in [(103, 94), (10, 1), (0, 1)] {
        let mut last = finish("stop");
        last["usage"] = json!({"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": total});
        let server = Canned::stream([delta(json!({"content": "4"})), last]).await;
        let usage = server.ask(OpenAiChat).await.unwrap().usage;
        assert_eq!((usage.input, usage.output), (9, output));
    }
}

#[tokio::test]
async fn http_200_can_still_be_a_failure() {
    use ErrorKind::*;
    let call = || piece(Some(0), Some("a"), Some("read"), json!("{}"));
    let failed = |code| json!({"type": "response.failed", "response": {"error": {"code": code}}});
    let filtered = json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}});
    for (provider, events, expected) in [
        (OpenAiChat, vec![call()], Transient),
        (OpenAiChat, vec![json!("[DONE]")], Transient),
        (OpenAiChat, vec![call(), json!("{\"choi"), finish("stop")], Transient),
        (OpenAiChat, vec![call(), finish("insufficient_system_resource")], Transient),
        (OpenAiChat, vec![call(), finish("content_filter"), finish("stop")], Policy),
        (OpenAiChat, vec![call(), json!({"error": {"code": 402, "message": "No credit"}})], Quota),
        (OpenAiChat, vec![json!({"choices": [{"error": {"code": 401}}]})], Fatal),
        (
            Anthropic,
            vec![json!({"type": "error", "error": {"type": "overloaded_error"}})],
            Transient,
        ),
        (Anthropic, anthropic(&[tool_use()], "tool_use")[..2].to_vec(), Transient),
        (Anthropic, anthropic(&[tool_use()], "model_context_window_exceeded"), Overflow),
        (OpenAiResponses, vec![failed("server_error")], Transient),
        (OpenAiResponses, vec![failed("misalignment_policy_violation")], Policy),
        (OpenAiResponses, vec![failed("context_length_exceeded")], Overflow),
        (OpenAiResponses, vec![filtered], Policy),
        (OpenAiResponses, vec![json!("[DONE]")], Transient),
    ] {
        let error = Canned::stream(events.clone()).await.ask(provider).await.unwrap_err();
        let attempts = if expected == Transient { 3 } else { 1 };
        assert_eq!((error.kind, error.attempts), (expected, attempts), "{events:?}");
    }
    let server =
        Canned::start(|| Json(json!({"error": {"code": 402, "message": "No credit"}}))).await;
    assert_eq!(server.ask(OpenAiChat).await.unwrap_err().kind, Quota);
}

#[tokio::test]
async fn an_unknown_stop_reason_is_not_success() {
    for reason in ["schema_enforcement_failed", "invented_next_year"] {
        let reply =
            Canned::stream(anthropic(&[tool_use()], reason)).await.ask(Anthropic).await.unwrap();
        assert_eq!((reply.calls().len(), reply.stop), (0, Stop::Other(reason.into())));
    }
}

#[tokio::test]
async fn anthropic_blocks_go_back_untouched_except_blank_text() {
    let kept = [
        json!({"type": "thinking", "thinking": "", "signature": "s"}),
        json!({"type": "redacted_thinking", "data": "d"}),
        json!({"type": "invented", "z": 1, "a": [2]}),
        tool_use(),
    ];
    let mut events =
        anthropic(&[&kept[..], &[json!({"type": "text", "text": "\n"})]].concat(), "tool_use");
    events.insert(1, json!({"type": "invented_event"}));
    let server = Canned::stream(events).await;
    play(&server.client(Anthropic), "Mend it.", 2).await;
    assert_eq!(server.requests()[1]["messages"][1]["content"].to_string(), json!(kept).to_string());
}

#[tokio::test]
async fn a_paused_turn_is_sent_back_to_be_continued() {
    let block = json!({"type": "text", "text": "So far"});
    let server = Canned::stream(anthropic(std::slice::from_ref(&block), "pause_turn")).await;
    let reply = server.ask(Anthropic).await.unwrap();
    let Turn::Ready(conversation) = task("Mend it.").append(reply) else { panic!("not ready") };
    server.client(Anthropic).complete(&conversation).await.unwrap();
    assert_eq!(
        server.requests()[1]["messages"][1],
        json!({"role": "assistant", "content": [block]})
    );
}

#[tokio::test]
async fn responses_items_may_come_only_at_the_end() {
    let call = json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"});
    let dangling = json!({"type": "reasoning", "id": "rs", "encrypted_content": "e"});
    let server = Canned::stream([
        json!({"type": "response.completed", "response": {"output": [call, dangling]}}),
    ])
    .await;
    play(&server.client(OpenAiResponses), "Mend it.", 2).await;
    let input = &server.requests()[1]["input"];
    assert_eq!((&input[1], &input[2]["type"]), (&call, &json!("function_call_output")));
}
