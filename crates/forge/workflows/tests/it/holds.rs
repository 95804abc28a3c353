use super::*;

fn judge(on: &str, top: &str, body: &str) -> String {
    summary(job(&lint(&[("ci", &format!("{top}\n{}", workflow(on, body)))]), "j"))
}

#[test]
fn secrets_in_every_spelling() {
    for (text, expected) in [
        ("${{ secrets.A }}", "exposed secret:A"),
        ("${{SECRETS.a}}", "exposed secret:A"),
        ("${{ secrets [ 'a' ] }}", "exposed secret:A"),
        ("x ${{ format('}}{0}', secrets.A) }} ${{ secrets.B }}", "exposed secret:A secret:B"),
        ("${{ fromJSON(secrets.A).key }}", "exposed secret:A"),
        ("${{ vars[secrets.A] }}", "exposed secret:A"),
        ("${{ secrets.GITHUB_TOKEN || secrets.A }}", "exposed secret:A"),
        ("${{ secrets[matrix.name] }}", "exposed all-secrets"),
        ("${{ toJSON(secrets) }}", "exposed all-secrets"),
        ("${{ join(secrets.*) }}", "exposed all-secrets"),
        ("${{ secrets.github_token }} ${{ github.token }}", "clean"),
        ("cat secrets.A", "clean"),
        ("${{ 'secrets.A' }} ${{ steps.secrets.outputs.a }}", "clean"),
    ] {
        assert_eq!(
            judge("push", "", &format!("{RUNNER}, steps: [{{run: \"{text}\"}}]")),
            expected,
            "{text}"
        );
    }
    for (text, verdict) in [
        ("${{ (secrets).A }}", "exposed"),
        ("${{ secrets. }}", "unknown unreadable-expression"),
        ("${{ secrets.A", "unknown unreadable-expression"),
    ] {
        let judged = judge("push", "", &format!("{RUNNER}, steps: [{{run: \"{text}\"}}]"));
        assert!(judged.starts_with(verdict), "{text}: {judged}");
    }
}

#[test]
fn secrets_tokens_and_environments_in_every_place() {
    for (top, body, expected) in [
        ("env: {A: '${{ secrets.A }}'}", "", "exposed secret:A"),
        ("# ${{ secrets.A }}", "", "clean"),
        ("", "steps: [{if: secrets.A, run: x}]", "exposed secret:A"),
        ("", "steps: [{uses: ./x, with: {if: secrets.A}}]", "clean"),
        ("", "container: {credentials: {password: '${{ secrets.A }}'}}", "exposed secret:A"),
        ("", "services: {db: {env: {P: '${{ secrets.A }}'}}}", "exposed secret:A"),
        ("permissions: {contents: write}", "", "exposed writable-token:contents"),
        ("permissions: {contents: write}", "permissions: {}", "clean"),
        ("permissions: read-all", "", "clean"),
        (
            "permissions: read-all",
            "permissions: write-all",
            "exposed oidc writable-token:write-all",
        ),
        ("", "permissions: {id-token: write}", "exposed oidc"),
        ("", "permissions: {id-token: none, contents: read}", "clean"),
        ("", "environment: prod", "gated environment:prod"),
        ("", "environment: {name: prod, url: x}", "gated environment:prod"),
        ("", "environment: '${{ vars.E }}'", "unknown unknown-environment:${{ vars.E }}"),
        (
            "",
            "environment: \"${{ github.ref_name == 'main' && 'prod' || 'preview' }}\"",
            "gated environment:preview",
        ),
        (
            "env: {A: '${{ secrets.A }}'}",
            "environment: \"${{ github.ref_name == 'main' && 'prod' || '' }}\"",
            "exposed secret:A",
        ),
    ] {
        assert_eq!(judge("push", top, &format!("{RUNNER}, {body}")), expected, "{top} {body}");
    }
}

