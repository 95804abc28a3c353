//! What the verify commands and the proof showed of a change, and what the model is told of that.

use airlock_domain::{Names, Observed, Proof, SuiteRun, text};
use airlock_markdown::code_span;
use airlock_markdown::inbound::quote;
use airlock_proto::v1::{self, VerificationOutcome};
use airlock_redact::Redactor;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checks {
    verifications: Vec<Verification>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<Proof>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Verification {
    argv: Vec<String>,
    #[serde(with = "OutcomeName")]
    outcome: VerificationOutcome,
    output: String,
    #[serde(default, skip_serializing_if = "SuiteRun::is_empty")]
    tests: SuiteRun,
}

/// A checkpoint stores names, not protobuf's numbers.
#[derive(Serialize, Deserialize)]
#[serde(remote = "VerificationOutcome", rename_all = "kebab-case")]
enum OutcomeName {
    Unspecified,
    Passed,
    Flaky,
    Failed,
    FailedBefore,
    TimedOut,
    TooSlow,
}

impl Checks {
    pub(crate) fn new(
        results: Vec<v1::Verification>,
        proof: Option<v1::Proof>,
        redactor: &Redactor,
    ) -> Self {
        let redact = |text: &str| redactor.redact(text).into_owned();
        let keep = |result: v1::Verification| {
            let outcome = result.outcome();
            let mut tests = SuiteRun::from(result.tests.unwrap_or_default());
            for names in [&mut tests.new_failures, &mut tests.old_failures, &mut tests.narrowed_to]
            {
                *names = names.map(redact);
            }
            Verification { argv: result.argv, outcome, output: redact(&result.output), tests }
        };
        let mut proof = proof.and_then(|proof| Proof::try_from(proof).ok());
        for names in proof.iter_mut().flat_map(|proof| proof.tests.values_mut()) {
            *names = names.map(redact);
        }
        Self { verifications: results.into_iter().map(keep).collect(), proof }
    }

    pub(crate) fn verifications(&self) -> Vec<v1::Verification> {
        let wire = |Verification { argv, outcome, output, tests }| v1::Verification {
            argv,
            outcome: outcome.into(),
            output,
            tests: Some(tests.into()),
        };
        self.verifications.iter().cloned().map(wire).collect()
    }

    pub(crate) fn proof(&self) -> Option<v1::Proof> {
        self.proof.clone().map(Into::into)
    }

    /// What to tell the model, if a verify command did not pass. Of a test that fails on the base
    /// too it hears only if its `briefing` names that test.
    pub(crate) fn failures(&self, briefing: &str) -> Option<String> {
        let failures: String =
            self.verifications.iter().filter_map(|it| it.failure(briefing)).collect();
        (!failures.is_empty()).then(|| {
            format!(
                "{failures}Mend it and call `finish` again. If it cannot be mended or is no part \
                 of the task, call `finish` again without changing any file: the pull \
                 request will then state the failure."
            )
        })
    }

    /// What to tell the model, if it has changed code and none of its tests can show that.
    pub(crate) fn empty_proof(&self) -> Option<String> {
        let proof = self.proof.as_ref().filter(|proof| proof.is_empty_handed())?;
        Some(format!(
            "The tests that you added or edited prove nothing about your change:\n{}\nA test proves it \
             if it fails without the change and passes with it. Write one and call `finish` again. If \
             none can, as for a refactoring, just call `finish` again: the pull request will say so.",
            quote("the results", &observations(proof).join("\n"))
        ))
    }
}

impl Verification {
    fn failure(&self, briefing: &str) -> Option<String> {
        let SuiteRun { new_failures, old_failures, .. } = &self.tests;
        let command = code_span(&text::command_line(self.argv.iter().map(String::as_str)));
        let how = match self.outcome {
            VerificationOutcome::Passed | VerificationOutcome::Flaky => {
                let asked = Names::from_iter(
                    old_failures.first().iter().filter(|it| is_named_in(briefing, it)),
                );
                return (!asked.is_empty()).then(|| {
                    let tests = asked.listed(code_span);
                    format!("{command} still fails in {tests}. That may be what you were asked to fix.\n\n")
                });
            }
            VerificationOutcome::TooSlow => return None,
            VerificationOutcome::Failed if !old_failures.is_empty() && new_failures.is_empty() => {
                "is cut short with your change, as by a crash, and runs to its end without it"
            }
            VerificationOutcome::Failed if !old_failures.is_empty() => &format!(
                "has {} new failures with your change, which follow. Leave the {} that fail without it too",
                new_failures.count(),
                old_failures.count()
            ),
            VerificationOutcome::Failed if !new_failures.is_empty() => {
                "fails with your change, in tests that do not fail without it"
            }
            VerificationOutcome::Failed => "fails with your change, and passes without it",
            VerificationOutcome::FailedBefore => {
                "fails, as it does without your change. That may be what you were asked to fix"
            }
            VerificationOutcome::TimedOut => {
                "did not finish in time. Your change may have made it hang"
            }
            VerificationOutcome::Unspecified => "did not pass",
        };
        Some(format!("{command} {how}.\n{}\n\n", quote("its output", &self.output)))
    }
}

/// Whether `text` has the test's own name as a word, and that name could be no ordinary word.
fn is_named_in(text: &str, id: &str) -> bool {
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
    let own = id.split(['[', '(']).next().unwrap_or_default().trim_end().rsplit(is_gap).next();
    let is_telling = |own: &&str| own.contains('_') || own.chars().skip(1).any(char::is_uppercase);
    own.filter(is_telling).is_some_and(|own| text.split(is_gap).any(|word| word == own))
}

/// A line for each kind of result.
pub(crate) fn observations(proof: &Proof) -> Vec<String> {
    let line = |(observed, names): (&Observed, &Names)| {
        let what = match observed {
            Observed::FailsWithout => "fails without your change, passes with it",
            Observed::PassesEitherWay => "passes without your change too",
            Observed::FailsWith => "does not pass with your change",
            Observed::Flaky => "flaky",
            Observed::Skipped => "skipped",
            Observed::NotRun => "not run by the test command",
            Observed::NotImportedWithout => {
                "passes; cannot be imported without your change, which is fine for new code"
            }
            Observed::NotCompiledWithout => {
                "passes; does not compile without your change, which is fine for new code"
            }
            Observed::TimesOutWithout | Observed::NoResultWithout => {
                "passes; no result without your change"
            }
            _ => "could not be tried",
        };
        format!("{}: {what}", names.listed(str::to_owned))
    };
    proof.tests.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failures(outcome: VerificationOutcome, old: &[&str], briefing: &str) -> Option<String> {
        let tests =
            Some(SuiteRun { old_failures: Names::from_iter(old), ..SuiteRun::default() }.into());
        let (argv, output) = (vec!["make".into()], "open sesame".into());
        let result = v1::Verification { argv, outcome: outcome.into(), output, tests };
        Checks::new(vec![result], None, &Redactor::new(["open sesame"])).failures(briefing)
    }

    #[test]
    fn a_failure_is_reported_whether_or_not_the_base_has_it() {
        let told = |outcome| failures(outcome, &[], "");
        assert_eq!(told(VerificationOutcome::Passed), None);
        assert_eq!(told(VerificationOutcome::Flaky), None);
        assert!(told(VerificationOutcome::Failed).unwrap().contains("\n[redacted]\n"));
        assert!(told(VerificationOutcome::FailedBefore).unwrap().contains("asked to fix"));
    }

    #[test]
    fn a_test_that_fails_on_the_base_is_the_model_s_business_only_if_it_was_asked_about() {
        let old = ["tests/a.py::test_proxy[http]", "a.test.js > it works"];
        let told = |briefing| failures(VerificationOutcome::Passed, &old, briefing);
        assert_eq!(told("Make sure that test_proxy_auth works."), None);
        assert!(told("`test_proxy` fails.").unwrap().contains("`tests/a.py::test_proxy[http]`"));
    }
}
