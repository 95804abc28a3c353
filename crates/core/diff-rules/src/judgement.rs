use std::fmt;

use airlock_domain::text;
use serde::{Deserialize, Serialize};

use crate::{DependencyChange, Level, RepoPath, Rule};

/// What may happen to a proposal, from the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Hold,
    Refuse,
}

impl From<Level> for Verdict {
    fn from(level: Level) -> Self {
        match level {
            Level::Allow => Self::Pass,
            Level::Hold => Self::Hold,
            Level::Refuse => Self::Refuse,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Hold => "hold",
            Self::Refuse => "refuse",
        })
    }
}

/// One reason to hold or refuse.
///
/// `path` and `message` are single lines without known secrets. They can still quote words that
/// the proposal's author chose, so they need escaping wherever they become Markdown or HTML.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    /// `None` if the finding is about the proposal as a whole.
    pub path: Option<String>,
    pub message: String,
}

impl Finding {
    pub fn new(rule: Rule, level: Level, path: Option<&RepoPath>, message: &str) -> Self {
        let path = path.map(|path| quotable(path.as_bytes()));
        Self { rule, level, path, message: quotable(message) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}: {path}: {}", self.rule, self.message),
            None => write!(f, "{}: {}", self.rule, self.message),
        }
    }
}

/// The size of a change. A rename is one file, with the lines of its edits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    pub files: u64,
    pub added_lines: u64,
    pub removed_lines: u64,
    /// How many of the added and removed lines are in lock files.
    pub lock_file_lines: u64,
    pub added_bytes: u64,
    /// The lines that count towards `max_lines`.
    #[serde(default)]
    pub counted_lines: u64,
}

/// The outcome of all the rules.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Refusals first. A rule set to `allow` reports nothing.
    pub findings: Vec<Finding>,
    pub stats: Stats,
    pub dependencies: Vec<DependencyChange>,
    /// The rules that were in force and found nothing.
    pub passed: Vec<Rule>,
}

impl Judgement {
    /// The judgement on a bundle that was refused before its changes could be read.
    pub fn refusal(finding: Finding) -> Self {
        Self {
            verdict: Verdict::Refuse,
            findings: vec![finding],
            stats: Stats::default(),
            dependencies: Vec::new(),
            passed: Vec::new(),
        }
    }
}

/// Untrusted bytes as one printable line of bounded length, with known secrets taken out.
pub(crate) fn quotable(untrusted: impl AsRef<[u8]>) -> String {
    const MAX_BYTES: usize = 1000;
    let line = RepoPath::new(untrusted.as_ref()).to_string();
    let (mut quoted, mut rest) = (String::new(), 0);
    for found in airlock_redact::find(&line) {
        quoted += &line[rest..found.range.start];
        quoted += airlock_redact::REDACTED;
        rest = found.range.end;
    }
    quoted += &line[rest..];
    if quoted.len() > MAX_BYTES {
        quoted = format!("{}…", text::head(&quoted, MAX_BYTES));
    }
    quoted
}
