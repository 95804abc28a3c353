use airlock_workflows::JobRisk::{self, Exposed, Gated, Unreachable};

use super::*;

fn verdict(context: &Context, on: &str, condition: &str) -> JobRisk {
    let text = workflow(on, &format!("if: \"{condition}\", {SECRET}"));
    job(&lint_in(context, &[("ci", &text)]), "j").verdict
}

#[test]
fn only_a_certainly_false_condition_keeps_a_job_out() {
    for (on, keeps_out, lets_in) in [
        ("push", "github.ref == 'refs/heads/main'", "github.ref != 'refs/heads/main'"),
        ("push", "${{ false }}", "${{ false }}\\n"),
        ("push", "${{ false && true }}", "${{ false }} && ${{ true }}"),
        ("push", "vars.X && github.ref_name == 'main'", "vars.X || github.ref_name == 'main'"),
        (
            "push",
            "!startsWith(GITHUB['ref'], 'refs/heads/AGENT/')",
            "!startsWith(github.head_ref, 'agent/')",
        ),
        (
            "push",
            "startsWith(github.ref, 'refs/tags/')",
            "startsWith(github.ref, 'refs/heads/agent/x')",
        ),
        ("push", "!contains(github.ref, 'agent/')", "!contains(github.ref, 'wip')"),
        ("push", "github.event.pull_request.number", "github.event.head_commit.id"),
        ("push", "inputs.deploy", "!inputs.deploy"),
        ("push", "case(github.ref_type == 'tag', true, false)", "case(vars.X == 'a', true, false)"),
        (
            "push",
            "github.ref == format('refs/heads/{0}', github.event.repository.default_branch)",
            "github.ref == format('refs/heads/{0}', vars.X)",
        ),
        (
            "push",
            "contains(fromJSON('[\\\"main\\\"]'), github.ref_name)",
            "contains(fromJSON('[\\\"agent/x\\\"]'), github.ref_name)",
        ),
        (
            "[push, pull_request]",
            "!startsWith(github.head_ref || github.ref_name, 'agent/')",
            "!startsWith(github.ref_name, 'agent/')",
        ),
        (
            "[push, pull_request]",
            "github.event_name == 'push' && github.ref_name == 'main'",
            "github.event_name == 'pull_request' || github.ref_name == 'main'",
        ),
        (
            "pull_request",
            "!startsWith(github.head_ref, 'agent/')",
            "!startsWith(github.head_ref, 'agent/') || always()",
        ),
        ("pull_request", "github.ref_name == 'main'", "github.base_ref == 'main'"),
        (
            "pull_request",
            "github.event.action == 'labeled'",
            "github.event.pull_request.draft == false",
        ),
        (
            "pull_request",
            "github.event.pull_request.head.repo.full_name != github.repository",
            "github.event.pull_request.head.repo.full_name == github.repository",
        ),
        ("pull_request", "github.actor == 'dependabot[bot]'", "github.actor != 'dependabot[bot]'"),
        ("pull_request", "!endsWith(github.actor, '[bot]')", "github.actor != 'some-app[bot]'"),
        (
            "{pull_request: {types: [closed]}}",
            "github.event.pull_request.merged",
            "!github.event.pull_request.merged",
        ),
        (
            "{pull_request: {types: [labeled]}}",
            "github.event.pull_request.user.type != 'Bot'",
            "github.event.sender.type != 'Bot'",
        ),
        (
            "pull_request_target",
            "github.ref != 'refs/heads/main'",
            "github.ref == 'refs/heads/main'",
        ),
        (
            "pull_request_review",
            "!startsWith(github.event.pull_request.head.ref, 'agent/')",
            "!startsWith(github.head_ref, 'agent/')",
        ),
        (
            "issue_comment",
            "github.event.sender.type != 'Bot'",
            "contains(github.event.comment.body, 'deploy')",
        ),
    ] {
        assert_eq!(verdict(&context(), on, keeps_out), Unreachable, "{on}: {keeps_out}");
        assert_eq!(verdict(&context(), on, lets_in), Exposed, "{on}: {lets_in}");
    }
}

#[test]
fn a_known_login_settles_checks_on_the_actor() {
    let known = Context { bot_login: Some("airlock[bot]".into()), ..context() };
    assert_eq!(verdict(&known, "push", "github.actor != 'airlock[bot]'"), Unreachable);
    assert_eq!(verdict(&known, "push", "github.actor != 'other[bot]'"), Exposed);
}

#[test]
fn needs_pass_on_skips_and_gates() {
    for (first, condition, expected) in [
        ("if: true", "true", Exposed),
        ("if: false", "true", Unreachable),
        ("if: false", "success()", Unreachable),
        ("if: false", "always()", Exposed),
        ("if: false", "!cancelled()", Exposed),
        ("if: false", "always() && needs.z.result == 'success'", Unreachable),
        ("if: false", "always() && needs.z.outputs.go == 'yes'", Unreachable),
        ("environment: prod", "true", Gated),
        ("environment: prod", "always()", Exposed),
        ("environment: prod", "failure()", Exposed),
        ("environment: prod", "always() && needs.z.result == 'success'", Gated),
        ("environment: prod", "always() && needs.z.result != 'failure'", Exposed),
    ] {
        let second = workflow("push", &format!("needs: Z, if: \"{condition}\", {SECRET}"));
        let report = lint(&[("ci", &format!("{second}  z: {{{first}, {RUNNER}}}"))]);
        assert_eq!(job(&report, "j").verdict, expected, "{first}, then {condition}");
    }
}
