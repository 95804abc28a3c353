use airlock_domain::{Proof, SuiteRun, Tally};
use airlock_report::{ExactText, SandboxWarning};
use serde::{Deserialize, Serialize};

/// All that a run hands in, but for the git bundle. It is untrusted.
///
/// It is examined again before the push, and an approval is bound to the result. So any text that
/// can be published is stored exactly as it came.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub description: Description,
    pub verifications: Vec<Verification>,
    /// `None` for a merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    pub model: ExactText,
    pub spent: Tally,
    pub sandbox_warnings: Vec<SandboxWarning>,
}

/// What the model wrote about its change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub title: ExactText,
    pub summary: ExactText,
    pub replies: Vec<Reply>,
}

/// The model's answer to a review thread.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// The id of the thread's first comment.
    pub review_thread: i64,
    pub text: ExactText,
}

/// One run of a verify command on the proposed tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    pub argv: Vec<ExactText>,
    pub result: VerifyResult,
    /// Both ends of the output of a failure. It is never published.
    pub output: String,
    #[serde(default, skip_serializing_if = "SuiteRun::is_empty")]
    pub tests: SuiteRun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum VerifyResult {
    /// But for any tests that fail on the base too.
    Passed,
    /// It failed, then passed on the same tree.
    Flaky,
    /// It fails, and passes on the base.
    Failed,
    /// It fails, and fails on the base too.
    FailedBefore,
    TimedOut,
    /// It timed out, and is known to be slow without the change.
    TooSlow,
    Unknown,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_reads_back_with_every_byte() {
        let stored = json!({
            "description": {
                "title": {"hex": "6100"},
                "summary": "Why.",
                "replies": [{"review_thread": 7, "text": "Done."}],
            },
            "verifications": [{"argv": ["make"], "result": "failed-before", "output": "Error"}],
            "model": "small",
            "spent": {"calls": 1, "tokens": 2, "cost_micros": null, "milliseconds": 3},
            "sandbox_warnings": [{"kind": "stale-image", "subject": "Cargo.lock"}],
        });
        let read: Submission = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(read.description.title.as_str(), "a\0");
        assert_eq!(serde_json::to_value(read).unwrap(), stored);
    }
}
