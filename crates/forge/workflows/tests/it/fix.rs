//! Remedies, applied as they are printed and as a patch.

use std::fs;
use std::process::Command;

use airlock_workflows::{Fix, JobRisk, fix};

use super::*;

const UPSTREAM: (&str, &str) =
    ("up", "name: Up\non: push\npermissions: {}\njobs: {up: {runs-on: ubuntu-latest}}");
const FOLLOWS: &str = "{workflow_run: {workflows: [Up]}}";

const CI: &str = "\
# Our tests.
on: [push, pull_request]
permissions: {}

jobs:
    test:   # the required check
        runs-on:
        - ubuntu-latest

        # Needs the key.
        steps:
        - run: make test ${{ secrets.T }}
    all:
        needs: test
        runs-on: ubuntu-latest";

/// The setting that a remedy prints for `key`, as an entry of a flow mapping.
fn printed(remedy: &str, key: &str) -> Option<String> {
    let value = remedy.split('`').find_map(|span| span.strip_prefix(&format!("{key}: ")))?;
    Some(format!("{key}: \"{value}\""))
}

/// The fix, and the files once git has applied it.
fn applied(context: &Context, workflows: &[(&str, &str)]) -> (Fix, Files) {
    let (mut files, dir) = (files(workflows), tempfile::tempdir().unwrap());
    let fix = fix(&files, context, &[]);
    fs::create_dir_all(dir.path().join(".github/workflows")).unwrap();
    files.iter().for_each(|(path, bytes)| fs::write(dir.path().join(path), bytes).unwrap());
    fs::write(dir.path().join("patch"), &fix.patch).unwrap();
    for arguments in [["init", "--quiet"], ["apply", "patch"]] {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(dir.path()).args(arguments);
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}\n{fix:#?}");
    }
    files.iter_mut().for_each(|(path, bytes)| *bytes = fs::read(dir.path().join(path)).unwrap());
    (fix, files)
}

fn verdicts(base: &Files, context: &Context) -> Vec<String> {
    let report = analyze(&Snapshot { base: base.clone(), default_branch: None }, context);
    report.jobs().iter().map(|job| format!("{} {}", job.job, job.verdict)).collect()
}

fn text<'a>(files: &'a Files, name: &str) -> &'a str {
    str::from_utf8(&files[&format!(".github/workflows/{name}.yml")]).unwrap()
}

#[test]
fn each_printed_remedy_fits_the_jobs_events() {
    let holders = [
        SECRET,
        "runs-on: self-hosted",
        "runs-on: {group: big}",
        "runs-on: ubuntu-latest, permissions: {id-token: write}",
        "runs-on: ubuntu-latest, permissions: {issues: write}",
    ];
    for (on, is_check) in [
        ("push", true),
        ("create", true),
        ("pull_request", true),
        ("pull_request_target", true),
        ("pull_request_review", true),
        ("pull_request_review_comment", true),
        ("[push, delete, pull_request, pull_request_review, issue_comment]", true),
        ("delete", false),
        ("issue_comment", false),
        (FOLLOWS, false),
    ] {
        for holder in holders {
            let with = |setting: &str| {
                let report =
                    lint(&[UPSTREAM, ("ci", &workflow(on, &format!("{holder}, {setting}")))]);
                job(&report, "j").clone()
            };
            let remedy = with("").findings[0].remedy();
            assert_eq!(
                with(&printed(&remedy, "if").unwrap()).verdict,
                JobRisk::Unreachable,
                "{on}"
            );
            assert_eq!(remedy.contains("a job of their own"), is_check, "{on}: {remedy}");
            let waiting = printed(&remedy, "environment").map(|setting| with(&setting).verdict);
            assert_eq!(waiting, is_check.then_some(JobRisk::Gated), "{on}: {remedy}");
        }
    }
}

#[test]
fn no_condition_is_printed_where_none_would_work() {
    let after_comment = UPSTREAM.1.replace("push", "issue_comment");
    for on in ["status", "[push, check_run]", "deployment_status", FOLLOWS] {
        let report = lint(&[("up", &after_comment), ("ci", &workflow(on, SECRET))]);
        let remedy = job(&report, "j").findings[0].remedy();
        assert!(!remedy.contains("if:") && remedy.contains("an environment"), "{on}: {remedy}");
    }
}

#[test]
fn a_check_waits_and_is_never_skipped_and_the_layout_is_kept() {
    let added = "        environment: ${{ startsWith(github.head_ref || github.ref_name, 'agent/') \
                 && 'agent-review' || '' }}\n";
    let expected = CI.replace("\n\n        # Needs", &format!("\n{added}\n        # Needs"));
    for (name, mark, newline) in [("ci", "", "\n"), ("our ci", "\u{feff}", "\r\n")] {
        let saved = |text: &str| format!("{mark}{}", text.replace('\n', newline));
        let (first, files) = applied(&context(), &[(name, &saved(CI))]);
        assert_eq!(text(&files, name), saved(&expected));
        assert_eq!(verdicts(&files, &context()), ["all clean", "test gated"]);
        assert_eq!((first.fixed.len(), first.unfixed.len()), (1, 0));
        assert_eq!(fix(&files, &context(), &[]).patch, "");
    }
}

