//! What a pull request says of the verify commands, and of what its tests prove.

use airlock_domain::{Names, Observed, Proof, SuiteRun, text};
use airlock_grant::Grant;
use airlock_proposal::{Submission, Verification, VerifyResult};
use airlock_report::ExactText;

use crate::talk::words::counted;

const MAX_VERIFICATIONS: usize = 10;
/// Of these, only the first few list their tests, so that what follows them in the body has room.
const MAX_WITH_NAMES: usize = 3;
const USUAL: &str = "as is usual for tests of new code";

/// Makes untrusted text a bounded piece of inline code.
type Quote<'a> = &'a dyn Fn(&str) -> String;

/// What the change was compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Against {
    Base,
    /// The pull request as it was, with its earlier commits.
    Head,
    /// Git's own merge, which is neither parent.
    Merge,
}

impl Against {
    pub(super) fn of(grant: &Grant) -> Self {
        match (&grant.merged_commit, grant.follow_up) {
            (Some(_), _) => Self::Merge,
            (None, true) => Self::Head,
            (None, false) => Self::Base,
        }
    }
}

/// Items of a Markdown list.
pub(super) fn lines(submission: &Submission, against: Against, quote: Quote<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut with_names = 0;
    let mut runs = Vec::from_iter(&submission.verifications);
    let left_out = runs.len().saturating_sub(MAX_VERIFICATIONS);
    if left_out > 0 {
        // A failure must not be what is left out.
        runs.sort_by_key(|run| run.result == VerifyResult::Passed);
    }
    for run in runs.into_iter().take(MAX_VERIFICATIONS) {
        let command = quote(&text::command_line(run.argv.iter().map(ExactText::as_str)));
        lines.push(format!("- **Verify:** {command} {}", result(run, against)));
        let SuiteRun { new_failures, old_failures, narrowed_to, .. } = &run.tests;
        with_names +=
            usize::from([new_failures, old_failures, narrowed_to].iter().any(|it| !it.is_empty()));
        let listed = |names: &Names| match with_names <= MAX_WITH_NAMES {
            true => format!(": {}.", names.listed(quote)),
            false => ".".to_owned(),
        };
        lines.extend(
            details(&run.tests, against)
                .map(|(what, names)| format!("  - {what}{}", listed(names))),
        );
    }
    if left_out > 0 {
        lines.push(format!("- **Verify:** and {left_out} more, not listed here."));
    }
    if lines.is_empty() {
        let has_run = |proof: &Proof| proof.tests.keys().any(|it| *it <= Observed::PassesEitherWay);
        let rest = match submission.proof.as_ref().is_some_and(has_run) {
            true => "only the tests that it adds or edits have run",
            false => "this change is untested",
        };
        lines.push(format!("- **Verify:** no verify command was run, so {rest}."));
    }
    lines.extend(submission.proof.iter().flat_map(|it| proof(it, against, quote)));
    lines
}

fn result(run: &Verification, against: Against) -> String {
    let SuiteRun { passed, new_failures, old_failures, narrowed_to } = &run.tests;
    match run.result {
        VerifyResult::Failed | VerifyResult::FailedBefore if against == Against::Merge => {
            "**fails** after the merge."
        }
        VerifyResult::Passed if old_failures.is_empty() && narrowed_to.is_empty() => "passed.",
        VerifyResult::Passed => return format!("passed {}.", counted((*passed).into(), "test")),
        VerifyResult::Flaky => "**failed, then passed** on the same code.",
        VerifyResult::Failed if !new_failures.is_empty() || !old_failures.is_empty() => {
            "**fails**."
        }
        VerifyResult::Failed => "**fails**, and passed before this change.",
        VerifyResult::FailedBefore => "**fails**, and was failing before this change.",
        VerifyResult::TimedOut => "**did not finish** in time.",
        VerifyResult::TooSlow => "**did not finish** in time. It is slow without this change too.",
        VerifyResult::Unknown => "**has no known result**.",
    }
    .to_owned()
}

fn details(run: &SuiteRun, against: Against) -> impl Iterator<Item = (String, &Names)> {
    let fail = |names: &Names| {
        let verb = if names.count() == 1 { "fails" } else { "fail" };
        format!("{} {verb}", counted(names.count().into(), "test"))
    };
    let before = if against == Against::Head { "before this push" } else { "on the base" };
    let all = [
        (
            "The whole suite does not finish in time, so only the tests near the change ran"
                .to_owned(),
            &run.narrowed_to,
        ),
        (format!("{} only with this change", fail(&run.new_failures)), &run.new_failures),
        (format!("{} {before} too", fail(&run.old_failures)), &run.old_failures),
    ];
    all.into_iter().filter(|(_, names)| !names.is_empty())
}

fn proof(proof: &Proof, against: Against, quote: Quote<'_>) -> Vec<String> {
    let mut groups = Vec::from_iter(&proof.tests);
    groups.sort_by_key(|(observed, _)| **observed != Observed::FailsWithout);
    let sentences = groups.into_iter().map(|(observed, names)| sentence(*observed, names, quote));
    let mut sentences: Vec<_> = sentences.collect();
    if sentences.is_empty() {
        sentences.push("there is no test among the changes.".to_owned());
    } else if !proof.changes_code && proof.tests.contains_key(&Observed::PassesEitherWay) {
        sentences.push("That is expected, since only tests or docs changed.".to_owned());
    } else if against == Against::Head {
        sentences.push("Only this push was taken out. The earlier commits stayed.".to_owned());
    }
    let item = |(index, sentence)| match index {
        0 => format!("- **Proof:** {sentence}"),
        _ => format!("  - {sentence}"),
    };
    sentences.into_iter().enumerate().map(item).collect()
}

fn sentence(observed: Observed, names: &Names, quote: Quote<'_>) -> String {
    let tests = names.listed(quote);
    let (fails, passes, is, does, it, gives, times) = match names.count() {
        1 => ("fails", "passes", "is", "does", "it", "gives", "times"),
        _ => ("fail", "pass", "are", "do", "they", "give", "time"),
    };
    let without = |what: String| {
        format!(
            "{tests} {passes} with this change. Without the change {it} {what}, so no assertion was seen to fail."
        )
    };
    let unknown = |why: &str| format!("unknown for {tests}: {why}.");
    match observed {
        Observed::FailsWithout => {
            format!("{tests} {fails} without this change and {passes} with it.")
        }
        Observed::PassesEitherWay => {
            format!("{tests} {passes} either way, with and without this change.")
        }
        Observed::NotImportedWithout => without(format!("cannot be imported, {USUAL}")),
        Observed::NotCompiledWithout => without(format!("{does} not compile, {USUAL}")),
        Observed::TimesOutWithout => without(format!("{times} out")),
        Observed::NoResultWithout => without(format!("{gives} no result")),
        Observed::FailsWith => format!("{tests} **{does} not pass** with this change."),
        Observed::Flaky => format!("{tests} {is} **flaky**: two runs on the same code disagreed."),
        Observed::Skipped => format!("{tests} {is} skipped."),
        Observed::NotRun => unknown("the test command gave no result"),
        Observed::NoCommand => unknown("no command was found that gives a result for each test"),
        Observed::Inseparable => {
            unknown("the tests cannot be applied without the code around them")
        }
        Observed::OutOfTime => unknown("there was not enough time"),
        Observed::SandboxFailed => unknown("the sandbox without this change could not be set up"),
        Observed::TooLarge => "unknown: the change is too large to look for its tests.".to_owned(),
    }
}
