//! The `finish` tool: its arguments, their checks, and what the model is told.

use airlock_domain::text;
use airlock_llm::holds_markup;
use airlock_markdown::{code_ranges, code_span, word_count};
use airlock_proto::v1::sandbox_warning::Kind;
use airlock_proto::v1::{self, Judgement, Verdict};
use airlock_redact::Redactor;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::Checks;

const MAX_TITLE_CHARS: usize = 200;
const MAX_SUMMARY_BYTES: usize = 30_000;
const MAX_FINDINGS: usize = 20;

// The arguments of `finish`. The doc comments are sent to the model.
/// Proposes your change as a pull request. The run ends if the checks accept it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finish {
    /// The commit's subject.
    title: String,
    /// For a reviewer: what changed, why, and what was and was not checked.
    summary: String,
    /// To the review threads that you dealt with.
    #[schemars(extend(
        "x-expected" = "an array of objects, each with a `thread` number and a `text`",
    ))]
    replies: Option<Vec<Reply>>,
}

/// All of a proposal but its files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    title: String,
    summary: String,
    #[serde(flatten)]
    checks: Checks,
    replies: Vec<Reply>,
    sandbox_warnings: Vec<SandboxWarning>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    thread: i64,
    text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SandboxWarning {
    #[serde(with = "KindName")]
    kind: Kind,
    subject: String,
}

/// A checkpoint stores names, not protobuf's numbers.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "kebab-case")]
enum KindName {
    Unspecified,
    StaleImage,
    SetupFailed,
    ServiceFailed,
    FormatFailed,
    Environment,
}

impl Proposal {
    /// The error is worded for the model.
    pub(crate) fn parse(
        finish: Finish,
        max_words: usize,
        redactor: &Redactor,
    ) -> Result<Self, String> {
        let clean = |text: &str| redactor.redact(text.trim()).into_owned();
        let (title, summary) = (clean(&finish.title), clean(&finish.summary));
        let words = word_count(&summary);
        let mut replies = finish.replies.unwrap_or_default();
        let texts = || [&title, &summary].into_iter().chain(replies.iter().map(|it| &it.text));
        if word_count(&title) == 0 || words == 0 {
            Err("`finish` needs both a title and a summary.".to_owned())
        } else if title.contains(char::is_control) || title.chars().count() > MAX_TITLE_CHARS {
            Err(format!("The title must be one line of at most {MAX_TITLE_CHARS} characters."))
        } else if words > max_words {
            Err(format!("The summary has {words} words. Shorten it to {max_words} or fewer."))
        } else if summary.len() > MAX_SUMMARY_BYTES {
            Err(format!("The summary is over {MAX_SUMMARY_BYTES} bytes. Shorten it."))
        } else if texts().any(|it| holds_markup(it)) {
            Err("The text holds the markup of a tool call or of reasoning, and would be published \
                 so. Leave it out. If you mean to quote it, put it in backticks."
                .to_owned())
        } else if texts().any(|it| has_escaped_break(it)) {
            Err("The text has a backslash and an n where a line break seems meant, and would be \
                 published so. Use real line breaks. If you mean those two characters, put them \
                 in backticks."
                .to_owned())
        } else {
            replies
                .iter_mut()
                .for_each(|reply| reply.text = redactor.redact(&reply.text).into_owned());
            Ok(Self { replies, ..Self::new(title, summary) })
        }
    }

    pub(crate) fn of_a_clean_merge() -> Self {
        Self::new("Merge the base branch".to_owned(), "There was no conflict.".to_owned())
    }

    fn new(title: String, summary: String) -> Self {
        let (checks, replies, sandbox_warnings) = Default::default();
        Self { title, summary, checks, replies, sandbox_warnings }
    }

    pub(crate) fn with_warnings(self, warnings: Vec<v1::SandboxWarning>) -> Self {
        let keep = |it: v1::SandboxWarning| SandboxWarning { kind: it.kind(), subject: it.subject };
        Self { sandbox_warnings: warnings.into_iter().map(keep).collect(), ..self }
    }

    pub(crate) fn sandbox_warnings(&self) -> Vec<v1::SandboxWarning> {
        let wire =
            |SandboxWarning { kind, subject }| v1::SandboxWarning { kind: kind.into(), subject };
        self.sandbox_warnings.iter().cloned().map(wire).collect()
    }

    pub(crate) fn with_checks(self, checks: Checks) -> Self {
        Self { checks, ..self }
    }

    pub(crate) fn checks(&self) -> &Checks {
        &self.checks
    }

