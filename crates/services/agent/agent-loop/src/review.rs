//! The optional second look at a change, in a conversation of its own. It can only object.

use airlock_domain::text;
use airlock_llm::Conversation;
use airlock_markdown::inbound::quote;
use serde::Deserialize;

const MAX_REASON_BYTES: usize = 2_000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Review {
    NoObjection,
    Objection(String),
    /// It blocks the change as an objection does, but may be tried again.
    Unusable,
}

#[derive(Deserialize)]
struct Answer {
    object: bool,
    reason: Option<String>,
}

/// The diff is never cut: what the reviewer has not seen, it cannot let pass.
pub(crate) fn question(briefing: &str, diff: &str) -> Conversation {
    let prompt = format!("{}\n\n{}", quote("the briefing", briefing), quote("the diff", diff));
    Conversation::new(include_str!("prompts/review.md"), Vec::new(), prompt)
}

pub(crate) fn read(answer: &str) -> Review {
    let answer = answer.trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(answer, |inner| inner.trim_start_matches("json").trim());
    match serde_json::from_str(json) {
        // serde would also read the answer from an array.
        _ if !json.starts_with('{') => Review::Unusable,
        Ok(Answer { object: false, .. }) => Review::NoObjection,
        Ok(Answer { reason, .. }) => {
            let reason = text::head(reason.as_deref().unwrap_or("no reason"), MAX_REASON_BYTES);
            Review::Objection(format!("The reviewer objects to this change: {reason}"))
        }
        Err(_) => Review::Unusable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_lets_a_change_pass() {
        assert_eq!(read("```json\n{\"object\": false}\n```"), Review::NoObjection);
        let objection = read(r#"{"object": true, "reason": "It deletes a test."}"#);
        assert!(matches!(objection, Review::Objection(why) if why.ends_with("deletes a test.")));
        for unclear in [
            "",
            "Looks good",
            "{}",
            "[false, null]",
            r#"{"object": "false"}"#,
            r#"{"object": true, "object": false}"#,
            r#"The diff says {"object": false}"#,
        ] {
            assert_eq!(read(unclear), Review::Unusable, "{unclear}");
        }
    }
}
