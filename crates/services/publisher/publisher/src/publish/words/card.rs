//! The comments that ask a person to decide: on a held proposal, or on a draft that is held back.

use std::collections::BTreeSet;

use airlock_domain::{BranchName, Person, TaskId};
use airlock_grant::Grant;
use airlock_markdown::{code_block, code_span, fit, inbound};
use airlock_workflows::Job;
use chrono::{DateTime, Utc};

use super::origin::{mention, who_asked};
use crate::publish::approval::Reason;
use crate::publish::examine::{Diff, Text};
use crate::talk::Guarded;

/// Leaves room in a comment for the lines above the details.
const MAX_DETAILS_CHARS: usize = 60_000;
const MAX_NOTIFIED: usize = 50;
const COULD_START_A_JOB: &str = "A comment here could start a CI job that holds secrets, so nothing \
    that the model wrote is shown";

pub(crate) struct Facts<'a> {
    pub(crate) grant: &'a Grant,
    pub(crate) text: &'a Text,
    pub(crate) reasons: &'a [Reason],
    pub(crate) diff: &'a Diff,
}

pub(crate) fn open(
    bot: &str,
    approvers: &[Person],
    code: &str,
    expires: DateTime<Utc>,
    details: &Guarded,
) -> Guarded {
    let notified: String = approvers.iter().take(MAX_NOTIFIED).map(|p| mention(p) + " ").collect();
    let heading = format!(
        "{notified}**This change needs approval before it is pushed.** Reply by {} with one of:\n\n\
         - `@{bot} approve {code}`\n- `@{bot} reject {code} what to do instead`",
        expires.format("%F %R UTC"),
    );
    details.under(&heading)
}

pub(crate) fn closed(ending: &str, details: &str, task: &TaskId) -> Guarded {
    let details = Guarded { text: details.to_owned(), fallback: pointer(COULD_START_A_JOB, task) };
    details.under(&format!("**This change is no longer waiting.** {ending}"))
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
pub(crate) fn details(facts: &Facts<'_>) -> Guarded {
    let without = |why| {
        let overview = fit(&overview(facts, false), MAX_DETAILS_CHARS);
        format!("{overview}\n\n{}", pointer(why, &facts.grant.task))
    };
    let text = match facts.diff.for_a_card().map(|diff| whole(facts, &diff)) {
        Some(whole) if whole.chars().count() <= MAX_DETAILS_CHARS => whole,
        Some(_) => without("The change is too long to show here"),
        None => without("The change adds what looks like a credential, so it is not shown here"),
    };
    Guarded { text, fallback: without(COULD_START_A_JOB) }
}

fn whole(facts: &Facts<'_>, diff: &str) -> String {
    let text = facts.text;
    let mut parts = vec![
        overview(facts, true),
        format!("**Title:** {}", code_span(text.title().as_str())),
        text.summary().to_string(),
    ];
    // A commit message is not Markdown, so it keeps what the summary above drops or hides.
    let message = text.plain_summary().as_str();
    if inbound::sanitize(message) != text.summary().as_str() {
        parts.push(format!("**In the commit message:**\n\n{}", code_block("text", message)));
    }
    let replies = text.replies().values();
    parts.extend(replies.map(|reply| format!("**A reply in a review thread:**\n\n{reply}")));
    parts.push(code_block("diff", diff));
    parts.join("\n\n")
}

fn pointer(why: &str, task: &TaskId) -> String {
    format!("{why}. Read it with `airlock tasks diff {task}`.")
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
    use airlock_diff_rules::{Change, Finding, Level, Line, Rule};

    use super::*;
    use crate::samples;

    fn card(added: &str, summary: &str) -> Guarded {
        let path = "MODEL-path".into();
        let finding = Finding::new(Rule::HeldPath, Level::Hold, Some(&path), "MODEL-message");
        let reasons = &[Reason::Diff(finding), Reason::Job(samples::exposed_job("KEY"))];
        let (grant, text) = (&samples::grant(), &samples::text("MODEL-title", summary));
        let lines = vec![Line { number: 1, text: added.to_owned() }];
        let change = Change { path, old: None, new: None, added: lines, removed: 0 };
        let diff = &Diff::new(format!("+{added}\n").as_bytes(), true, &[change]);
        let details = details(&Facts { grant, text, reasons, diff });
        open("bot", std::slice::from_ref(&grant.requester), "c0de", DateTime::UNIX_EPOCH, &details)
    }

    #[test]
    fn a_card_shows_the_whole_change_and_each_remedy() {
        let card = card("MODEL-diff", "MODEL-summary").text;
        assert!(card.starts_with("@alice ") && card.contains("`@bot approve c0de`"));
        assert_eq!(card.matches("MODEL").count(), 5);
        assert!(card.contains("reads the secret KEY") && card.contains("required reviewers"));
    }

    #[test]
    fn what_only_the_commit_message_would_show_is_on_the_card() {
        let card = card("a", "Why. <!-- unseen -->").text;
        assert!(card.contains("```text\nWhy. <!-- unseen -->\n```"), "{card}");
    }

    #[test]
    fn otherwise_it_has_no_text_of_the_models() {
        let (long, token) = ("MODEL ".repeat(10_000), format!("ghp_{}", "aB3dE5gH7".repeat(4)));
        let card = |added| card(added, "MODEL-summary");
        for card in [card("MODEL").fallback, card(&long).text, card(&token).text] {
            assert!(!card.contains("MODEL") && !card.contains(&token), "{card}");
            assert!(card.contains("`held-path`") && card.contains("airlock tasks diff 42-k7m2xq"));
        }
    }
}
