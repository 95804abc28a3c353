//! Which tests a task is judged by, and whether a change passes them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use airlock_command::humanize::count;
use airlock_config::Profile;
use airlock_domain::{TreeId, text};
use airlock_suites::{Ending, Invocation, Suite};
use anyhow::{Context as _, Result, bail};
use serde::{Deserialize, Serialize};

use crate::examiner::Examiner;
use crate::git::Objects;
use crate::task::{Solution, Task};

/// A shorter line could be in any version of a file.
const MIN_TELLING_LINE: usize = 20;

type Names = BTreeSet<String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Validation {
    Kept(Yardstick),
    Skipped(String),
    /// The sandbox has the fix, in this file.
    Leaked(String),
}

/// What a solution has to pass.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Yardstick {
    command: Vec<String>,
    files: Vec<String>,
    pub(crate) fail_to_pass: Names,
    pub(crate) pass_to_pass: Names,
    /// Otherwise `pass_to_pass` has only tests in `files`.
    pub(crate) is_whole_suite: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Score {
    pub(crate) solved: bool,
    /// Why not.
    pub(crate) detail: String,
}

/// One run of some tests.
struct Outcome {
    passed: Names,
    has_failures: bool,
    timed_out: bool,
    /// The cause of the first failure, or else the end of the output.
    complaint: String,
}

/// Runs the real commit's tests without its fix and with it. An error means that they could not be
/// run, which may be different next time.
pub(crate) async fn validate(
    examiner: &mut Examiner<'_>,
    objects: &Objects,
    task: &Task,
    solution: &Solution,
    profile: Option<&Profile>,
) -> Result<Validation> {
    let skipped = |why: &str| Ok(Validation::Skipped(why.to_owned()));
    if let Some(path) = copy_of_the_fix(examiner, objects, &task.base_tree, solution).await? {
        return Ok(Validation::Leaked(path));
    }
    examiner.switch_to(&solution.overlay.over(objects, &task.base_tree).await?).await?;
    let mut tried = None;
    for (command, suite, files) in suites_for(objects, solution, profile).await? {
        let before = run(examiner, &suite, &suite.files(&files)).await?;
        let has_run = before.has_failures || before.timed_out || !before.passed.is_empty();
        if has_run || tried.is_none() {
            tried = Some((command, suite, files, before));
        }
        if has_run {
            break;
        }
    }
    let Some((command, suite, files, before)) = tried else {
        return skipped("no test runner that Airlock knows takes its tests");
    };
    let own_tests = suite.files(&files);
    if !before.has_failures && !before.timed_out && !before.passed.is_empty() {
        return skipped("its tests pass without the fix");
    }
    examiner.switch_to(&solution.overlay.over(objects, &solution.fixed).await?).await?;
    let after = run(examiner, &suite, &own_tests).await?;
    if after.passed.is_empty() {
        bail!("none of its tests passes even with the fix: {}", after.complaint);
    } else if before.timed_out {
        return skipped("its tests time out without the fix");
    }
    let fail_to_pass = narrowed(&after.passed - &before.passed, &solution.listed_failing);
    if fail_to_pass.is_empty() {
        return skipped("no test fails without the fix and passes with it");
    }

    let mut pass_to_pass = narrowed(&after.passed & &before.passed, &solution.listed_passing);
    let mut is_whole_suite = false;
    // SWE-bench looks no further than the files of its tests either.
    if solution.listed_failing.is_empty() {
        let fixed = run(examiner, &suite, &suite.all()).await?;
        if !fixed.timed_out {
            examiner.switch_to(&task.base_tree).await?;
            let base = run(examiner, &suite, &suite.all()).await?;
            pass_to_pass = &(&(&pass_to_pass | &base.passed) & &fixed.passed) - &fail_to_pass;
            is_whole_suite = true;
        }
    }
    Ok(Validation::Kept(Yardstick { command, files, fail_to_pass, pass_to_pass, is_whole_suite }))
}

/// Tests `tree`, which has the real tests laid over it.
pub(crate) async fn score(
    examiner: &mut Examiner<'_>,
    objects: &Objects,
    tree: &TreeId,
    yardstick: &Yardstick,
) -> Result<Score> {
    let Yardstick { command, files, fail_to_pass, pass_to_pass, is_whole_suite } = yardstick;
    let suite = suite_of(objects, tree, command).await.context("the test command is unknown")?;
    examiner.switch_to(tree).await?;
    let own_tests = suite.files(files);
    let mut passed = run(examiner, &suite, &own_tests).await?.passed;
    if !fail_to_pass.is_subset(&passed) {
        return Ok(unsolved(&(fail_to_pass - &passed), "of the real fix"));
    }
    // A test that passed before gets a second chance, in case it is flaky.
    let others = if *is_whole_suite { suite.all() } else { own_tests };
    for _ in 0..2 {
        if !pass_to_pass.is_subset(&passed) {
            passed.extend(run(examiner, &suite, &others).await?.passed);
        }
    }
    Ok(match &(pass_to_pass - &passed) {
        broken if broken.is_empty() => Score { solved: true, detail: String::new() },
        broken => unsolved(broken, "that passed before"),
    })
}

