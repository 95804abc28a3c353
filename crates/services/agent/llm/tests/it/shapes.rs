//! The shapes in which compatible servers send text and reasoning.

use airlock_domain::Provider;
use airlock_domain::Provider::{Anthropic, OpenAiChat, OpenAiResponses};
use airlock_llm::{ErrorKind, Reply};
use airlock_simulator::model::Step;
use serde_json::{Value, json};

use crate::canned::Canned;
use crate::quirks::{anthropic, delta, finish};
use crate::support::{PROVIDERS, play, scripted};

fn chat(deltas: &[Value]) -> (Provider, Vec<Value>) {
    (OpenAiChat, deltas.iter().cloned().map(delta).chain([finish("stop")]).collect())
}

fn responses(output: Value) -> (Provider, Vec<Value>) {
    (OpenAiResponses, vec![json!({"type": "response.completed", "response": {"output": output}})])
}

fn message(content: Value) -> Value {
    json!({"type": "message", "role": "assistant", "content": content})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

async fn reply((provider, events): &(Provider, Vec<Value>)) -> Reply {
    Canned::stream(events.clone()).await.ask(*provider).await.unwrap()
}

#[tokio::test]
async fn the_answer_is_all_of_the_text_and_none_of_the_reasoning() {
    let whole = json!({"choices": [{"message": {"content": "It is."}, "finish_reason": "stop"}]});
    let streamed = json!({"type": "response.output_text.delta", "delta": "It is."});
    let thought = |kind| json!({"type": kind, "text": "Hm."});
    let beside = |key: &str, value| chat(&[json!({key: value}), json!({"content": "It is."})]);
    for shape in [
        chat(&[json!({"content": [text("It"), text(" is")]}), json!({"content": "."})]),
        chat(&[json!({"content": text("It")}), json!({"content": [" is."], "refusal": ""})]),
        beside("content", json!([{"type": "thinking", "thinking": [text("Hm.")]}])),
        beside("content", json!([{"type": "thinking", "thinking": "Hm."}, thought("reasoning")])),
        beside("content", json!([{"text": "Hm.", "thought": true}])),
        beside("reasoning", json!("Hm.")),
        beside("reasoning", json!({"text": "Hm."})),
        beside("reasoning_content", json!("Hm.")),
        beside("reasoning_details", json!([thought("reasoning.text")])),
        beside("function_call", json!({"name": "", "arguments": ""})),
        chat(&["<th", "ink>Hm.</thi", "nk>\n\nIt is."].map(|piece| json!({"content": piece}))),
        (OpenAiChat, vec![whole.clone()]),
        (OpenAiChat, vec![delta(json!({"content": "It is."})), whole]),
        (Anthropic, anthropic(&[text("Hm.\n</think>\n\n"), text("It is.")], "end_turn")),
        responses(json!([message(json!("It is."))])),
        responses(json!([message(json!([thought("reasoning_text"), text("It is.")]))])),
        (OpenAiResponses, [vec![streamed], responses(json!([])).1].concat()),
    ] {
        let reply = reply(&shape).await;
        assert_eq!((&*reply.text, reply.is_garbled), ("It is.", false), "{shape:?}");
    }
    let two = responses(json!([message(json!("One.")), message(json!("Two."))]));
    assert_eq!(reply(&two).await.text, "One.\n\nTwo.");
}

#[tokio::test]
async fn what_cannot_be_read_is_never_passed_over() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:,"}});
    for shape in [
        chat(&[json!({"content": [text("See:"), image]})]),
        (OpenAiChat, vec![delta(json!({"content": "I will read it."})), finish("tool_calls")]),
        (Anthropic, anthropic(&[text("I will read it.")], "tool_use")),
        responses(json!([message(json!("Running.")), {"type": "custom_tool_call"}])),
    ] {
        let reply = reply(&shape).await;
        assert_eq!((&*reply.text, reply.is_garbled), ("", true), "{shape:?}");
    }
}

#[tokio::test]
async fn a_refusal_is_one_in_any_shape() {
    let part = json!([{"type": "refusal", "refusal": "No."}]);
    for (provider, events) in [
        chat(&[json!({"refusal": "No."})]),
        chat(&[json!({"content": part})]),
        responses(json!([message(part.clone())])),
    ] {
        let error = Canned::stream(events).await.ask(provider).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Policy);
    }
}

#[tokio::test]
async fn a_call_in_an_older_form_is_a_call() {
    let function = json!({"name": "read", "arguments": "{\"path\": \"a\"}"});
    for shape in [json!({"function_call": function}), json!({"tool_calls": {"function": function}})]
    {
        let reply = reply(&chat(&[shape])).await;
        assert_eq!(reply.calls()[0].arguments, Ok(json!({"path": "a"})));
    }
}

#[tokio::test]
async fn a_call_left_in_the_text_is_garbled_in_every_format_and_stays_in_the_history() {
    for provider in PROVIDERS {
        let steps =
            [Step::text("<function=read></function>"), Step::text("Use `<function=read>`.")];
        let (model, client) = scripted(provider, steps).await;
        let replies = play(&client, "Mend it.", 2).await;
        let seen: Vec<_> = replies.iter().map(|reply| (&*reply.text, reply.is_garbled)).collect();
        assert_eq!(seen, [("", true), ("Use `<function=read>`.", false)]);
        assert_eq!(model.requests()[1].turn(), 1);
    }
}

#[tokio::test]
async fn a_fenced_call_that_ends_a_reply_is_asked_about_once() {
    for (tool, expected) in [("read", [true, false]), ("weather", [false, false])] {
        let call = json!({"name": tool, "arguments": {}});
        let step = Step::text(format!("Like this:\n\n```json\n{call}\n```"));
        let (_model, client) = scripted(OpenAiChat, [step.clone(), step]).await;
        let replies = play(&client, "Mend it.", 2).await;
        assert_eq!([replies[0].is_garbled, replies[1].is_garbled], expected, "{tool}");
    }
}
