//! Between the wire types of `Check` and `Submit` and those that `publish` works on.

use airlock_diff_rules::Verdict;
use airlock_proposal::{
    Description, FindingSummary, JudgementSummary, Reply, Submission, Verification, VerifyResult,
};
use airlock_proto::v1::{self, VerificationOutcome};
use airlock_proto::{Fault, required, sandbox_warnings};
use airlock_report::ExactText;
use bytes::Bytes;

/// A change's description, and its bundle.
pub(super) fn change(change: Option<v1::Change>) -> Result<(Description, Bytes), Fault> {
    let v1::Change { title, summary, bundle, replies } = required(change, "change")?;
    let reply =
        |v1::change::Reply { review_thread, text }| Reply { review_thread, text: ExactText(text) };
    let replies = replies.into_iter().map(reply).collect();
    Ok((Description { title: ExactText(title), summary: ExactText(summary), replies }, bundle))
}

/// Leaves out the request's grant, which must never be stored.
pub(super) fn submission(request: v1::SubmitRequest) -> Result<(Submission, Bytes), Fault> {
    let (description, bundle) = change(request.change)?;
    let submission = Submission {
        description,
        verifications: request.verifications.into_iter().map(verification).collect(),
        proof: request.proof.map(TryInto::try_into).transpose()?,
        model: ExactText(request.model),
        spent: request.spent.unwrap_or_default().into(),
        sandbox_warnings: sandbox_warnings(request.sandbox_warnings),
    };
    Ok((submission, bundle))
}

fn verification(run: v1::Verification) -> Verification {
    let result = match run.outcome() {
        VerificationOutcome::Passed => VerifyResult::Passed,
        VerificationOutcome::Flaky => VerifyResult::Flaky,
        VerificationOutcome::Failed => VerifyResult::Failed,
        VerificationOutcome::FailedBefore => VerifyResult::FailedBefore,
        VerificationOutcome::TimedOut => VerifyResult::TimedOut,
        VerificationOutcome::TooSlow => VerifyResult::TooSlow,
        VerificationOutcome::Unspecified => VerifyResult::Unknown,
    };
    let (argv, tests) =
        (run.argv.into_iter().map(ExactText).collect(), run.tests.unwrap_or_default());
    Verification { argv, result, output: run.output, tests: tests.into() }
}

pub(super) fn judgement(judgement: JudgementSummary) -> v1::Judgement {
    let finding = |FindingSummary { rule, level, path, message }| v1::judgement::Finding {
        rule,
        level: verdict(level).into(),
        path: path.unwrap_or_default(),
        message,
    };
    v1::Judgement {
        verdict: verdict(judgement.verdict).into(),
        findings: judgement.findings.into_iter().map(finding).collect(),
    }
}

fn verdict(verdict: Verdict) -> v1::Verdict {
    match verdict {
        Verdict::Pass => v1::Verdict::Pass,
        Verdict::Hold => v1::Verdict::Hold,
        Verdict::Refuse => v1::Verdict::Refuse,
    }
}

#[cfg(test)]
mod tests {
    use airlock_domain::ErrorCode;

    use super::*;

    #[test]
    fn a_submission_needs_a_change_and_claims_no_result_that_it_does_not_know() {
        let missing = submission(v1::SubmitRequest::default()).unwrap_err();
        assert_eq!(missing.code(), ErrorCode::InvalidMessage);

        let request = v1::SubmitRequest {
            change: Some(v1::Change { bundle: "pack".into(), ..Default::default() }),
            verifications: vec![v1::Verification { outcome: 99, ..Default::default() }],
            ..Default::default()
        };
        let (parsed, bundle) = submission(request).unwrap();
        assert_eq!(parsed.verifications[0].result, VerifyResult::Unknown);
        assert_eq!(bundle, "pack");
    }
}
