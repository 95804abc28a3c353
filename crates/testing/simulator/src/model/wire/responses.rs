//! OpenAI Responses, with nothing stored.

use serde_json::{Value, json};

use super::{
    Answer, Ending, Events, image, list, named, only_fields, pieces, require, string, text, tool,
    totals, unflagged_result,
};
use crate::model::history::{Call, History, Item, Turn};

const FIELDS: &str = "model input instructions tools tool_choice parallel_tool_calls stream store \
                      include max_output_tokens reasoning prompt_cache_key text metadata";

pub(super) fn read(body: &Value, history: &mut History) -> Result<(), String> {
    // OpenRouter takes a cache marker for Claude. OpenAI refuses one.
    let is_claude = body["model"].as_str().is_some_and(|name| name.starts_with("anthropic/"));
    only_fields(body, &format!("{FIELDS}{}", if is_claude { " cache_control" } else { "" }))?;
    require(body["store"] == false, "the simulator stores nothing, so store must be false")?;
    require(
        body["max_output_tokens"].as_u64().is_none_or(|cap| cap >= 16),
        "max_output_tokens must be at least 16",
    )?;
    let cache_key = body["prompt_cache_key"].as_str().unwrap_or_default();
    require(cache_key.len() <= 64, "prompt_cache_key must have at most 64 characters")?;
    history.system = text(body, "instructions")?;
    for definition in list(body, "tools")? {
        require(definition["type"] == "function", "a tool must have the type function")?;
        history.tools.push(tool(definition, "parameters")?);
    }
    list(body, "input")?.iter().try_for_each(|item| read_item(item, &mut history.items))?;
    let is_bare = |item: &Item| matches!(item, Item::Assistant(turn) if turn.text.is_empty() && turn.calls.is_empty());
    require(
        !history.items.iter().any(is_bare),
        "reasoning was provided without its required following item",
    )
}

fn read_item(item: &Value, items: &mut Vec<Item>) -> Result<(), String> {
    match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
        ("message", Some("user")) if item["content"].is_array() => {
            for part in list(item, "content")? {
                items.push(user_part(part)?);
            }
        }
        ("message", Some("user")) => items.push(Item::User(text(item, "content")?)),
        ("function_call_output", _) => {
            items.push(unflagged_result(string(item, "call_id")?, text(item, "output")?))
        }
        ("reasoning", _) => {
            let signature = string(item, "encrypted_content");
            let signature =
                signature.map_err(|_| format!("Item with id {} not found", item["id"]))?;
            items.push(Item::Assistant(Turn {
                reasoning: text(item, "summary")?,
                signature,
                ..Turn::default()
            }));
        }
        ("message", Some("assistant")) => {
            require(item["phase"].is_string(), "an assistant message must keep its phase")?;
            open_turn(items)?.text += &text(item, "content")?;
        }
        ("function_call", _) => open_turn(items)?.calls.push(Call {
            id: string(item, "call_id")?,
            name: string(item, "name")?,
            arguments: string(item, "arguments")?,
        }),
        (kind, _) => return Err(format!("unsupported input item: {kind}")),
    }
    Ok(())
}

fn user_part(part: &Value) -> Result<Item, String> {
    match part["type"].as_str() {
        Some("input_text") => string(part, "text").map(Item::User),
        Some("input_image") => {
            only_fields(part, "type image_url detail")?;
            string(part, "detail")?;
            image::read_data_url(&string(part, "image_url")?)
        }
        _ => Err("a user message holds only input_text and input_image parts".into()),
    }
}

fn open_turn(items: &mut [Item]) -> Result<&mut Turn, String> {
    match items.last_mut() {
        Some(Item::Assistant(turn)) => Ok(turn),
        _ => Err("an output item was provided without its reasoning item".into()),
    }
}

/// An item as it is added, the type and text of its deltas, and the item when it is done.
struct Output<'a> {
    added: Value,
    deltas: (&'static str, &'a str),
    done: Value,
}

impl<'a> Output<'a> {
    fn new(done: Value, key: &str, empty: Value, deltas: (&'static str, &'a str)) -> Self {
        let mut added = done.clone();
        added[key] = empty;
        Self { added, deltas, done }
    }
}

fn outputs(answer: &Answer) -> Vec<Output<'_>> {
    let Answer { number, turn, ending, .. } = answer;
    let reasoning = json!({
        "type": "reasoning", "id": format!("rs_{number}"),
        "summary": [{"type": "summary_text", "text": turn.reasoning}], "encrypted_content": turn.signature,
    });
    let deltas = ("reasoning_summary_text", turn.reasoning.as_str());
    let mut outputs = vec![Output::new(reasoning, "encrypted_content", json!("partial"), deltas)];
    if !turn.text.is_empty() {
        let (kind, part) = match ending {
            Ending::Refusal => ("refusal", json!({"type": "refusal", "refusal": turn.text})),
            _ => (
                "output_text",
                json!({"type": "output_text", "text": turn.text, "annotations": []}),
            ),
        };
        let message = json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed",
            "phase": if turn.calls.is_empty() { "final_answer" } else { "commentary" }, "content": [part],
        });
        outputs.push(Output::new(message, "content", json!([]), (kind, &turn.text)));
    }
    for Call { id, name, arguments } in &turn.calls {
        let call = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments});
        outputs.push(Output::new(
            call,
            "arguments",
            json!(""),
            ("function_call_arguments", arguments),
        ));
    }
    outputs
}

pub(super) fn write(request: &Value, answer: &Answer) -> Events {
    let mut response = json!({
        "id": format!("resp_{}", answer.number), "object": "response", "model": request["model"],
        "status": "in_progress", "output": [], "error": null, "usage": null,
    });
    let mut events = vec![json!({"type": "response.created", "response": response})];
    let outputs = outputs(answer);
    for (index, Output { added, deltas: (kind, text), done }) in outputs.iter().enumerate() {
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": added}),
        );
        let delta = |piece| json!({"type": format!("response.{kind}.delta"), "output_index": index, "item_id": done["id"], "delta": piece});
        events.extend(pieces(text).into_iter().map(delta));
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": done}),
        );
    }
    let status = if answer.ending == Ending::CutOff { "incomplete" } else { "completed" };
    if answer.ending == Ending::CutOff {
        response["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    response["status"] = json!(status);
    response["output"] = outputs.into_iter().map(|output| output.done).collect();
    response["usage"] = totals(&answer.usage, "input_tokens", "output_tokens");
    let end = json!({"type": format!("response.{status}"), "response": response});
    Events { content: named(events), end: named([end]) }
}
