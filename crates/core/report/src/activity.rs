//! What a run is doing and has done, cut down to what anyone who can read its thread may see.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_WORDS: usize = 8;
const MAX_SUBJECT_BYTES: usize = 100;
const MAX_TOOL_BYTES: usize = 40;
const LEFT_OUT: &str = "…";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// `None` unless it is running.
    pub stage: Option<Stage>,
    /// The tool call under way.
    pub call: Option<Call>,
    /// The last few, oldest first.
    pub steps: Vec<PastStep>,
}

impl Activity {
    pub const MAX_STEPS: usize = 12;

    pub fn is_empty(&self) -> bool {
        self.stage.is_none() && self.steps.is_empty()
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Thinking,
    Calling,
    Verifying,
    VerifyingBase,
    Proving,
    ProvingBase,
}

impl Stage {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Thinking => "waiting for the model",
            Self::Calling => "running a tool call",
            Self::Verifying => "running the verify commands",
            Self::VerifyingBase => "running the verify commands without the change",
            Self::Proving => "running the changed tests",
            Self::ProvingBase => "running the changed tests without the change",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastStep {
    pub number: u32,
    pub call: Call,
    pub outcome: StepResult,
    pub milliseconds: u64,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepResult {
    Ok,
    Failed,
    Denied,
}

/// A tool call, as its tool and its path or the start of its command.
///
/// A step is posted before any check or approval of the change. So this ends at the first word that is
/// not a plain name, and holds no script, pattern, address, mention or markup.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    tool: String,
    subject: String,
}

impl Call {
    pub fn new<'a>(tool: &str, words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut shown = Vec::new();
        for word in words {
            let length = shown.iter().map(|it: &&str| it.len() + 1).sum::<usize>() + word.len();
            if !is_plain(word) || shown.len() == MAX_WORDS || length > MAX_SUBJECT_BYTES {
                shown.push(LEFT_OUT);
                break;
            }
            shown.push(word);
        }
        let tool = if is_plain(tool) && tool.len() <= MAX_TOOL_BYTES { tool } else { LEFT_OUT };
        Self { tool: tool.to_owned(), subject: shown.join(" ") }
    }

    /// `arguments` are JSON, as a step records them.
    pub fn of_step(tool: &str, arguments: &str) -> Self {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        match &arguments["argv"] {
            Value::Array(argv) => Self::new(tool, argv.iter().filter_map(Value::as_str)),
            _ => Self::new(tool, arguments["path"].as_str()),
        }
    }

    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn subject(&self) -> &str {
        &self.subject
    }
}

fn is_plain(word: &str) -> bool {
    word.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./:=".contains(&b))
        && !word.contains("//")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_thread_is_shown_names_and_nothing_that_was_composed() {
        for (arguments, shown) in [
            (
                json!({"argv": ["pytest", "-x", "tests/a.py::test_b"]}),
                "pytest -x tests/a.py::test_b",
            ),
            (json!({"path": "src/a.rs", "pattern": "private"}), "src/a.rs"),
            (json!({"argv": ["python3", "-c", "print(1)", "a"]}), "python3 -c …"),
            (json!({"argv": ["sh", "-c", "two words"]}), "sh -c …"),
            (json!({"argv": ["curl", "https://a.example"]}), "curl …"),
            (json!({"argv": ["echo", "@everyone"]}), "echo …"),
            (json!({"path": "```\n</details>"}), "…"),
            (json!({"path": "a".repeat(101)}), "…"),
            (json!({"argv": vec!["a"; 9]}), "a a a a a a a a …"),
        ] {
            let call = Call::of_step("run", &arguments.to_string());
            assert_eq!(call.subject(), shown);
            assert_eq!(Call::new("run", shown.split(' ')), call);
        }
        assert_eq!(Call::of_step("<b>", "{").tool(), "…");
    }
}
