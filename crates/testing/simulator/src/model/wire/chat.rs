//! Chat Completions. Like DeepSeek, it wants `reasoning_content` back; the signature is its last line.

use serde_json::{Value, json};

use super::{
    Answer, Ending, Events, image, list, only_fields, pieces, require, string, text, tool, totals,
    unflagged_result,
};
use crate::model::history::{Call, History, Item, Turn};

const FIELDS: &str = "model messages tools tool_choice parallel_tool_calls stream stream_options \
                      max_tokens max_completion_tokens reasoning_effort prompt_cache_key";

pub(super) fn read(body: &Value, history: &mut History) -> Result<(), String> {
    // OpenRouter takes a cache marker for Claude. OpenAI refuses one.
    let is_claude = body["model"].as_str().is_some_and(|name| name.starts_with("anthropic/"));
    only_fields(body, &format!("{FIELDS}{}", if is_claude { " cache_control" } else { "" }))?;
    let has_both_caps = !body["max_tokens"].is_null() && !body["max_completion_tokens"].is_null();
    require(!has_both_caps, "give max_tokens or max_completion_tokens, not both")?;
    for definition in list(body, "tools")? {
        require(definition["type"] == "function", "a tool must have the type function")?;
        history.tools.push(tool(&definition["function"], "parameters")?);
    }
    for (index, message) in list(body, "messages")?.iter().enumerate() {
        if message["role"] == "user" && message["content"].is_array() {
            for part in list(message, "content")? {
                history.items.push(user_part(part)?);
            }
            continue;
        }
        let content = text(message, "content")?;
        match message["role"].as_str() {
            Some("system" | "developer") if index == 0 => history.system = content,
            Some("user") => history.items.push(Item::User(content)),
            Some("assistant") => {
                history.items.push(Item::Assistant(assistant_turn(message, content)?))
            }
            Some("tool") => {
                history.items.push(unflagged_result(string(message, "tool_call_id")?, content))
            }
            _ => return Err("role must be user, assistant, tool or, at the start, system".into()),
        }
    }
    Ok(())
}

fn user_part(part: &Value) -> Result<Item, String> {
    match part["type"].as_str() {
        Some("text") => only_fields(part, "type text").and(string(part, "text").map(Item::User)),
        Some("image_url") => {
            only_fields(part, "type image_url")?;
            only_fields(&part["image_url"], "url detail")?;
            image::read_data_url(&string(&part["image_url"], "url")?)
        }
        _ => Err("a user message holds only text and image_url parts".into()),
    }
}

fn assistant_turn(message: &Value, text: String) -> Result<Turn, String> {
    only_fields(message, "role content refusal reasoning_content tool_calls")?;
    let signed = message["reasoning_content"].as_str().and_then(|signed| signed.rsplit_once('\n'));
    let (reasoning, signature) = signed.unwrap_or_default();
    let mut turn =
        Turn { reasoning: reasoning.into(), signature: signature.into(), text, calls: Vec::new() };
    for call in list(message, "tool_calls")? {
        only_fields(call, "id type function")?;
        require(call["type"] == "function", "a call must have the type function")?;
        let (name, arguments) =
            (string(&call["function"], "name")?, string(&call["function"], "arguments")?);
        turn.calls.push(Call { id: string(call, "id")?, name, arguments });
    }
    require(
        !turn.text.is_empty() || !turn.calls.is_empty(),
        "an assistant message must have content or calls",
    )?;
    Ok(turn)
}

pub(super) fn write(request: &Value, answer: &Answer) -> Events {
    let Answer { number, turn, ending, usage } = answer;
    let chunk = |choices: Value, usage: Value| {
        let chunk = json!({
            "id": format!("chatcmpl-{number}"), "object": "chat.completion.chunk",
            "model": request["model"], "choices": choices, "usage": usage,
        });
        format!("data: {chunk}\n\n")
    };
    let choice = |delta: Value, reason: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": reason}]), Value::Null)
    };

    let mut deltas = vec![json!({"role": "assistant", "content": null, "refusal": null})];
    let signed = format!("{}\n{}", turn.reasoning, turn.signature);
    let text_key = if *ending == Ending::Refusal { "refusal" } else { "content" };
    for (key, text) in [("reasoning_content", &signed), (text_key, &turn.text)] {
        deltas.extend(pieces(text).into_iter().map(|piece| json!({key: piece})));
    }
    for (index, Call { id, name, arguments }) in turn.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": ""});
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}));
        let delta =
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(arguments).into_iter().map(delta));
    }

    let reason = match ending {
        Ending::CutOff => "length",
        _ if turn.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let mut end = choice(json!({}), Some(reason));
    if request["stream_options"]["include_usage"] == true {
        end += &chunk(json!([]), totals(usage, "prompt_tokens", "completion_tokens"));
    }
    let content = deltas.into_iter().map(|delta| choice(delta, None)).collect();
    Events { content, end: end + "data: [DONE]\n\n" }
}
