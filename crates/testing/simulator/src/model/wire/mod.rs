//! Reads each format's requests strictly, and writes its event streams.

mod anthropic;
mod chat;
mod image;
mod problem;
mod responses;

use axum::http::HeaderMap;
use serde_json::{Value, json};

pub(super) use self::problem::Problem;
use super::history::{History, Item, Tool, Turn};
use super::{Format, ToolResult, Usage};

pub(super) struct Answer {
    /// The turns before this one.
    pub(super) number: usize,
    pub(super) turn: Turn,
    pub(super) ending: Ending,
    pub(super) usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    CutOff,
    Refusal,
}

pub(super) struct Events {
    pub(super) content: String,
    /// The events that a broken stream lacks.
    pub(super) end: String,
}

pub(super) fn check_headers(format: Format, headers: &HeaderMap, key: &str) -> Result<(), Problem> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let given = match (format, header("authorization")) {
        (Format::Anthropic, None) => header("x-api-key"),
        (Format::Anthropic, Some(_)) => return Err(Problem::new(401, None, "use x-api-key alone")),
        (_, authorization) => authorization.and_then(|value| value.strip_prefix("Bearer ")),
    };
    if given != Some(key) {
        // Quoted, as some servers do, so that a client that repeats errors is caught leaking it.
        return Err(Problem::new(
            401,
            None,
            format!("incorrect API key: {}", given.unwrap_or("none")),
        ));
    }
    if format == Format::Anthropic && header("anthropic-version") != Some("2023-06-01") {
        return Err(Problem::invalid("anthropic-version must be 2023-06-01".into()));
    }
    require(
        header("content-type") == Some("application/json"),
        "content-type must be application/json",
    )
    .map_err(Problem::invalid)
}

/// Fills `history` as far as the request makes sense.
pub(super) fn read(format: Format, body: &Value, history: &mut History) -> Result<(), String> {
    require(body.is_object(), "the body must be a JSON object")?;
    require(!string(body, "model")?.is_empty(), "model must not be empty")?;
    require(body["stream"] == true, "the simulator answers only with stream: true")?;
    let choice = &body["tool_choice"];
    let choice = choice["type"].as_str().or(choice.as_str());
    require(matches!(choice, None | Some("auto" | "none")), "tool_choice cannot force a call")?;
    match format {
        Format::Anthropic => anthropic::read(body, history),
        Format::Chat => chat::read(body, history),
        Format::Responses => responses::read(body, history),
    }
}

pub(super) fn write(format: Format, request: &Value, answer: &Answer) -> Events {
    match format {
        Format::Anthropic => anthropic::write(request, answer),
        Format::Chat => chat::write(request, answer),
        Format::Responses => responses::write(request, answer),
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

/// Refuses any field that is not in the space-separated `known`, such as a sampling parameter.
fn only_fields(object: &Value, known: &str) -> Result<(), String> {
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    let unknown = keys.find(|key| !known.split(' ').any(|name| name == *key));
    unknown.map_or(Ok(()), |key| Err(format!("unsupported parameter: {key}")))
}

fn string(object: &Value, key: &str) -> Result<String, String> {
    object[key].as_str().map(str::to_owned).ok_or_else(|| format!("{key} must be a string"))
}

/// A list that may be left out, but not empty.
fn list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value], String> {
    match &object[key] {
        Value::Null => Ok(&[]),
        Value::Array(items) if !items.is_empty() => Ok(items),
        _ => Err(format!("{key} must be a list that is not empty")),
    }
}

/// Content that is a string, or a list of text parts.
fn text(object: &Value, key: &str) -> Result<String, String> {
    match &object[key] {
        Value::String(text) => Ok(text.clone()),
        _ => list(object, key)?.iter().map(|part| string(part, "text")).collect(),
    }
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
}

fn tool(definition: &Value, schema_key: &str) -> Result<Tool, String> {
    let (name, schema) = (string(definition, "name")?, definition[schema_key].clone());
    require(is_name(&name), "a tool's name must match [a-zA-Z0-9_-]{1,64}")?;
    require(schema["type"] == "object", "a tool's schema must have the type object")?;
    Ok(Tool { name, description: definition["description"].clone(), schema })
}

fn unflagged_result(call_id: String, text: String) -> Item {
    Item::Result(ToolResult { call_id, is_error: text.starts_with("Error: "), text })
}

/// `text` as the deltas of a stream.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters.chunks((characters.len() / 8).max(9)).map(String::from_iter).collect()
}

/// Events that are named after their `type`.
fn named(events: impl IntoIterator<Item = Value>) -> String {
    let frame = |event: Value| {
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
    };
    events.into_iter().map(frame).collect()
}

/// OpenAI's form, in which cached tokens are part of the prompt.
fn totals(usage: &Usage, prompt_key: &str, output_key: &str) -> Value {
    json!({
        prompt_key: usage.prompt(),
        output_key: usage.output,
        "total_tokens": usage.prompt().saturating_add(usage.output),
        format!("{prompt_key}_details"): {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
    })
}
