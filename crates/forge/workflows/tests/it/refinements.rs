use std::collections::BTreeMap;

use airlock_policy::Acceptance;
use airlock_workflows::{Accepted, JobRisk, Reviewers};

use super::*;

/// Reads the printed snippet as a configuration file would.
fn pasted(report: &Report) -> Vec<Acceptance> {
    let configuration: toml::Value = report.acceptance_toml().parse().unwrap();
    configuration["policy"]["ci"]["accepted"].clone().try_into().unwrap()
}

#[test]
fn github_settles_a_gate() {
    let first = workflow("issue_comment", &format!("{SECRET}, environment: prod"));
    let offline = lint(&[(
        "ci",
        &format!(
            "{first}  after: {{needs: j, {SECRET}}}\n  off: {{if: false, environment: x, {RUNNER}}}"
        ),
    )]);
    assert_eq!(offline.environments(), ["prod".to_owned()].into());
    assert_eq!(offline.blocking().count(), 0);
    for (answer, verdict, reason) in [
        (Some(Reviewers::Required), JobRisk::Gated, Reason::NeedsApproval),
        (Some(Reviewers::NotRequired), JobRisk::Exposed, Reason::NoReviewers),
        (Some(Reviewers::Unknown), JobRisk::Unknown, Reason::ReviewersUnknown),
        (None, JobRisk::Unknown, Reason::ReviewersUnknown),
    ] {
        let answers = BTreeMap::from_iter(answer.map(|answer| ("prod".to_owned(), answer)));
        let report = offline.clone().with_reviewers(&answers);
        for job in [job(&report, "j"), job(&report, "after")] {
            assert!(job.verdict == verdict && has(job, reason), "{answer:?}: {job:?}");
            assert_eq!(job.blocking, verdict != JobRisk::Gated);
        }
        assert_eq!(report.comment_is_risky(), verdict != JobRisk::Gated);
    }
}

#[test]
fn a_gate_on_one_route_does_not_cover_another() {
    let body = format!(
        "{SECRET}, environment: \"${{{{ github.event_name == 'push' && 'prod' || '' }}}}\""
    );
    for (on, expected) in [("push", JobRisk::Gated), ("[push, pull_request]", JobRisk::Exposed)] {
        assert_eq!(job(&lint(&[("ci", &workflow(on, &body))]), "j").verdict, expected);
    }
}

#[test]
fn an_acceptance_lapses_when_the_job_gains_a_secret() {
    let holding = |names: &str| {
        lint(&[("ci", &workflow("push", &format!("{RUNNER}, env: {{X: '${{{{ {names} }}}}'}}")))])
    };
    let accepted = pasted(&holding("secrets.A || secrets.B"));
    for (names, expected) in [
        ("secrets.A || secrets.B", Accepted::Yes),
        ("secrets.A", Accepted::Yes),
        ("secrets.A || secrets.C", Accepted::Lapsed { gained: ["secret:C".to_owned()].into() }),
    ] {
        let report = holding(names).with_acceptances(&accepted);
        assert_eq!(job(&report, "j").verdict, JobRisk::Exposed);
        assert_eq!(job(&report, "j").accepted, expected);
        assert_eq!(report.blocking().count(), usize::from(expected != Accepted::Yes));
    }
    for other in [
        Acceptance { job: "k".into(), ..accepted[0].clone() },
        Acceptance { file: "x".into(), ..accepted[0].clone() },
    ] {
        assert_eq!(holding("secrets.A").with_acceptances(&[other]).blocking().count(), 1);
    }
}

#[test]
fn an_accepted_broken_file_must_stay_as_it_is() {
    let accepted = pasted(&lint(&[("it's \"odd\"\n", "{ a")]));
    for (text, blocking) in [("{ a", 0), ("{ b", 1)] {
        let report = lint(&[("it's \"odd\"\n", text)]).with_acceptances(&accepted);
        assert_eq!(report.blocking().count(), blocking);
    }
}

#[test]
fn a_misspelt_acceptance_is_refused() {
    let sound = "file = 'a'\njob = 'b'\nholds = []\n";
    assert!(toml::from_str::<Acceptance>(sound).is_ok());
    assert!(toml::from_str::<Acceptance>(&format!("{sound}secrets = []")).is_err());
}

#[test]
fn a_comment_is_risky_only_if_it_reaches_something_held() {
    for (on, body, risky) in [
        ("issue_comment", SECRET, true),
        ("issue_comment", RUNNER, false),
        ("pull_request", SECRET, false),
    ] {
        let report = lint(&[("ci", &workflow(on, body))]);
        let everything: Vec<_> = report.jobs().iter().map(Job::acceptance).collect();
        assert_eq!(report.with_acceptances(&everything).comment_is_risky(), risky, "{on}, {body}");
    }
}

#[test]
fn outside_builders_are_unknown_until_accepted() {
    let base = Files::from([("vercel.json".to_owned(), Vec::new())]);
    let checks = [
        "Vercel – site",
        "ci/circleci: test",
        "cloudflare-workers-and-pages",
        "github-actions",
        "prerendered",
    ];
    let report = analyze(&Snapshot { base, default_branch: None }, &context()).with_checks(checks);
    let listed: Vec<_> =
        report.blocking().map(|job| format!("{} {}", job.file, summary(job))).collect();
    assert_eq!(
        listed,
        [
            "(checks) unknown outside-builder:circleci",
            "(checks) unknown outside-builder:cloudflare",
            "vercel.json unknown outside-builder:vercel",
        ]
    );
    let accepted = pasted(&report);
    assert_eq!(report.with_acceptances(&accepted).blocking().count(), 0);
}
