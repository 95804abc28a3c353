use airlock_diff_rules::{Finding, Judgement, Verdict};
use serde::{Deserialize, Serialize};

/// What the author of a change is told: the findings on its files, and on its description.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JudgementSummary {
    pub verdict: Verdict,
    /// Refusals first.
    pub findings: Vec<FindingSummary>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingSummary {
    /// The name of a diff rule, or of a rule on the description.
    pub rule: String,
    pub level: Verdict,
    /// `None` if the finding is about the change as a whole.
    pub path: Option<String>,
    pub message: String,
}

impl JudgementSummary {
    /// Adds a finding that refuses the change.
    pub fn refuse(&mut self, finding: FindingSummary) {
        self.verdict = Verdict::Refuse;
        self.findings.insert(0, finding);
    }
}

impl From<&Judgement> for JudgementSummary {
    fn from(judgement: &Judgement) -> Self {
        let summary = |finding: &Finding| FindingSummary {
            rule: finding.rule.to_string(),
            level: finding.level.into(),
            path: finding.path.clone(),
            message: finding.message.clone(),
        };
        Self {
            verdict: judgement.verdict,
            findings: judgement.findings.iter().map(summary).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_decides_the_verdict_and_comes_first() {
        let finding =
            |rule, level| json!({"rule": rule, "level": level, "path": null, "message": "No."});
        let (held, refused) = (finding("held-path", "hold"), finding("malformed-text", "refuse"));
        let mut judgement: JudgementSummary =
            serde_json::from_value(json!({"verdict": "hold", "findings": [held]})).unwrap();
        judgement.refuse(serde_json::from_value(refused.clone()).unwrap());
        assert_eq!(json!(judgement), json!({"verdict": "refuse", "findings": [refused, held]}));
    }
}
