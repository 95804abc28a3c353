//! Judges the model's answer to "which rules does this event match?". The model proposes; nothing
//! in its answer counts until it has been checked against the rules and the event.

use std::collections::HashSet;

use airlock_domain::text;
use serde::Deserialize;

use crate::admission::Assessable;
use crate::{Mode, Policy, Rule};

/// A shorter quote could be found in any text by chance.
pub const MIN_EVIDENCE_CHARS: usize = 8;

/// A rule that the event matches, and the words of the event that show it.
#[derive(Debug, Clone, PartialEq)]
pub struct Match<'p> {
    pub rule: &'p Rule,
    pub evidence: String,
    /// The rule is in `auto` and its brake is off.
    pub starts_work: bool,
}

/// The matches of a valid answer, for rules that are not `off`.
#[derive(Debug, Clone, PartialEq)]
pub struct Assessment<'p> {
    matches: Vec<Match<'p>>,
}

impl<'p> Assessment<'p> {
    pub fn matches(&self) -> &[Match<'p>] {
        &self.matches
    }

    /// The rules on which a task starts. Empty if the event is only observed.
    pub fn acting_rules(&self) -> Vec<&'p Rule> {
        self.matches.iter().filter(|found| found.starts_work).map(|found| found.rule).collect()
    }
}

/// Why an answer counts for nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the answer does not have the required form: {0}")]
    Malformed(String),
    #[error("the answer judges {0:?}, which is not a rule")]
    UnknownRule(String),
    #[error("the rule {0:?} was judged twice")]
    JudgedTwice(String),
    #[error("the rule {0:?} was not judged")]
    NotJudged(String),
    #[error("the match for {0:?} quotes fewer than {MIN_EVIDENCE_CHARS} characters")]
    EvidenceTooShort(String),
    #[error("the quote for {0:?} is not in the event")]
    EvidenceNotInEvent(String),
}

impl Rejection {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed-answer",
            Self::UnknownRule(_) => "unknown-rule",
            Self::JudgedTwice(_) => "rule-judged-twice",
            Self::NotJudged(_) => "rule-not-judged",
            Self::EvidenceTooShort(_) => "evidence-too-short",
            Self::EvidenceNotInEvent(_) => "evidence-not-in-event",
        }
    }
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "reason")]
    _reason: Option<String>,
    rule_assessments: Vec<Judged>,
}

#[derive(Deserialize)]
struct Judged {
    rule_id: String,
    matches: bool,
    evidence: Option<String>,
}

/// Checks an answer, which must judge every rule of the policy. `braked` names the rules that have
/// fallen back to `observe`.
pub fn judge<'p>(
    event: &Assessable,
    answer: &str,
    policy: &'p Policy,
    braked: &[String],
) -> Result<Assessment<'p>, Rejection> {
    let answer: Answer = serde_json::from_str(without_fence(answer))
        .map_err(|error| Rejection::Malformed(text::head(&error.to_string(), 200).to_owned()))?;
    let event_text = single_spaced(event.text());
    let mut judged = HashSet::new();
    let mut matches = Vec::new();
    for Judged { rule_id, matches: matched, evidence } in answer.rule_assessments {
        let Some(rule) = policy.rules.iter().find(|rule| rule.id == rule_id) else {
            return Err(Rejection::UnknownRule(text::head(&rule_id, 80).to_owned()));
        };
        if !judged.insert(&rule.id) {
            return Err(Rejection::JudgedTwice(rule_id));
        }
        if !matched {
            continue;
        }
        let evidence = single_spaced(evidence.as_deref().unwrap_or_default());
        if evidence.chars().count() < MIN_EVIDENCE_CHARS {
            return Err(Rejection::EvidenceTooShort(rule_id));
        }
        if !event_text.contains(&evidence) {
            return Err(Rejection::EvidenceNotInEvent(rule_id));
        }
        match policy.mode_of(rule) {
            Mode::Off => {}
            mode => matches.push(Match {
                rule,
                evidence,
                starts_work: mode == Mode::Auto && !braked.contains(&rule_id),
            }),
        }
    }
    match policy.rules.iter().find(|rule| !judged.contains(&rule.id)) {
        Some(rule) => Err(Rejection::NotJudged(rule.id.clone())),
        None => Ok(Assessment { matches }),
    }
}

/// Models often wrap JSON in a code fence though told not to.
fn without_fence(answer: &str) -> &str {
    let answer = answer.trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(answer, |inner| inner.strip_prefix("json").unwrap_or(inner))
}

/// Line endings and wrapping do not make a quote false.
fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Access;
    use crate::admission::{Decision, decide};
    use crate::testing::{ALICE, comment, policy};

    fn acting(
        policy: &Policy,
        braked: &[String],
        judged: Value,
    ) -> Result<(usize, Vec<String>), &'static str> {
        let event = comment(ALICE, "Größe: 'teh' should\r\nread 'the'. <!-- a hidden remark -->");
        let Decision::Assess(event) = decide(&event, policy, "bot", Access::Unknown) else {
            panic!()
        };
        let answer =
            format!("```json\n{}\n```", json!({"reason": "r", "rule_assessments": judged}));
        let assessment =
            judge(&event, &answer, policy, braked).map_err(|rejection| rejection.as_str())?;
        Ok((
            assessment.matches().len(),
            assessment.acting_rules().iter().map(|rule| rule.id.clone()).collect(),
        ))
    }

    fn yes(rule: &str, evidence: &str) -> Value {
        json!({"rule_id": rule, "matches": true, "evidence": evidence})
    }

    fn no(rule: &str) -> Value {
        json!({"rule_id": rule, "matches": false})
    }

    #[test]
    fn an_answer_must_be_whole_typed_and_grounded() {
        let auto = policy("mode = 'auto'");
        for (judged, reason) in [
            (json!([no("typo")]), "rule-not-judged"),
            (json!([no("typo"), no("typo"), no("link")]), "rule-judged-twice"),
            (json!([no("typo"), no("link"), no("other")]), "unknown-rule"),
            (json!([{"rule_id": "typo", "matches": "true"}, no("link")]), "malformed-answer"),
            (json!([yes("typo", "Größe: "), no("link")]), "evidence-too-short"),
            (json!([yes("typo", "'teh'      "), no("link")]), "evidence-too-short"),
            (json!([yes("typo", "'hte' should"), no("link")]), "evidence-not-in-event"),
            (json!([yes("typo", "a hidden remark"), no("link")]), "evidence-not-in-event"),
        ] {
            assert_eq!(acting(&auto, &[], judged), Err(reason));
        }
        for quote in ["Größe: '", "should read"] {
            assert_eq!(
                acting(&auto, &[], json!([no("link"), yes("typo", quote)])),
                Ok((1, vec!["typo".into()]))
            );
        }
    }

    #[test]
    fn only_unbraked_rules_in_auto_start_work() {
        let both = || json!([yes("typo", "should read"), yes("link", "should read")]);
        let mut mixed = policy("mode = 'observe'");
        assert_eq!(acting(&mixed, &[], both()), Ok((2, vec![])));
        mixed.rules[1].mode = Some(Mode::Auto);
        assert_eq!(acting(&mixed, &[], both()), Ok((2, vec!["link".into()])));
        assert_eq!(acting(&mixed, &["link".into()], both()), Ok((2, vec![])));
        mixed.rules[0].mode = Some(Mode::Off);
        assert_eq!(acting(&mixed, &[], both()), Ok((1, vec!["link".into()])));
    }
}
