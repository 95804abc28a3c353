//! The parts of a policy that publisher applies.

use std::collections::BTreeSet;

use airlock_diff_rules::Level;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// All that the App needs by default. What it only reads serves the checks before a push.
pub const PERMISSIONS: [(&str, &str); 8] = [
    ("actions", "read"),
    ("administration", "read"),
    ("checks", "read"),
    ("contents", "write"),
    ("issues", "write"),
    ("metadata", "read"),
    ("pull_requests", "write"),
    ("statuses", "read"),
];

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CiPolicy {
    /// What becomes of a proposal whose push could start an exposed or unknown job.
    pub on_exposure: Level,
    /// What the token of a workflow with no `permissions` can do. GitHub is asked too, and the
    /// stricter answer counts. With no answer from either, it can write.
    pub default_token: Option<DefaultToken>,
    pub accepted: Vec<Acceptance>,
    /// Start a run when CI fails on one of Airlock's pull requests.
    pub follow_up: bool,
}

impl Default for CiPolicy {
    fn default() -> Self {
        Self {
            on_exposure: Level::Hold,
            default_token: None,
            accepted: Vec::new(),
            follow_up: false,
        }
    }
}

impl CiPolicy {
    /// Whether a workflow with no `permissions` is taken to get a token that writes, given what
    /// GitHub says about that.
    pub fn default_token_writes(&self, on_github: Option<bool>) -> bool {
        let configured = self.default_token.map(|token| token == DefaultToken::Write);
        configured.max(on_github).unwrap_or(true)
    }
}

/// One `[[policy.ci.accepted]]` table. It lapses when the job holds anything not in `holds`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub file: String,
    pub job: String,
    pub holds: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefaultToken {
    Read,
    Write,
}

/// A named person's word, for a time, on something that the App's token cannot read.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    pub fact: AttestedFact,
    pub by: String,
    pub expires: NaiveDate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AttestedFact {
    /// The App is on no bypass list.
    Bypass,
    /// Classic branch protection requires review as Airlock does.
    ClassicProtection,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TextPolicy {
    /// In a model's answer, or its summary of a pull request.
    pub max_words: usize,
    /// Where model-written links may lead, besides the repository.
    pub allowed_hosts: Vec<String>,
}

impl Default for TextPolicy {
    fn default() -> Self {
        Self { max_words: 300, allowed_hosts: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequestPolicy {
    pub draft: bool,
    /// Where the repository has no drafts, open an ordinary pull request rather than none.
    pub draft_fallback: bool,
    /// Mark a draft ready for review once CI has passed on it.
    pub mark_ready: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    /// The commit's subject. `{title}`, `{task}` and `{issue}` are filled in.
    pub commit_format: String,
    /// Add the bot's own `Signed-off-by`.
    pub sign_off: bool,
    pub verified_commits: VerifiedCommits,
    /// Keep a commit status that passes once someone other than the requester has approved the head.
    pub second_person_status: bool,
}

impl Default for PullRequestPolicy {
    fn default() -> Self {
        Self {
            draft: true,
            draft_fallback: true,
            mark_ready: true,
            labels: Vec::new(),
            reviewers: Vec::new(),
            commit_format: "{title}".to_owned(),
            sign_off: false,
            verified_commits: VerifiedCommits::WhenRequired,
            second_person_status: false,
        }
    }
}

/// When to have GitHub sign the commit, which costs a request for each changed file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum VerifiedCommits {
    WhenRequired,
    Always,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_token_is_read_only_if_somebody_says_so_and_nobody_disagrees() {
        let writes = |default_token| {
            let ci = CiPolicy { default_token, ..CiPolicy::default() };
            [None, Some(false), Some(true)].map(|on_github| ci.default_token_writes(on_github))
        };
        assert_eq!(writes(None), [true, false, true]);
        assert_eq!(writes(Some(DefaultToken::Read)), [false, false, true]);
        assert_eq!(writes(Some(DefaultToken::Write)), [true, true, true]);
    }
}
