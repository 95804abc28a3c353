//! A call of one of the model's tools, and its result.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::arguments::{Edit, List, Read, Run, Search, Write};

/// One call, in JSON `{"tool": "read", "args": {"path": "README.md"}}`. Unknown arguments are errors.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "tool", content = "args", rename_all = "snake_case", deny_unknown_fields)]
pub enum Tool {
    Run(Run),
    Read(Read),
    Write(Write),
    Edit(Edit),
    Search(Search),
    List(List),
}

impl Tool {
    /// How long a command may run when its call does not say.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

    /// Parses a model's call. The error names the unknown tool or the wrong argument.
    pub fn parse(name: &str, args: &serde_json::Value) -> Result<Self, serde_json::Error> {
        serde_json::from_value(serde_json::json!({ "tool": name, "args": args }))
    }

    /// Runs a command at the top of the workspace.
    pub fn run(argv: Vec<String>, timeout: Duration) -> Self {
        Self::Run(Run { argv, ..Run::default() }.within(timeout))
    }

    /// When the toolbox kills this call's command. Zero for the tools that run none.
    pub fn timeout(&self) -> Duration {
        let Self::Run(run) = self else { return Duration::ZERO };
        let seconds = run.timeout_seconds.map(|seconds| seconds.get().into());
        seconds.map_or(Self::DEFAULT_TIMEOUT, Duration::from_secs)
    }
}

impl Run {
    /// Gives the command `limit`, rounded up to a second, unless it has asked for less.
    #[must_use]
    pub fn within(self, limit: Duration) -> Self {
        let seconds = limit.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX);
        let limit = NonZeroU32::new(seconds).unwrap_or(NonZeroU32::MIN);
        Self {
            timeout_seconds: Some(self.timeout_seconds.map_or(limit, |it| it.min(limit))),
            ..self
        }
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
        assert_eq!(tool, Tool::parse("run", &json!({"argv": ["ls"]})).unwrap());
    }

    #[test]
    fn a_command_has_whole_seconds_and_at_least_one() {
        for (milliseconds, seconds) in [(0, 1), (1000, 1), (1001, 2)] {
            let tool = Tool::run(Vec::new(), Duration::from_millis(milliseconds));
            assert_eq!(tool.timeout().as_secs(), seconds);
        }
    }
}
