//! The model's tools.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One call, in JSON `{"tool": "read", "args": {"path": "README.md"}}`. Unknown arguments are errors.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "tool", content = "args", rename_all = "snake_case", deny_unknown_fields)]
pub enum Tool {
    Run {
        argv: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout_seconds: Option<u32>,
    },
    /// Lines count from 1, and the range includes both ends.
    Read {
        path: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        start_line: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        end_line: Option<u64>,
    },
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        replace_all: Option<bool>,
    },
    /// `pattern` is a regular expression, and `glob` has the syntax of a line of `.gitignore`.
    Search {
        pattern: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        glob: Option<String>,
    },
    List {
        path: String,
    },
}

impl Tool {
    /// How long a command may run when its call does not say.
    pub const DEFAULT_TIMEOUT_SECONDS: u32 = 600;

    /// Parses a model's call. The error names the unknown tool or the wrong argument.
    pub fn parse(name: &str, args: &serde_json::Value) -> Result<Self, serde_json::Error> {
        serde_json::from_value(serde_json::json!({ "tool": name, "args": args }))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Run { .. } => "run",
            Self::Read { .. } => "read",
            Self::Write { .. } => "write",
            Self::Edit { .. } => "edit",
            Self::Search { .. } => "search",
            Self::List { .. } => "list",
        }
    }

    /// When the toolbox kills this call's command. Zero for the tools that run none.
    pub fn timeout(&self) -> Duration {
        let Self::Run { timeout_seconds, .. } = self else { return Duration::ZERO };
        Duration::from_secs(timeout_seconds.unwrap_or(Self::DEFAULT_TIMEOUT_SECONDS).max(1).into())
    }
}

/// A tool's result, worded for the model. For `run`, `ok` means exit status 0.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub ok: bool,
    pub output: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_closed() {
        let error = |name, args| Tool::parse(name, &args).unwrap_err().to_string();
        assert!(error("read", json!({"path": "a", "lines": 3})).contains("unknown field `lines`"));
        assert!(error("write", json!({"path": "a"})).contains("missing field `content`"));
        assert!(error("run", json!({"argv": "ls -l"})).contains("expected a sequence"));
        assert!(error("fetch", json!({})).contains("unknown variant `fetch`"));
    }

    #[test]
    fn an_optional_argument_may_be_absent_or_null() {
        let tool = Tool::parse("run", &json!({"argv": ["ls"], "cwd": null})).unwrap();
        assert_eq!(json!(tool), json!({"tool": tool.name(), "args": {"argv": ["ls"]}}));
    }
}
