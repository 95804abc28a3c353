//! The comments that ask a person to decide: on a held proposal, or on a draft that is held back.

use std::collections::BTreeSet;

use airlock_domain::{BranchName, Person};
use airlock_exposure::Job;
use airlock_grant::Grant;
use airlock_markdown::{code_block, code_span, fit};
use chrono::{DateTime, Utc};

use super::origin::{mention, who_asked};
use crate::examine::Text;
use crate::holds::Reason;

/// Leaves room in a comment for the lines above the details.
const MAX_DETAILS_CHARS: usize = 60_000;
const MAX_NOTIFIED: usize = 50;

pub(crate) struct Facts<'a> {
    pub(crate) grant: &'a Grant,
    pub(crate) text: &'a Text,
    pub(crate) reasons: &'a [Reason],
    /// `None` if it is too long to have been kept whole.
    pub(crate) diff: Option<&'a str>,
    pub(crate) comment_is_risky: bool,
}

pub(crate) fn open(
    bot: &str,
    approvers: &[Person],
    code: &str,
    expires: DateTime<Utc>,
    details: &str,
) -> String {
    let notified: String = approvers.iter().take(MAX_NOTIFIED).map(|p| mention(p) + " ").collect();
    format!(
        "{notified}**This change needs approval before it is pushed.** Reply by {} with one of:\n\n\
         - `@{bot} approve {code}`\n- `@{bot} reject {code} what to do instead`\n\n{details}",
        expires.format("%F %R UTC"),
    )
}

pub(crate) fn closed(ending: &str, details: &str) -> String {
    format!("**This change is no longer waiting.** {ending}\n\n{details}")
}

pub(crate) fn still_a_draft(jobs: &[Job]) -> String {
    let lines: Vec<_> = jobs.iter().map(|job| job_lines(job, false)).collect();
    format!(
        "**CI has passed, but I have left this as a draft.** Marking it ready could start a job \
         that nobody approved for this change. Read the change, and then mark it ready yourself.\
         \n\n{}",
        fit(&lines.join("\n"), MAX_DETAILS_CHARS)
    )
}

/// Shows all of what the model wrote, or none of it: nobody should approve on half a diff.
pub(crate) fn details(facts: &Facts<'_>) -> String {
    let whole = facts.diff.filter(|_| !facts.comment_is_risky).map(|diff| {
        let replies = facts
            .text
            .replies()
            .values()
            .map(|it| format!("**A reply in a review thread:**\n\n{it}\n\n"));
        format!(
            "{}\n\n**Title:** {}\n\n{}\n\n{}{}",
            overview(facts, true),
            code_span(facts.text.title().as_str()),
            facts.text.summary(),
            String::from_iter(replies),
            code_block("diff", diff),
        )
    });
    whole.filter(|whole| whole.chars().count() <= MAX_DETAILS_CHARS).unwrap_or_else(|| {
        let why = match facts.comment_is_risky {
            true => "A comment here could start a CI job that holds secrets, so nothing that the model wrote is shown",
            false => "The change is too long to show here",
        };
        let pointer = format!("{why}. Read it with `airlock tasks diff {}`.", facts.grant.task);
        format!("{}\n\n{pointer}", fit(&overview(facts, false), MAX_DETAILS_CHARS))
    })
}

fn overview(facts: &Facts<'_>, quote_the_model: bool) -> String {
    let line = |reason: &Reason| match reason {
        Reason::Job(job) => job_lines(job, quote_the_model),
        Reason::Diff(finding) if quote_the_model => {
            let path = finding.path.iter().map(|path| format!(" in {}", code_span(path)));
            format!(
                "- `{}`{}: {}",
                finding.rule,
                String::from_iter(path),
                code_span(&finding.message)
            )
        }
        Reason::Diff(finding) => {
            format!("- `{}`: read what this rule found before you approve.", finding.rule)
        }
    };
    let lines: BTreeSet<_> = facts.reasons.iter().map(line).collect();
    let grant = facts.grant;
    format!(
        "{}. It goes to `{}`, on top of {}, for a pull request into {}.\n\n**Why it is held**\n\n{}",
        who_asked(grant),
        BranchName::for_task(&grant.task),
        grant.base_commit.short(),
        code_span(grant.base_branch.as_str()),
        Vec::from_iter(lines).join("\n"),
    )
}

fn job_lines(job: &Job, quote_the_model: bool) -> String {
    // An earlier run may have named a file, except under `.github/`.
    let file = match quote_the_model || job.file.starts_with(".github/") {
        true => format!(" in {}", code_span(&job.file)),
        false => String::new(),
    };
    let findings = job.findings.iter().map(|finding| {
        format!("\n  - It {}. {}", code_span(&finding.message()), finding.reason.remedy())
    });
    format!(
        "- CI job {}{file} is {}.{}",
        code_span(&job.job),
        job.verdict,
        String::from_iter(findings)
    )
}

#[cfg(test)]
mod tests {
    use airlock_diff_rules::{Finding, Level, Rule};

    use super::*;
    use crate::samples;

    fn card(diff: Option<&str>, comment_is_risky: bool) -> String {
        let path = "MODEL-path".into();
        let finding = Finding::new(Rule::HeldPath, Level::Hold, Some(&path), "MODEL-message");
        let reasons = &[Reason::Diff(finding), Reason::Job(samples::exposed_job("KEY"))];
        let (grant, text) = (&samples::grant(), &samples::text("MODEL-title", "MODEL-summary"));
        let details = details(&Facts { grant, text, reasons, diff, comment_is_risky });
        open("bot", std::slice::from_ref(&grant.requester), "c0de", DateTime::UNIX_EPOCH, &details)
    }

    #[test]
    fn a_card_shows_the_whole_change_and_each_remedy() {
        let card = card(Some("+MODEL-diff\n"), false);
        assert!(card.starts_with("@alice ") && card.contains("`@bot approve c0de`"));
        assert_eq!(card.matches("MODEL").count(), 5);
        assert!(card.contains("reads the secret KEY") && card.contains("required reviewers"));
    }

    #[test]
    fn otherwise_it_has_no_word_of_the_models() {
        let long = "+MODEL\n".repeat(10_000);
        for card in [card(Some("+MODEL\n"), true), card(Some(&long), false), card(None, false)] {
            assert!(!card.contains("MODEL"), "{card}");
            assert!(card.contains("`held-path`") && card.contains("airlock tasks diff 42-k7m2xq"));
        }
    }
}
