use airlock_workflows::JobRisk::{Clean, Exposed, Unknown, Unreachable};
use airlock_workflows::{JobRisk, Trigger};

use super::*;

fn verdict(context: &Context, on: &str) -> JobRisk {
    job(&lint_in(context, &[("ci", &workflow(on, SECRET))]), "j").verdict
}

#[test]
fn filters_decide_what_starts() {
    for (starts, does_not) in [
        ("push", "workflow_dispatch"),
        ("[release, push]", "[release, merge_group, issues]"),
        ("{push: null}", "{schedule: [{cron: '0 0 * * *'}]}"),
        ("{push: {branches: ['**']}}", "{push: {branches: ['*']}}"),
        ("{push: {branches: 'agent/*'}}", "{push: {branches: main}}"),
        ("{push: {branches: ['!agent/**', '**']}}", "{push: {branches: ['**', '!agent/**']}}"),
        ("{push: {branches: ['**', '!agent/a*']}}", "{push: {branches: ['**', '!agent/*']}}"),
        ("{push: {branches-ignore: ['agent*']}}", "{push: {branches-ignore: ['agent/**']}}"),
        ("{push: {tags: ['v*'], branches: ['**']}}", "{push: {tags: ['**']}}"),
        ("{push: {paths: ['docs/**']}}", "{push: {tags-ignore: ['v*']}}"),
        ("{pull_request: {branches: [main]}}", "{pull_request: {branches: ['agent/**']}}"),
        (
            "{pull_request: {branches-ignore: ['agent/**']}}",
            "{pull_request: {branches-ignore: [main]}}",
        ),
        ("{pull_request: {types: labeled}}", "{pull_request: {types: [milestoned]}}"),
        ("{pull_request_target: {types: [closed]}}", "{pull_request_target: {types: [locked]}}"),
        ("{issue_comment: {types: [edited]}}", "{issue_comment: {types: [deleted]}}"),
        ("pull_request_review", "discussion_comment"),
        ("create", "fork"),
        ("delete", "watch"),
        ("status", "workflow_call"),
        ("deployment_status", "repository_dispatch"),
    ] {
        assert_eq!(verdict(&context(), starts), Exposed, "{starts}");
        assert_eq!(verdict(&context(), does_not), Unreachable, "{does_not}");
    }
}

#[test]
fn known_branches_narrow_the_answer() {
    let known = Context {
        branch: Some("agent/b1".parse().unwrap()),
        base_branch: "1.10".parse().unwrap(),
        ..context()
    };
    assert_eq!(verdict(&known, "{push: {branches: ['agent/a*']}}"), Unreachable);
    assert_eq!(verdict(&context(), "{push: {branches: ['agent/a*']}}"), Exposed);
    assert_eq!(verdict(&known, "{pull_request: {branches: [main]}}"), Unreachable);
    assert_eq!(verdict(&known, "{pull_request: {branches: [1.10]}}"), Exposed);
}

#[test]
fn an_unreachable_job_says_why() {
    let report = lint(&[
        ("a", &workflow("release", SECRET)),
        ("b", &workflow("push", &format!("if: false, {SECRET}"))),
    ]);
    let why = |job| (has(job, Reason::NotTriggered), has(job, Reason::Skipped));
    assert_eq!(report.jobs().iter().map(why).collect::<Vec<_>>(), [(true, false), (false, true)]);
}

#[test]
fn workflow_run_follows_names() {
    let on_push_only = format!("if: \"github.event.workflow_run.event == 'push'\", {SECRET}");
    for (first, filters, body, expected) in [
        ("push", "workflows: [Build]", SECRET, Exposed),
        ("release", "workflows: [Build]", SECRET, Unreachable),
        ("push", "workflows: ['Bui*']", SECRET, Exposed),
        ("push", "workflows: [Build], branches: [main]", SECRET, Unreachable),
        ("pull_request", "workflows: [Build], branches: [main]", SECRET, Unreachable),
        ("issue_comment", "workflows: [Build], branches: [main]", SECRET, Exposed),
        ("push", "workflows: [Build]", &on_push_only, Exposed),
        ("pull_request", "workflows: [Build]", &on_push_only, Unreachable),
        ("release", "workflows: [Absent]", SECRET, Unknown),
        ("release", "workflows: [Absent]", RUNNER, Clean),
        ("release", "workflows: [Absent], branches: [main]", SECRET, Unreachable),
    ] {
        let build = format!("name: Build\non: {first}\njobs: {{build: {{if: false, {RUNNER}}}}}");
        let follower = workflow(&format!("{{workflow_run: {{{filters}}}}}"), body);
        let report = lint(&[("build", &build), ("follow", &follower)]);
        assert_eq!(job(&report, "j").verdict, expected, "{first}, {filters}, {body}");
        assert_eq!(has(job(&report, "j"), Reason::UnknownUpstream), expected == Unknown);
    }
}

#[test]
fn a_chain_remembers_that_a_comment_began_it() {
    for (on, trigger) in [("issue_comment", Trigger::Comment), ("push", Trigger::Push)] {
        let first = format!("on: {on}\njobs: {{a: {{{RUNNER}}}}}");
        let second = format!(
            "name: B\non: {{workflow_run: {{workflows: [.github/workflows/a.yml, B]}}}}\njobs: {{b: {{{RUNNER}}}}}"
        );
        let third = workflow("{workflow_run: {workflows: [B], types: [completed]}}", SECRET);
        let report = lint(&[("a", &first), ("b", &second), ("c", &third)]);
        assert_eq!(job(&report, "j").triggers, [trigger].into());
        assert_eq!(job(&report, "j").events, ["workflow_run"].into());
        assert_eq!(report.comment_is_risky(), trigger == Trigger::Comment);
    }
}

