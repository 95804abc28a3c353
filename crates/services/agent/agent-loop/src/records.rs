//! What is kept of a tool call: paths and sizes, never the contents of a file.

use airlock_domain::text;
use airlock_llm::ToolCall;
use airlock_redact::Redactor;
use serde_json::{Map, Value};

use crate::tools::{self, Kind};

const MAX_VALUE_BYTES: usize = 200;
const MAX_ARGUMENTS: usize = 16;

/// Fit to store and to print. Redacted before it is cut, or half a key could remain.
pub(crate) fn label(written: &str, redactor: &Redactor) -> String {
    let redacted = redactor.redact(written);
    let kept = text::head(&redacted, MAX_VALUE_BYTES);
    let mark = if kept.len() < redacted.len() { "…" } else { "" };
    kept.replace(char::is_control, " ") + mark
}

/// Only the tool's own arguments are kept, and only those of the right type.
pub(crate) fn arguments(call: &ToolCall, redactor: &Redactor) -> Value {
    let mut kept = Map::new();
    let (Some(tool), Ok(given)) = (tools::named(&call.name), &call.arguments) else {
        return kept.into();
    };
    for parameter in tool.parameters {
        let name = parameter.name.to_owned();
        match (parameter.kind, &given[parameter.name]) {
            (Kind::Content, Value::String(text)) => kept.insert(name + "_bytes", text.len().into()),
            (Kind::Locator, Value::String(text)) => kept.insert(name, label(text, redactor).into()),
            (Kind::Argv, Value::Array(argv)) => {
                let words = argv.iter().filter_map(Value::as_str).take(MAX_ARGUMENTS);
                let more = (argv.len() > MAX_ARGUMENTS).then(|| "…".to_owned());
                kept.insert(name, words.map(|word| label(word, redactor)).chain(more).collect())
            }
            (Kind::Count | Kind::Flag, value @ (Value::Number(_) | Value::Bool(_))) => {
                kept.insert(name, value.clone())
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
        arguments(&call, &Redactor::new(["open sesame"]))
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
