//! Anthropic Messages.

use serde_json::{Value, json};

use super::{
    Answer, Ending, Events, image, list, named, only_fields, pieces, require, string, text, tool,
};
use crate::model::ToolResult;
use crate::model::history::{Call, History, Item, Turn};

const FIELDS: &str = "model max_tokens messages system tools tool_choice stream thinking \
                      output_config metadata stop_sequences cache_control";
const MAX_CACHE_MARKERS: usize = 4;

pub(super) fn read(body: &Value, history: &mut History) -> Result<(), String> {
    only_fields(body, FIELDS)?;
    require(body["max_tokens"].as_u64() > Some(0), "max_tokens must be a positive number")?;
    history.system = text(body, "system")?;
    for definition in list(body, "tools")? {
        history.tools.push(tool(definition, "input_schema")?);
    }
    let messages = list(body, "messages")?;
    require(
        messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]),
        "roles must alternate",
    )?;
    for message in messages {
        only_fields(message, "role content")?;
        let blocks = match &message["content"] {
            Value::String(text) => &[json!({"type": "text", "text": text})],
            _ => list(message, "content")?,
        };
        require(!blocks.is_empty(), "a message must have content")?;
        match message["role"].as_str() {
            Some("user") => {
                for block in blocks {
                    history.items.push(user_block(block)?);
                }
            }
            Some("assistant") => history.items.push(Item::Assistant(assistant_turn(blocks)?)),
            _ => return Err("role must be user or assistant".into()),
        }
    }
    let lists =
        messages.iter().map(|message| &message["content"]).chain([&body["tools"], &body["system"]]);
    let blocks = lists.filter_map(Value::as_array).flatten().chain([body]);
    let markers = blocks.filter(|block| !block["cache_control"].is_null()).count();
    require(markers <= MAX_CACHE_MARKERS, "at most 4 blocks may have cache_control")
}

fn text_block(block: &Value) -> Result<String, String> {
    only_fields(block, "type text citations cache_control")?;
    let text = string(block, "text")?;
    require(!text.trim().is_empty(), "a text block must not be blank")?;
    Ok(text)
}

fn user_block(block: &Value) -> Result<Item, String> {
    match block["type"].as_str() {
        Some("text") => text_block(block).map(Item::User),
        Some("image") => {
            let source = &block["source"];
            only_fields(block, "type source cache_control")?;
            only_fields(source, "type media_type data")?;
            require(source["type"] == "base64", "an image's source must have the type base64")?;
            image::read(&string(source, "media_type")?, &string(source, "data")?)
        }
        Some("tool_result") => {
            only_fields(block, "type tool_use_id content is_error cache_control")?;
            Ok(Item::Result(ToolResult {
                call_id: string(block, "tool_use_id")?,
                text: text(block, "content")?,
                is_error: block["is_error"] == true,
            }))
        }
        _ => Err("a user message holds only text, image and tool_result blocks".into()),
    }
}

fn assistant_turn(blocks: &[Value]) -> Result<Turn, String> {
    let mut turn = Turn::default();
    for (index, block) in blocks.iter().enumerate() {
        match block["type"].as_str() {
            Some("thinking") if index == 0 => {
                only_fields(block, "type thinking signature")?;
                turn.reasoning = string(block, "thinking")?;
                turn.signature = string(block, "signature")?;
            }
            Some("text") => turn.text += &text_block(block)?,
            Some("tool_use") => {
                only_fields(block, "type id name input cache_control")?;
                let arguments = block["input"].to_string();
                turn.calls.push(Call {
                    id: string(block, "id")?,
                    name: string(block, "name")?,
                    arguments,
                });
            }
            _ => {
                return Err(
                    "an assistant message holds thinking first, then text and tool_use".into()
                );
            }
        }
    }
    Ok(turn)
}

pub(super) fn write(request: &Value, answer: &Answer) -> Events {
    let Answer { number, turn, ending, usage } = answer;
    let start = json!({"type": "message_start", "message": {
        "id": format!("msg_{number}"), "type": "message", "role": "assistant",
        "model": request["model"], "content": [], "stop_reason": null,
        "usage": {
            "input_tokens": usage.input, "output_tokens": 1,
            "cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write,
        },
    }});
    let mut events = vec![start, json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks(turn).into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.extend(deltas.into_iter().map(event));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = match ending {
        Ending::Complete if turn.calls.is_empty() => json!({"stop_reason": "end_turn"}),
        Ending::Complete => json!({"stop_reason": "tool_use"}),
        Ending::Refusal => json!({"stop_reason": "refusal", "stop_details": {"category": "cyber"}}),
        Ending::CutOff => {
            // The block that was cut is never closed.
            events.pop();
            json!({"stop_reason": "max_tokens"})
        }
    };
    let end =
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage.output}});
    Events { content: named(events), end: named([end, json!({"type": "message_stop"})]) }
}

/// Each block as it opens, with its deltas.
fn blocks(turn: &Turn) -> Vec<(Value, Vec<Value>)> {
    let deltas = |kind: &str, key: &str, text: &str| -> Vec<Value> {
        pieces(text).into_iter().map(|piece| json!({"type": kind, key: piece})).collect()
    };
    let mut thinking = deltas("thinking_delta", "thinking", &turn.reasoning);
    thinking.push(json!({"type": "signature_delta", "signature": turn.signature}));
    let mut blocks = vec![(json!({"type": "thinking", "thinking": "", "signature": ""}), thinking)];
    if !turn.text.is_empty() {
        blocks
            .push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &turn.text)));
    }
    for Call { id, name, arguments } in &turn.calls {
        let mut input = vec![json!({"type": "input_json_delta", "partial_json": ""})];
        input.extend(deltas("input_json_delta", "partial_json", arguments));
        blocks.push((json!({"type": "tool_use", "id": id, "name": name, "input": {}}), input));
    }
    blocks
}