#[test]
fn each_event_runs_the_copy_that_github_would() {
    for (on, target, secret_at_base, secret_at_tip) in [
        ("push", "main", Exposed, Clean),
        ("pull_request", "main", Exposed, Exposed),
        ("pull_request", "release", Exposed, Clean),
        ("pull_request_target", "main", Clean, Exposed),
        ("pull_request_target", "release", Exposed, Exposed),
        ("issue_comment", "main", Clean, Exposed),
    ] {
        let context = Context { base_branch: target.parse().unwrap(), ..context() };
        let verdict = |base, tip| {
            let [base, tip] = [base, tip].map(|body| files(&[("ci", &workflow(on, body))]));
            job(&analyze(&Snapshot { base, default_branch: Some(tip) }, &context), "j").verdict
        };
        assert_eq!(verdict(SECRET, RUNNER), secret_at_base, "{on} to {target}");
        assert_eq!(verdict(RUNNER, SECRET), secret_at_tip, "{on} to {target}");
    }
}

#[test]
fn a_target_workflow_of_the_base_branch_sees_that_branch_as_its_ref() {
    let context = Context { base_branch: "release".parse().unwrap(), ..context() };
    for (branch, expected) in [("release", Exposed), ("other", Unreachable)] {
        let body = format!("if: \"github.ref_name == '{branch}'\", {SECRET}");
        let report = lint_in(&context, &[("ci", &workflow("pull_request_target", &body))]);
        assert_eq!(job(&report, "j").verdict, expected, "{branch}");
    }
}

/// The time to analyse `count` workflows, each of which follows `upstreams`.
fn time_chain(count: usize, upstreams: impl Fn(usize) -> String) -> std::time::Duration {
    let file = |n| {
        let on = format!("{{push: null, workflow_run: {{workflows: [{}]}}}}", upstreams(n));
        let text = format!("name: w{n}\n{}", workflow(&on, SECRET));
        (format!(".github/workflows/w{n}.yml"), text.into_bytes())
    };
    let snapshot = Snapshot { base: (0..count).map(file).collect(), default_branch: None };
    let start = std::time::Instant::now();
    let report = analyze(&snapshot, &context());
    let elapsed = start.elapsed();
    assert_eq!(report.blocking().filter(|it| it.events.contains("workflow_run")).count(), count);
    elapsed
}

#[test]
fn dense_chains_cost_little_more_than_sparse_ones() {
    const COUNT: usize = 250;
    let every = Vec::from_iter((0..COUNT).map(|n| format!("w{n}"))).join(", ");
    let sparse = time_chain(COUNT, |n| format!("w{}", (n + 1) % COUNT));
    // Cubic work makes each of these hundreds of times as slow.
    for (shape, dense) in [
        ("names", time_chain(COUNT, |_| every.clone())),
        ("a pattern", time_chain(COUNT, |_| "'w*'".to_owned())),
        ("undefined workflows", time_chain(COUNT, |n| format!("'w*', absent{n}"))),
    ] {
        assert!(dense < sparse * 60, "{shape}: {dense:?}, against {sparse:?}");
    }
}

#[test]
fn a_pattern_too_costly_to_try_follows_everything() {
    let build = format!("name: {}\n{}", "b".repeat(20_000), workflow("issue_comment", RUNNER));
    for (length, risky) in [(10, false), (1000, true)] {
        let on = format!("{{workflow_run: {{workflows: ['{}*']}}}}", "x".repeat(length));
        let report = lint(&[("build", &build), ("follow", &workflow(&on, SECRET))]);
        assert_eq!(report.comment_is_risky(), risky);
    }
}

#[test]
fn a_required_workflow_runs_on_the_pull_request_whatever_its_filters() {
    let judge = |workflows: &[(&str, &str)]| {
        let required = airlock_workflows::RequiredWorkflow {
            repository: airlock_domain::RepoId::github(7),
            path: ".github/workflows/scan.yml".to_owned(),
            files: files(workflows),
        };
        let report = airlock_workflows::analyze_required(&required, &context());
        Vec::from_iter(report.blocking().map(|job| format!("{} {}", job.file, summary(job))))
    };
    let filtered = "{pull_request: {branches: [other], types: [locked]}}";
    let file = "repository-7/.github/workflows/scan.yml";
    assert_eq!(
        judge(&[("scan", &workflow(filtered, SECRET))]),
        [format!("{file} exposed secret:T")]
    );
    assert_eq!(judge(&[]), [format!("{file} unknown required-workflow")]);
    assert!(judge(&[("scan", &workflow("merge_group", SECRET))]).is_empty());
    let (clean, neighbour) = (workflow(filtered, RUNNER), workflow("pull_request", SECRET));
    assert!(judge(&[("scan", &clean), ("neighbour", &neighbour)]).is_empty());
}

#[test]
fn a_reply_and_a_comment_start_different_jobs() {
    for (on, body, expected) in [
        ("pull_request_review_comment", SECRET, (true, false)),
        ("pull_request_review_comment", RUNNER, (false, false)),
        ("issue_comment", SECRET, (false, true)),
    ] {
        let report = lint(&[("ci", &workflow(on, body))]);
        assert_eq!((report.reply_is_risky(), report.comment_is_risky()), expected, "{on}");
    }
}