#[test]
fn runners() {
    for (runs_on, matrix, expected) in [
        ("ubuntu-24.04-arm", "{}", "clean"),
        ("[macOS-15-xlarge]", "{}", "clean"),
        ("ubuntu-latest-gpu", "{}", "unknown unknown-runner:ubuntu-latest-gpu"),
        ("[Self-Hosted, linux]", "{}", "exposed self-hosted:linux,self-hosted"),
        ("{group: big, labels: ubuntu-latest}", "{}", "exposed runner-group:big"),
        ("{labels: ubuntu-latest}", "{}", "clean"),
        ("'${{ vars.R }}'", "{}", "unknown unknown-runner:${{ vars.R }}"),
        ("\"${{ vars.R && 'ubuntu-latest' || 'windows-2022' }}\"", "{}", "clean"),
        ("'${{ matrix.os }}'", "{os: [ubuntu-latest, windows-latest]}", "clean"),
        (
            "'${{ matrix.os }}'",
            "{os: [ubuntu-latest], include: [{OS: [self-hosted]}]}",
            "exposed self-hosted:self-hosted",
        ),
        ("'${{ matrix.os }}'", "{os: [{group: big}]}", "exposed runner-group:big"),
        (
            "'${{ matrix.os }}'",
            "{os: [ubuntu-latest], include: '${{ fromJSON(vars.M) }}'}",
            "unknown unknown-runner:${{ matrix.os }}",
        ),
        (
            "'${{ matrix.os }}'",
            "'${{ fromJSON(vars.M) }}'",
            "unknown unknown-runner:${{ matrix.os }}",
        ),
        ("'${{ matrix.on.os }}-latest'", "{on: [{os: ubuntu}, {os: macos}]}", "clean"),
        (
            "\"${{ matrix.os || 'self-hosted' }}\"",
            "{include: [{os: macos-14}, {x: 1}]}",
            "exposed self-hosted:self-hosted",
        ),
        ("\"${{ matrix.os || 'self-hosted' }}\"", "{include: [{os: macos-14}]}", "clean"),
    ] {
        let body = format!("runs-on: {runs_on}, strategy: {{matrix: {matrix}}}");
        assert_eq!(judge("push", "", &body), expected, "{body}");
    }
}

#[test]
fn the_bots_text_in_a_script() {
    let title = "github.event.pull_request.title";
    for (on, step, injected) in [
        ("pull_request", "run: 'echo ${{ TITLE }}'", true),
        ("push", "run: 'echo ${{ TITLE }}'", false),
        ("pull_request", "run: 'echo ${{ TITLE == 1 }}'", false),
        ("pull_request", "run: 'echo ${{ env.T }}', env: {T: '${{ TITLE }}'}", true),
        ("pull_request", "run: 'echo $T ${{ env.U }}', env: {T: '${{ TITLE }}'}", false),
        ("pull_request", "uses: actions/github-script@v7, with: {script: '${{ TITLE }}'}", true),
        ("pull_request", "uses: actions/github-script@v7, with: {retries: '${{ TITLE }}'}", false),
        ("pull_request_target", "run: '${{ github.head_ref }}'", true),
        ("pull_request_target", "run: '${{ github.event.pull_request.head.sha }}'", false),
        ("issue_comment", "run: '${{ fromJSON(github.event.comment.body).x }}'", true),
        ("issue_comment", "run: '${{ toJSON(github.event) }}'", true),
        ("issue_comment", "run: '${{ github.event.comment.id }}'", false),
        ("push", "run: '${{ github.event.commits[0].message }}'", true),
    ] {
        let judged =
            judge(on, "", &format!("{RUNNER}, steps: [{{{}}}]", step.replace("TITLE", title)));
        let expected = if injected { "exposed script-injection:github." } else { "clean" };
        assert!(judged.starts_with(expected), "{on}, {step}: {judged}");
    }
}

#[test]
fn the_default_token_follows_the_setting() {
    for (writes, permissions, expected, warned) in [
        (false, "", "clean", true),
        (false, "permissions: {}", "clean", false),
        (true, "", "exposed writable-token:default", false),
        (true, "permissions: {}", "clean", false),
    ] {
        let context = Context { default_token_writes: writes, ..context() };
        let report =
            lint_in(&context, &[("ci", &workflow("push", &format!("{RUNNER}, {permissions}")))]);
        assert_eq!(summary(job(&report, "j")), expected);
        assert_eq!(has(job(&report, "j"), Reason::DefaultToken), warned);
    }
}

#[test]
fn unpinned_actions_only_warn() {
    let commit = "a/b@0123456789abcdef0123456789abcdef01234567";
    for (uses, warned) in [
        ("a/b@v4", true),
        ("a/b@0123456", true),
        (commit, false),
        ("./x", false),
        ("docker://a:1", true),
        ("docker://a@sha256:01", false),
    ] {
        let report =
            lint(&[("ci", &workflow("push", &format!("{RUNNER}, steps: [{{uses: '{uses}'}}]")))]);
        assert_eq!(has(job(&report, "j"), Reason::UnpinnedAction), warned, "{uses}");
        assert_eq!(summary(job(&report, "j")), "clean");
    }
}

#[test]
fn a_token_that_could_approve_holds_more_than_one_that_could_not() {
    for (may_approve, permissions, approves) in [
        (true, "", true),
        (true, "permissions: write-all", true),
        (true, "permissions: {pull-requests: write}", true),
        (true, "permissions: {issues: write}", false),
        (false, "permissions: {pull-requests: write}", false),
    ] {
        let context =
            Context { default_token_writes: true, workflows_may_approve: may_approve, ..context() };
        let report =
            lint_in(&context, &[("ci", &workflow("push", &format!("{RUNNER}, {permissions}")))]);
        assert_eq!(job(&report, "j").holds.contains("can-approve"), approves, "{permissions}");
    }
}
