//! What a job holds counts only where the agent can get at it.

use airlock_policy::Acceptance;
use airlock_workflows::Accepted;

use super::*;

const LABEL: &str = "{uses: actions/labeler@v5}";
const HELD: &str = "exposed writable-token:pull-requests";

fn writer(on: &str, top: &str, body: &str) -> Report {
    let job = workflow(on, &format!("permissions: {{pull-requests: write}}, {body}"));
    lint(&[("ci", &format!("{top}\n{job}"))])
}

#[test]
fn only_steps_that_are_known_to_take_nothing_in_leave_a_token_out_of_reach() {
    let title = "'${{ github.event.pull_request.title }}'";
    for (step, sealed) in [
        ("uses: Actions/Labeler@v5, with: {repo-token: '${{ github.token }}', dot: true}", true),
        ("uses: actions/labeler@v5, with: {configuration-path: .github/l.yml}", true),
        ("uses: actions/labeler@v5, with: {configuration-path: l.yml}", false),
        ("uses: actions/labeler@v5, with: {configuration-path: .github/../l.yml}", false),
        ("uses: actions/labeler@v5, with: {pr-number: '${{ github.event.number }}'}", true),
        ("uses: actions/labeler@v5, with: {pr-number: TITLE}", false),
        ("uses: actions/labeler@v5, with: {pr-number: '${{ needs.a.outputs.n }}'}", false),
        ("uses: actions/labeler@v5, with: '${{ fromJSON(github.head_ref) }}'", false),
        ("uses: actions/labeler@v5, env: {NODE_OPTIONS: TITLE}", false),
        ("uses: actions/labeler/other@v5", false),
        ("uses: someone/labeler@v5", false),
        ("uses: ./actions/labeler@v5", false),
        ("uses: docker://alpine", false),
        ("uses: actions/github-script@v7", false),
        ("uses: actions/download-artifact@v4", false),
        ("uses: actions/cache@v4", false),
        ("uses: actions/checkout@v4, with: {persist-credentials: false}", true),
        (
            "uses: actions/checkout@v4, with: {Ref: 'refs/pull/${{ github.event.number }}/head'}",
            false,
        ),
        ("run: 'echo \"$T\"', env: {T: TITLE}", true),
        ("run: 'echo \"$BASH_ENV\"', env: {BASH_ENV: TITLE}", false),
        ("run: 'echo \"$T\" | sh', env: {T: TITLE}", false),
        ("run: 'echo \"$T\" >> $GITHUB_ENV', env: {T: TITLE}", false),
        ("run: 'echo $($T)', env: {T: TITLE}", false),
        ("run: 'echo ${X:T}', env: {T: TITLE}", false),
        ("run: \"echo a\\ngh pr checkout 1\"", false),
        ("run: echo a, shell: './x {0}'", false),
    ] {
        let body = format!("{RUNNER}, steps: [{{{}}}, {LABEL}]", step.replace("TITLE", title));
        let report = writer("pull_request_target", "", &body);
        let job = job(&report, "j");
        assert_eq!(summary(job), if sealed { "clean" } else { HELD }, "{step}");
        assert_eq!(has(job, Reason::OutOfReach), sealed, "{step}");
    }
}

#[test]
fn what_surrounds_the_steps_can_let_the_agent_in() {
    let hosted = |more: &str| format!("{RUNNER}, {more}");
    for (top, body, verdict) in [
        ("env: {A: b}", hosted("env: {T: '${{ secrets.T }}'}"), "clean"),
        ("env: {A: '${{ github.head_ref }}'}", hosted(""), "exposed"),
        ("env: {ACTIONS_ALLOW_UNSECURE_COMMANDS: true}", hosted(""), "exposed"),
        ("defaults: {run: {shell: './x {0}'}}", hosted(""), "exposed"),
        ("", hosted("env: {A: '${{ github.head_ref }}'}"), "exposed"),
        ("", hosted("container: built-from-the-branch"), "exposed"),
        ("", hosted("services: {a: {image: b}}"), "exposed"),
        ("", hosted("environment: prod"), "gated"),
        ("", "runs-on: self-hosted".to_owned(), "exposed"),
        ("", "runs-on: big".to_owned(), "exposed"),
    ] {
        let report = writer("pull_request", top, &format!("steps: [{LABEL}], {body}"));
        assert_eq!(job(&report, "j").verdict.to_string(), verdict, "{top} {body}");
    }
}

#[test]
fn a_checkout_is_harmless_only_where_it_gives_the_default_branch() {
    let body = format!("{RUNNER}, steps: [{{uses: actions/checkout@v4}}, {LABEL}]");
    for (on, expected) in [
        ("issue_comment", "clean"),
        ("push", HELD),
        ("pull_request_review", HELD),
        ("[pull_request, pull_request_target]", HELD),
    ] {
        let report = writer(on, "", &body);
        assert_eq!(summary(job(&report, "j")), expected, "{on}");
        assert_eq!(job(&report, "j").tolerated().count(), usize::from(expected == "clean"));
        assert!(!report.comment_is_risky());
    }
}

#[test]
fn a_token_for_scan_results_alone_is_a_warning() {
    for (more, expected) in [("", "clean"), ("checks: write", "exposed writable-token:checks")] {
        let body = format!("{RUNNER}, permissions: {{security-events: write, {more}}}");
        let report = lint(&[("ci", &workflow("push", &body))]);
        assert_eq!(summary(job(&report, "j")), expected);
        assert!(has(job(&report, "j"), Reason::ScanResults));
    }
}

#[test]
fn an_acceptance_that_lists_what_is_now_a_warning_still_stands() {
    let body = format!("{SECRET}, permissions: {{security-events: write}}");
    let holds = ["secret:T", "writable-token:security-events"].map(str::to_owned).into();
    let accepted = Acceptance { file: ".github/workflows/ci.yml".into(), job: "j".into(), holds };
    let report = lint(&[("ci", &workflow("push", &body))]).with_acceptances(&[accepted]);
    assert_eq!(job(&report, "j").accepted, Accepted::Yes);
}

#[test]
fn a_builder_that_gives_pull_requests_no_secrets_is_a_warning() {
    let base = [".readthedocs.yaml", ".travis.yml"].map(|path| (path.to_owned(), Vec::new()));
    let by_file = analyze(&Snapshot { base: base.into(), default_branch: None }, &context());
    let by_check = lint(&[]).with_checks(["docs/readthedocs.org:flask", "Travis CI"]);
    for report in [by_file, by_check] {
        assert!(has(job(&report, "read-the-docs"), Reason::SecretlessBuilder));
        assert_eq!(report.blocking().map(|job| &job.job).collect::<Vec<_>>(), ["travis"]);
    }
}

#[test]
fn every_builder_of_a_private_repository_holds_the_push() {
    let private = Context { is_private: true, ..context() };
    let base = [(".readthedocs.yaml".to_owned(), Vec::new())].into();
    let by_file = analyze(&Snapshot { base, default_branch: None }, &private);
    let by_check = lint_in(&private, &[]).with_checks(["docs/readthedocs.com:flask"]);
    for report in [by_file, by_check] {
        let builder = job(&report, "read-the-docs");
        assert!(builder.blocking && !has(builder, Reason::SecretlessBuilder));
    }
}

#[test]
fn a_project_named_after_another_builder_is_still_its_own_builders() {
    for (check, builder, blocks) in [
        ("Vercel – readthedocs-theme", "vercel", true),
        ("docs/readthedocs.org:python-gitlab", "read-the-docs", false),
    ] {
        assert_eq!(job(&lint(&[]).with_checks([check]), builder).blocking, blocks);
    }
}