fn unsolved(missing: &Names, which: &str) -> Score {
    let first = text::head(missing.first().map_or("", String::as_str), 200);
    let detail = format!("It fails {} {which}, such as {first}.", count(missing.len(), "test"));
    Score { solved: false, detail }
}

/// Only the tests that a task file lists, if its names are the test runner's.
fn narrowed(found: Names, listed: &Names) -> Names {
    if found.is_disjoint(listed) { found } else { &found & listed }
}

async fn run(examiner: &mut Examiner<'_>, suite: &Suite, tests: &Invocation) -> Result<Outcome> {
    let captured = examiner.run(tests).await?;
    let results = suite.results(&captured);
    let failure = results.failures().next().map(|case| case.detail.as_str());
    let complaint = failure.filter(|detail| !detail.is_empty()).unwrap_or(&captured.output);
    Ok(Outcome {
        passed: results.passed().map(|case| case.id.clone()).collect(),
        has_failures: failure.is_some(),
        timed_out: captured.ending == Ending::TimedOut,
        complaint: Vec::from_iter(text::tail(complaint, 200).split_whitespace()).join(" "),
    })
}

/// The commands that may run the changed tests, each with the files that it covers: the operator's
/// verify commands, and then the usual ones.
async fn suites_for(
    objects: &Objects,
    solution: &Solution,
    profile: Option<&Profile>,
) -> Result<Vec<(Vec<String>, Suite, Vec<String>)>> {
    let (tree, tests) = (&solution.overlay.reference, &solution.test_files);
    let paths = objects.paths(tree).await?;
    let configured = profile.and_then(|profile| profile.verify.as_ref()).into_iter().flatten();
    let usual = tests.iter().flat_map(|test| Suite::usual_for(test, &paths));
    let (mut suites, mut seen) = (Vec::new(), BTreeSet::new());
    for command in configured.map(|verify| verify.run.clone()).chain(usual) {
        if seen.insert(command.clone())
            && let Some(suite) = suite_of(objects, tree, &command).await
        {
            let files: Vec<_> = tests.iter().filter(|test| suite.covers(test)).cloned().collect();
            suites.extend((!files.is_empty()).then_some((command, suite, files)));
        }
    }
    Ok(suites)
}

async fn suite_of(objects: &Objects, tree: &TreeId, command: &[String]) -> Option<Suite> {
    let manifest = match Suite::manifest_for(command) {
        Some(path) => objects.file(tree, &path).await,
        None => None,
    };
    Suite::of(command, manifest.as_deref())
}

/// A test tool can depend on a later release of the project itself, or carry a copy of one.
async fn copy_of_the_fix(
    examiner: &mut Examiner<'_>,
    objects: &Objects,
    base: &TreeId,
    solution: &Solution,
) -> Result<Option<String>> {
    let mut files = Vec::new();
    for path in &solution.code_files {
        let old = objects.file(base, path).await.unwrap_or_default();
        let new = objects.file(&solution.fixed, path).await.unwrap_or_default();
        files.push((path, old, new));
    }
    // If no line tells the fix from the base, any copy of a changed file may have it.
    let can_tell = files.iter().any(|(_, old, new)| !telling_lines(old, new).is_empty());
    for (path, old, new) in &files {
        let lines = telling_lines(if can_tell { old.as_str() } else { "" }, new);
        if !lines.is_empty()
            && let Some(copy) = examiner.installed_copy(path, &lines).await?
        {
            return Ok(Some(copy));
        }
    }
    Ok(None)
}

/// The longest lines that only the fixed file has.
fn telling_lines<'a>(old: &str, new: &'a str) -> Vec<&'a str> {
    let is_telling = |line: &&str| line.len() >= MIN_TELLING_LINE && !old.contains(*line);
    let mut lines: Vec<_> = new.lines().map(str::trim).filter(is_telling).collect();
    lines.sort_by_key(|line| Reverse(line.len()));
    lines.truncate(3);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_files_list_narrows_the_tests_only_if_it_names_them_alike() {
        let names = |all: &str| Names::from_iter(all.split_whitespace().map(str::to_owned));
        assert_eq!(narrowed(names("a b"), &names("b c")), names("b"));
        assert_eq!(narrowed(names("a b"), &names("other")), names("a b"));
    }

    #[test]
    fn a_line_that_was_only_moved_tells_nothing() {
        let old = "total = sum(parts) + carried\n";
        let new = "if parts:\n    total = sum(parts) + carried\n    return round(total, places)\n";
        assert_eq!(telling_lines(old, new), ["return round(total, places)"]);
    }
}
