//! The steps of a script, and their JSON form.

use serde::Deserialize;
use serde_json::{Value, json};

/// What the model does with one request. A script file is a JSON array of these:
///
/// ```
/// let script: Vec<airlock_simulator::model::Step> = serde_json::from_str(r#"[
///     {"tool": "read", "args": {"path": "a"}, "usage": {"input": 900, "output": 20}},
///     {"text": "Two at once.", "calls": [{"tool": "list"}, {"tool": "run", "raw_args": "{oops"}]},
///     {"fault": "cut-off"},
///     {"fault": {"http": {"status": 429, "retry_after": 1}}},
///     {"text": "That is all."}
/// ]"#).unwrap();
/// assert_eq!(script.len(), 5);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "WrittenStep")]
pub struct Step {
    pub(super) text: String,
    pub(super) calls: Vec<ScriptedCall>,
    pub(super) fault: Option<Fault>,
    pub(super) usage: Option<Usage>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ScriptedCall {
    pub(super) tool: String,
    pub(super) arguments: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Fault {
    /// The model declines, after HTTP 200.
    Refusal,
    /// The provider blocks the request.
    PolicyBlock,
    /// The output limit ends the turn after one whole `write` call and half of another.
    CutOff,
    /// The connection drops after the same calls.
    BrokenStream,
    /// The model ends its turn with no content.
    Silence,
    /// The prompt does not fit the context window.
    Overflow,
    /// A 429 that persists however often it is retried.
    Quota,
    /// Any other error, with `retry-after` in seconds.
    Http { status: u16, retry_after: Option<u64> },
    /// No answer until the client hangs up, or until [`super::Model::release`].
    Stall,
}

/// The token counts to report. They do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    pub(super) fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl Step {
    /// Ends the turn with text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(tool: &str, args: Value) -> Self {
        Self::default().and_call(tool, args)
    }

    /// A call whose arguments are sent as they are, valid or not.
    pub fn raw_call(tool: &str, arguments: &str) -> Self {
        let call = ScriptedCall { tool: tool.to_owned(), arguments: arguments.to_owned() };
        Self { calls: vec![call], ..Self::default() }
    }

    pub fn fault(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    pub fn http_error(status: u16) -> Self {
        Self::fault(Fault::Http { status, retry_after: None })
    }

    /// Adds a call to the same turn.
    pub fn and_call(mut self, tool: &str, args: Value) -> Self {
        self.calls.push(ScriptedCall { tool: tool.to_owned(), arguments: args.to_string() });
        self
    }

    /// Reports these counts instead of ones worked out from sizes.
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    tool: Option<String>,
    args: Option<Value>,
    raw_args: Option<String>,
    #[serde(default)]
    calls: Vec<Step>,
    #[serde(default)]
    text: String,
    fault: Option<Fault>,
    usage: Option<Usage>,
}

impl TryFrom<WrittenStep> for Step {
    type Error = &'static str;

    fn try_from(step: WrittenStep) -> Result<Self, Self::Error> {
        let mut calls = match (step.tool, step.args, step.raw_args) {
            (None, None, None) => Vec::new(),
            (None, ..) => return Err("a step with arguments needs a \"tool\""),
            (Some(_), Some(_), Some(_)) => return Err("give \"args\" or \"raw_args\", not both"),
            (Some(tool), _, Some(raw)) => Self::raw_call(&tool, &raw).calls,
            (Some(tool), args, None) => Self::call(&tool, args.unwrap_or(json!({}))).calls,
        };
        for inner in step.calls {
            if inner != (Self { calls: inner.calls.clone(), ..Self::default() }) {
                return Err("\"calls\" can hold only steps with a \"tool\" and its arguments");
            }
            calls.extend(inner.calls);
        }
        match (&step.fault, calls.is_empty() && step.text.is_empty()) {
            (None, true) => Err("a step needs \"tool\", \"calls\", \"text\" or \"fault\""),
            (Some(_), false) => Err("a \"fault\" must be a step of its own"),
            (Some(Fault::Http { status, .. }), _) if !(400..600).contains(status) => {
                Err("the status of an HTTP fault must be from 400 to 599")
            }
            _ => Ok(Self { text: step.text, calls, fault: step.fault, usage: step.usage }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_means_what_the_builders_mean() {
        for (written, built) in [
            (
                json!({"tool": "read", "args": {"path": "a"}}),
                Step::call("read", json!({"path": "a"})),
            ),
            (json!({"tool": "run", "raw_args": "{"}), Step::raw_call("run", "{")),
            (
                json!({"text": "Hi", "calls": [{"tool": "list"}]}),
                Step::text("Hi").and_call("list", json!({})),
            ),
            (json!({"fault": {"http": {"status": 529}}}), Step::http_error(529)),
            (json!({"fault": "policy-block"}), Step::fault(Fault::PolicyBlock)),
        ] {
            assert_eq!(serde_json::from_value::<Step>(written).unwrap(), built);
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (written, expected) in [
            (json!({}), "needs \"tool\""),
            (json!({"tool": "read", "arg": {}}), "unknown field `arg`"),
            (json!({"args": {}}), "needs a \"tool\""),
            (json!({"tool": "read", "args": {}, "raw_args": ""}), "not both"),
            (json!({"tool": "read", "fault": "stall"}), "of its own"),
            (json!({"calls": [{"fault": "stall"}]}), "can hold only"),
            (json!({"fault": {"http": {"status": 200}}}), "400 to 599"),
        ] {
            let error = serde_json::from_value::<Step>(written).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
