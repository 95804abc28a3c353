use airlock_workflows::JobRisk;

use super::*;

const CALL: &str = "uses: ./.github/workflows/inner.yml";

fn callable(body: &str) -> String {
    format!(
        "on: {{workflow_call: {{inputs: {{os: {{default: macos-14}}, go: {{type: boolean}}}}}}}}\njobs: {{inner: {{{body}}}}}"
    )
}

#[test]
fn a_caller_holds_what_its_called_jobs_hold() {
    let gated = format!("{SECRET}, environment: prod");
    let optional = format!("{SECRET}, if: inputs.go");
    let read_only = format!("{RUNNER}, permissions: {{contents: read}}");
    let echo = format!("{RUNNER}, steps: [{{run: '${{{{ inputs.os }}}}'}}]");
    for (handed, inner, expected) in [
        ("", SECRET, "clean"),
        ("secrets: {t: '${{ secrets.OUTER }}'}", SECRET, "exposed secret:OUTER"),
        ("secrets: {t: '${{ secrets.GITHUB_TOKEN }}'}", SECRET, "clean"),
        ("secrets: inherit", SECRET, "exposed inherited-secrets secret:T"),
        ("secrets: inherit", RUNNER, "exposed inherited-secrets"),
        ("", &gated, "gated environment:prod secret:T"),
        ("secrets: inherit", &optional, "unreachable"),
        ("secrets: inherit, with: {go: true}", &optional, "exposed inherited-secrets secret:T"),
        ("permissions: {packages: write}", RUNNER, "exposed writable-token:packages"),
        ("permissions: {packages: write}", &read_only, "clean"),
        ("", "runs-on: '${{ inputs.os }}'", "clean"),
        (
            "with: {os: self-hosted}",
            "runs-on: '${{ inputs.os }}'",
            "exposed self-hosted:self-hosted",
        ),
        ("with: {os: '${{ github.head_ref }}'}", &echo, "exposed script-injection:inputs.os"),
        ("with: {os: '${{ github.sha }}'}", &echo, "clean"),
    ] {
        let outer = workflow("pull_request", &format!("{CALL}, {handed}"));
        let report = lint(&[("ci", &outer), ("inner", &callable(inner))]);
        assert_eq!(summary(job(&report, "j")), expected, "{handed} to {inner}");
        assert_eq!(summary(job(&report, "inner")), expected, "{handed} to {inner}");
        assert!(report.blocking().all(|job| job.job == "j"));
    }
}

#[test]
fn secrets_keep_their_outer_name_through_nested_calls() {
    let outer = workflow(
        "push",
        "uses: $/.github/workflows/middle.yml, secrets: {T: '${{ secrets.OUTER }}'}",
    );
    let middle = format!("on: workflow_call\njobs: {{middle: {{{CALL}, secrets: inherit}}}}");
    let report = lint(&[("ci", &outer), ("middle", &middle), ("inner", &callable(SECRET))]);
    assert_eq!(summary(job(&report, "j")), "exposed secret:OUTER");
}

#[test]
fn a_call_that_cannot_be_followed_is_unknown() {
    for (body, inner, expected) in [
        ("uses: a/b/c.yml@v1", "", "unknown remote-workflow:a/b/c.yml@v1"),
        (
            "uses: a/b/c.yml@v1, secrets: {a: '${{ secrets.A }}'}",
            "",
            "unknown remote-workflow:a/b/c.yml@v1 secret:A",
        ),
        ("uses: a/b/c.yml@v1, if: false", "", "unreachable"),
        ("uses: ./absent.yml", "", "unknown missing-workflow:./absent.yml"),
        (CALL, "{", "unknown missing-workflow:./.github/workflows/inner.yml"),
        (CALL, &callable(CALL), "unknown call-limit:./.github/workflows/inner.yml"),
    ] {
        let report = lint(&[("ci", &workflow("push", body)), ("inner", inner)]);
        assert_eq!(summary(job(&report, "j")), expected, "{body}");
    }
}

#[test]
fn a_remote_call_that_is_handed_nothing_is_a_warning_in_a_public_repository() {
    let unknown = "unknown remote-workflow:a/b/c.yml@v1";
    let check = |handed: &str, is_private| {
        let ci = workflow("push", &format!("uses: a/b/c.yml@v1, {handed}"));
        let report = lint_in(&Context { is_private, ..context() }, &[("ci", &ci)]);
        (summary(job(&report, "j")), has(job(&report, "j"), Reason::EmptyCall))
    };
    let read_only = "permissions: {contents: read}";
    assert_eq!(check(read_only, false), ("clean".to_owned(), true));
    assert_eq!(check(read_only, true), (unknown.to_owned(), false));
    for handed in [
        "name: default-token",
        "permissions: {id-token: write}",
        "permissions: {contents: write}",
        &format!("{read_only}, secrets: inherit"),
        &format!("{read_only}, secrets: {{a: '${{{{ secrets.A }}}}'}}"),
        &format!("{read_only}, with: {{os: self-hosted}}"),
    ] {
        assert!(check(handed, false).0.starts_with("unknown"), "{handed}");
    }
}

#[test]
fn calls_that_multiply_or_nest_too_far_are_cut_short() {
    for (levels, width, expected) in
        [(9, 1, JobRisk::Clean), (10, 1, JobRisk::Unknown), (9, 10, JobRisk::Unknown)]
    {
        let level = |at: usize| {
            let body = if at == levels {
                RUNNER.to_owned()
            } else {
                format!("uses: ./.github/workflows/{}.yml", at + 1)
            };
            let jobs: Vec<_> = (0..width).map(|n| format!("l{at}n{n}: {{{body}}}")).collect();
            let on = if at == 0 { "push" } else { "workflow_call" };
            (at.to_string(), format!("on: {on}\njobs: {{{}}}", jobs.join(", ")))
        };
        let texts: Vec<_> = (0..=levels).map(level).collect();
        let report = lint(
            &texts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>(),
        );
        assert_eq!(job(&report, "l0n0").verdict, expected, "{levels} by {width}");
    }
}
