//! What is kept of a tool call: paths and sizes, never the contents of a file.

use airlock_domain::text;
use airlock_llm::ToolCall;
use airlock_redact::Redactor;
use serde_json::{Map, Value};

use super::Registry;

const MAX_VALUE_BYTES: usize = 200;
const MAX_ARGUMENTS: usize = 16;

/// Fit to store and to print. Redacted before it is cut, or half a key could remain.
pub(crate) fn label(written: &str, redactor: &Redactor) -> String {
    let redacted = redactor.redact(written);
    let kept = text::head(&redacted, MAX_VALUE_BYTES);
    let mark = if kept.len() < redacted.len() { "…" } else { "" };
    kept.replace(char::is_control, " ") + mark
}

/// Only the tool's own arguments are kept, and only those of the right type. Text is kept only
/// where the schema says that it may be.
pub(crate) fn arguments(tools: &Registry, call: &ToolCall, redactor: &Redactor) -> Value {
    let mut kept = Map::new();
    let (Some(tool), Ok(given)) = (tools.get(&call.name), &call.arguments) else {
        return kept.into();
    };
    for (name, schema) in tool.schema.root().properties() {
        let key = name.to_owned();
        match (schema.type_name(), &given[name]) {
            ("string", Value::String(text)) if schema.is_recorded() => {
                kept.insert(key, label(text, redactor).into())
            }
            ("string", Value::String(text)) => kept.insert(key + "_bytes", text.len().into()),
            ("array", Value::Array(items)) if schema.is_recorded() => {
                let words = items.iter().filter_map(Value::as_str).take(MAX_ARGUMENTS);
                let more = (items.len() > MAX_ARGUMENTS).then(|| "…".to_owned());
                kept.insert(key, words.map(|word| label(word, redactor)).chain(more).collect())
            }
            ("integer" | "boolean", value @ (Value::Number(_) | Value::Bool(_))) => {
                kept.insert(key, value.clone())
            }
            _ => None,
        };
    }
    kept.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recorded(name: &str, given: Value) -> Value {
        let call = ToolCall { id: "1".into(), name: name.into(), arguments: Ok(given) };
        arguments(&Registry::built_in(), &call, &Redactor::new(["open sesame"]))
    }

    #[test]
    fn contents_become_sizes_even_in_a_mistaken_call() {
        let edit = json!({"path": "a\0b", "old": "one", "new": "three", "replace_all": true});
        assert_eq!(
            recorded("edit", edit),
            json!({"path": "a b", "old_bytes": 3, "new_bytes": 5, "replace_all": true})
        );
        assert_eq!(
            recorded("write", json!({"text": "private", "content": ["private"]})),
            json!({})
        );
        let finish = json!({"title": "A", "summary": "BC", "replies": ["private"]});
        assert_eq!(recorded("finish", finish), json!({"title_bytes": 1, "summary_bytes": 2}));
        assert_eq!(recorded("save", json!({"content": "private"})), json!({}));
    }

    #[test]
    fn a_command_is_redacted_and_then_capped() {
        let long = format!("{}open sesame", "x".repeat(MAX_VALUE_BYTES - 4));
        let argv = &recorded("run", json!({"argv": vec![long; 100]}))["argv"];
        assert_eq!(argv.as_array().unwrap().len(), MAX_ARGUMENTS + 1);
        assert!(argv[0].as_str().unwrap().ends_with("x[red…"));
        assert_eq!(recorded("run", json!({"argv": ["ls", "-l"]})), json!({"argv": ["ls", "-l"]}));
    }
}