    pub(crate) fn change(&self, bundle: &Bytes) -> v1::Change {
        let (title, summary) = (self.title.clone(), self.summary.clone());
        let reply = |Reply { thread, text }| v1::change::Reply { review_thread: thread, text };
        let replies = self.replies.iter().cloned().map(reply).collect();
        v1::Change { title, summary, bundle: bundle.clone(), replies }
    }
}

/// Whether `\n` stands outside code, other than as a word of its own or in a Windows path.
fn has_escaped_break(text: &str) -> bool {
    let code = code_ranges(text);
    let is_break = |at: usize| {
        let before = text[..at].rsplit(char::is_whitespace).next().unwrap_or_default();
        let after = text[at + 2..].split(char::is_whitespace).next().unwrap_or_default();
        let start = before.trim_start_matches(['"', '\'', '(']);
        let is_a_word =
            matches!(start, "" | r"\r") && after.chars().all(|c| "\"').,;:".contains(c));
        let is_a_path = matches!(
            start.as_bytes(),
            [b'A'..=b'Z', b':'] | [b'A'..=b'Z', b':', b'\\', ..] | [b'.'] | [b'.', b'\\', ..]
        );
        !is_a_word && !is_a_path && !code.iter().any(|range| range.contains(&at))
    };
    text.match_indices(r"\n").any(|(at, _)| is_break(at))
}

/// The findings that refuse a change, as a list. Only an explicit pass or hold gives `None`.
pub(crate) fn refusal(judgement: Option<Judgement>) -> Option<String> {
    let judgement = judgement.unwrap_or_default();
    if matches!(judgement.verdict(), Verdict::Pass | Verdict::Hold) {
        return None;
    }
    let refusing = judgement.findings.iter().filter(|finding| finding.level() == Verdict::Refuse);
    let lines = refusing.take(MAX_FINDINGS).map(|finding| {
        let place = match finding.path.as_str() {
            "" => String::new(),
            path => format!(" in {}", code_span(text::head(path, 300))),
        };
        format!("\n- {}{place}: {}", finding.rule, finding.message)
    });
    Some(format!("The checks refuse this change.\n{}", lines.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use v1::judgement::Finding;

    use super::*;

    fn parse(title: &str, summary: &str) -> Result<Proposal, String> {
        let finish = Finish { title: title.into(), summary: summary.into(), replies: None };
        Proposal::parse(finish, 3, &Redactor::new(["open sesame"]))
    }

    #[test]
    fn finish_must_be_well_formed() {
        assert_eq!(parse(" Fix\n", "It is open sesame").unwrap().summary, "It is [redacted]");
        assert!(parse(&"x".repeat(MAX_TITLE_CHARS), "Done").is_ok());
        for (title, summary) in [
            ("", "Done"),
            ("Fix", " - "),
            ("Fix\nit", "Done"),
            ("Fix", "one two three four"),
            (&"x".repeat(MAX_TITLE_CHARS + 1), "Done"),
            ("Fix", &"x".repeat(MAX_SUMMARY_BYTES + 1)),
        ] {
            assert!(parse(title, summary).is_err(), "{title} {summary}");
        }
    }

    #[test]
    fn an_escaped_line_break_is_sent_back_and_a_mention_of_one_is_not() {
        for summary in [r"Done.\n\nTested.", r"Changes:\n- one", r"Done. \n\n Tested.", r"Done.\n"]
        {
            assert!(parse("Fix", summary).unwrap_err().contains("real line breaks"), "{summary}");
        }
        assert!(parse(r"Fix\nit", "Done").is_err());
        for summary in
            [r"Split `a\nb`", r#"Strip "\r\n"."#, r"Use C:\new\name", "Done\n```\na\\nb\n```"]
        {
            assert!(parse(r"Strip \n", summary).is_ok(), "{summary}");
        }
    }

    #[test]
    fn a_templates_markup_is_sent_back_unless_it_is_quoted() {
        for summary in ["<think>Hm.</think>Done.", "Done.</parameter>\n</function>"] {
            assert!(parse("Fix", summary).unwrap_err().contains("markup"), "{summary}");
        }
        assert!(parse("Strip `<think>`", "`</parameter>` in Vec<String>.").is_ok());
    }

    #[test]
    fn a_missing_verdict_refuses_and_a_hold_does_not() {
        let judged = |verdict: Verdict| {
            let (rule, path, message) = ("size".into(), "a".into(), "Too big.".into());
            let findings = vec![Finding { rule, level: verdict.into(), path, message }];
            refusal(Some(Judgement { verdict: verdict.into(), findings }))
        };
        assert!(judged(Verdict::Refuse).unwrap().ends_with("- size in `a`: Too big."));
        assert_eq!(judged(Verdict::Hold), None);
        assert!(refusal(None).is_some());
    }
}