#[test]
fn a_job_that_is_no_check_is_skipped_and_keeps_its_own_condition() {
    let guard = "!startsWith(github.event.workflow_run.head_branch, 'agent/')";
    for (old, new) in [
        ("", "    if: ${{ GUARD }}\n"),
        (
            "    if: vars.A || vars.B  # why\n",
            "    if: ${{ (vars.A || vars.B) && GUARD }}  # why\n",
        ),
        ("    if: ${{ vars.A }}\n", "    if: ${{ (vars.A) && GUARD }}\n"),
        (
            "    if: |\n      vars.A &&\n      vars.B\n",
            "    if: ${{ (vars.A && vars.B) && GUARD }}\n",
        ),
        ("    if: \"vars.A == 'a: b'\"\n", "    if: \"${{ (vars.A == 'a: b') && GUARD }}\"\n"),
    ] {
        let file = |condition: &str| {
            let steps = "    steps:\n      - run: ./post ${{ secrets.T }}\n";
            format!("on: {FOLLOWS}\njobs:\n  j:\n    {RUNNER}\n{condition}{steps}")
        };
        let (_, files) = applied(&context(), &[UPSTREAM, ("ci", &file(old))]);
        assert_eq!(text(&files, "ci"), file(&new.replace("GUARD", guard)));
        assert_eq!(verdicts(&files, &context()), ["j unreachable", "up clean"]);
    }
}

#[test]
fn a_job_that_reports_a_status_or_that_another_needs_waits_instead() {
    let chat = CI.replace("[push, pull_request]", "issue_comment");
    let reporter = chat.replace("        needs: test\n", "").replace("{}", "{statuses: write}");
    for file in [chat, reporter] {
        let (_, files) = applied(&context(), &[("ci", &file)]);
        assert_eq!(verdicts(&files, &context())[1], "test gated", "{file}");
    }
}

#[test]
fn a_caller_is_mended_in_the_workflow_that_it_calls() {
    let outer = workflow("push", "uses: ./.github/workflows/inner.yml, secrets: inherit");
    let inner = CI.replace("[push, pull_request]", "workflow_call") + "\n";
    let (fix, files) = applied(&context(), &[("ci", &outer), ("inner", &inner)]);
    assert_eq!(verdicts(&files, &context()), ["j gated", "all gated", "test gated"]);
    assert!(fix.unfixed.is_empty() && text(&files, "ci") == outer);
}

#[test]
fn the_default_token_is_restricted_unless_the_job_seems_to_use_it() {
    let context = Context { default_token_writes: true, ..context() };
    for (command, expected) in [("make", "j clean"), ("git push", "j gated")] {
        let file =
            format!("on: pull_request\njobs:\n  j:\n    {RUNNER}\n    steps: [run: {command}]");
        let (_, files) = applied(&context, &[("ci", &file)]);
        assert_eq!(verdicts(&files, &context), [expected]);
    }
}

#[test]
fn a_labeller_and_a_job_that_inherits_a_token_keep_their_permissions() {
    for (env, steps, is_restricted) in [
        ("{}", "uses: actions/labeler@v5", false),
        ("{}", "uses: actions/checkout@v4, uses: actions/labeler@v5", false),
        ("{GH_TOKEN: '${{ github.token }}'}", "run: gh pr edit", false),
        ("{COLOR: always}", "run: make", true),
    ] {
        let file = format!(
            "on: pull_request\nenv: {env}\njobs:\n  j:\n    {RUNNER}\n    steps: [{steps}]\n"
        );
        assert!(has(job(&lint(&[("ci", &file)]), "j"), Reason::DefaultToken), "{file}");
        let patch = fix(&files(&[("ci", &file)]), &context(), &[]).patch;
        assert_eq!(patch.contains("permissions"), is_restricted, "{file}");
    }
}

#[test]
fn what_has_no_safe_fix_is_left_alone_with_the_reason() {
    let shared = CI.replace("test:   #", "test: &test #") + "\n    again: *test\n";
    for (file, why) in [
        (workflow("push", SECRET), "flow style"),
        (shared, "shared anchor"),
        (CI.replace("secrets.T", "github.head_ref"), "safe quoting"),
        (CI.replace("[push, pull_request]", "status"), "No condition"),
        (workflow("push", "uses: a/b/c.yml@v1"), "cannot be read"),
        ("{".to_owned(), "cannot be read"),
    ] {
        let fix = fix(&files(&[("ci", &file)]), &context(), &[]);
        assert!(fix.patch.is_empty() && fix.unfixed[0].note.contains(why), "{file}: {fix:?}");
    }
}

#[test]
fn an_accepted_job_is_left_alone() {
    let accepted = job(&lint(&[("ci", CI)]), "test").acceptance();
    let fix = fix(&files(&[("ci", CI)]), &context(), &[accepted]);
    assert!(fix.patch.is_empty() && fix.unfixed.is_empty(), "{fix:?}");
}
