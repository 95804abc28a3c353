//! One verify command on the proposed tree, and what its result comes to beside the base's.

use airlock_domain::{Names, SuiteRun, text};
use airlock_proto::Fault;
use airlock_proto::v1::{Verification, VerificationOutcome as Outcome};
use airlock_suites::{Case, Comparison, Ending, Results, Suite, compare};

use super::Argv;
use super::base::Base;
use super::tree::{Job, MAX_OUTPUT_BYTES, Ran, Tree};
use crate::environment::{TrialOutcome, VerifyCommand};

/// How many failures the model is shown in full.
const MAX_DETAILED: usize = 20;

pub(super) struct Attempt {
    pub(super) argv: Argv,
    is_a_suite: bool,
    /// The run that speaks for the command.
    pub(super) ran: Ran,
    /// Before it is compared with the base.
    outcome: Outcome,
    /// The tests that failed each time.
    failures: Vec<Case>,
    /// Another test failed only once.
    has_flaky_tests: bool,
    narrowed_to: Vec<String>,
    has_timed_out: bool,
    /// The same run for the base. `None` if the base has none of these tests.
    pub(super) for_base: Option<Job>,
}

/// The part of a suite that is run.
struct Scope {
    job: Job,
    for_base: Option<Job>,
    /// Empty for the whole.
    places: Vec<String>,
}

impl Scope {
    fn whole(job: Job) -> Self {
        Self { for_base: Some(job.clone()), job, places: Vec::new() }
    }

    async fn near(tree: &Tree<'_>, suite: Option<&Suite>) -> Result<Option<Self>, Fault> {
        let (Some(suite), Some(changed)) = (suite, &tree.changed) else { return Ok(None) };
        let changed = Vec::from_iter(changed.iter().map(|file| file.path.clone()));
        let job = |invocation| Job::ByTest(suite.clone(), invocation);
        let for_base = suite.near(&changed, tree.files_on_base().await?).map(|(it, _)| job(it));
        let near = suite.near(&changed, &tree.files().await?);
        Ok(near.map(|(invocation, places)| Self { job: job(invocation), for_base, places }))
    }
}

impl Attempt {
    pub(super) async fn make(
        tree: &Tree<'_>,
        command: &VerifyCommand,
        timed_out_before: bool,
        base: &Base,
    ) -> Result<Self, Fault> {
        let suite = tree.suite(&command.run).await?;
        let is_known_slow =
            command.trial.is_some_and(|trial| trial.outcome == TrialOutcome::TooSlow);
        // If a suite that was quick on the base times out, narrowing would hide what the change did.
        let is_known_quick =
            command.trial.is_some_and(|it| !is_known_slow && it.took < tree.time_limit() / 2);
        let near = async |is_wanted: bool| match is_wanted && !is_known_quick {
            true => Scope::near(tree, suite.as_ref()).await,
            false => Ok(None),
        };
        let whole = Scope::whole(match &suite {
            Some(suite) => Job::ByTest(suite.clone(), suite.all()),
            None => Job::AsWritten(command.run.clone()),
        });

        let mut scope = near(is_known_slow || timed_out_before).await?.unwrap_or(whole);
        let mut ran = tree.run(&scope.job).await?;
        let has_timed_out = ran.ending == Ending::TimedOut;
        if let Some(narrower) = near(has_timed_out && scope.places.is_empty()).await? {
            ran = tree.run(&narrower.job).await?;
            scope = narrower;
        }

        let Scope { job, for_base, places } = scope;
        let mut attempt = Self {
            argv: command.run.clone(),
            is_a_suite: suite.is_some(),
            outcome: first_outcome(&ran, !places.is_empty(), is_known_slow),
            failures: ran.results.failures().cloned().collect(),
            has_flaky_tests: false,
            narrowed_to: places,
            has_timed_out,
            for_base,
            ran,
        };
        if attempt.has_failed() {
            match &job {
                Job::ByTest(suite, _) if !attempt.failures.is_empty() => {
                    attempt.retry_tests(tree, suite, &job, base).await?;
                }
                _ if attempt.narrowed_to.is_empty() => attempt.retry_as_written(tree).await?,
                _ => {}
            }
        }
        Ok(attempt)
    }

    /// The failed tests are first run alone, since that is quick. If one then passes, only the whole
    /// run can tell whether it is flaky or is broken by the tests before it.
    async fn retry_tests(
        &mut self,
        tree: &Tree<'_>,
        suite: &Suite,
        job: &Job,
        base: &Base,
    ) -> Result<(), Fault> {
        let known = self.for_base.as_ref().and_then(|job| base.get(job));
        if known.is_some_and(|base| compare(&self.failures, &base.results).new.is_empty()) {
            return Ok(());
        }
        let alone = Job::ByTest(suite.clone(), suite.again(&Vec::from_iter(&self.failures)));
        let mut again = tree.run(&alone).await?;
        if compare(&self.failures, &again.results).new.is_empty() {
            return Ok(());
        }
        if alone.argv() != job.argv() {
            again = tree.run(job).await?;
        }
        let before = self.failures.len();
        let passes =
            |case: &Case| again.results.get(&case.id).is_some_and(|it| !it.status.is_failure());
        self.failures.retain(|case| !passes(case));
        self.has_flaky_tests = self.failures.len() < before;
        if again.passed() {
            self.outcome = Outcome::Flaky;
        }
        Ok(())
    }

    /// No test is to blame, so the options that were added to the command may be.
    async fn retry_as_written(&mut self, tree: &Tree<'_>) -> Result<(), Fault> {
        let job = Job::AsWritten(self.argv.clone());
        let again = tree.run(&job).await?;
        let never_started = self.is_a_suite && self.ran.results.cases.is_empty();
        match again.passed() {
            true if never_started => self.outcome = Outcome::Passed,
            true => self.outcome = Outcome::Flaky,
            false if self.is_a_suite => self.ran = again,
            false => {}
        }
        self.for_base = Some(job);
        Ok(())
    }

    pub(super) fn has_failed(&self) -> bool {
        self.outcome == Outcome::Failed
    }

    /// If the tests near the change time out too, the change may hang, and its next version must get
    /// the whole suite again.
    pub(super) fn shows_a_slow_suite(&self) -> bool {
        self.has_timed_out && self.ran.ending != Ending::TimedOut
    }

    /// Whether a later command may need what this one leaves.
    pub(super) fn may_build(&self) -> bool {
        !self.is_a_suite && !self.has_timed_out
    }

    /// `causes` are what went wrong in setting up its sandbox.
    pub(super) fn conclude(&self, base: &Base, is_merge: bool, causes: &str) -> Verification {
        let (on_base, nothing) =
            (self.for_base.as_ref().and_then(|job| base.get(job)), Results::default());
        let failures = self.failures.iter().filter(|_| self.has_failed());
        // The base of a merge is git's own merge, which has whatever merging broke.
        let known = on_base.filter(|_| !is_merge).map_or(&nothing, |base| &*base.results);
        let Comparison { new, old } = compare(failures, known);
        let passed = self.ran.results.passed().count();
        // Where most tests fail, something is wrong with all of them, and little has been verified.
        let is_otherwise_sound = self.ran.results.is_complete && passed > old.len();
        // A crash names no test, so it must not pass for one of the base's failures.
        let is_newly_cut_short =
            new.is_empty() && known.is_complete && !self.ran.results.is_complete;

        let outcome = match self.outcome {
            Outcome::Failed if !new.is_empty() && !is_merge => Outcome::Failed,
            Outcome::Failed if is_newly_cut_short => Outcome::Failed,
            Outcome::Failed
                if !self.failures.is_empty() && new.is_empty() && is_otherwise_sound =>
            {
                if self.has_flaky_tests { Outcome::Flaky } else { Outcome::Passed }
            }
            Outcome::Failed if on_base.is_some_and(|base| !base.passed()) => Outcome::FailedBefore,
            other => other,
        };
        let output = match outcome {
            Outcome::Passed => String::new(),
            Outcome::Flaky => self.ran.output.clone(),
            _ if !new.is_empty() => causes.to_owned() + &details(&new),
            _ if !old.is_empty() && !is_newly_cut_short => causes.to_owned() + &details(&old),
            _ => causes.to_owned() + &self.ran.output,
        };
        let tests = SuiteRun {
            passed: passed.try_into().unwrap_or(u32::MAX),
            new_failures: if is_merge { Names::default() } else { names(&new) },
            old_failures: names(&old),
            narrowed_to: Names::from_iter(&self.narrowed_to),
        };
        Verification {
            argv: self.argv.clone(),
            outcome: outcome.into(),
            output,
            tests: Some(tests.into()),
        }
    }
}

fn first_outcome(ran: &Ran, is_narrowed: bool, is_known_slow: bool) -> Outcome {
    match ran.ending {
        Ending::TimedOut if is_known_slow && !is_narrowed => Outcome::TooSlow,
        Ending::TimedOut => Outcome::TimedOut,
        _ if !is_narrowed && ran.passed() => Outcome::Passed,
        // A part of a suite cannot cover what the whole does.
        _ if is_narrowed && (ran.passed() || ran.results.only_lacks_coverage) => {
            match ran.results.passed().next() {
                Some(_) => Outcome::Passed,
                None if is_known_slow => Outcome::TooSlow,
                None => Outcome::TimedOut,
            }
        }
        _ => Outcome::Failed,
    }
}

/// But for the case that stands for a whole run.
fn names(cases: &[&Case]) -> Names {
    cases
        .iter()
        .filter(|case| !case.file.is_empty() || !case.name.is_empty())
        .map(|case| &case.id)
        .collect()
}

fn details(cases: &[&Case]) -> String {
    let shown = &cases[..cases.len().min(MAX_DETAILED)];
    let each = MAX_OUTPUT_BYTES / shown.len().max(1);
    let detail = |case: &&Case| {
        format!("FAILED {}\n{}\n\n", text::head(&case.id, 200), text::both_ends(&case.detail, each))
    };
    let more =
        (cases.len() > shown.len()).then(|| format!("{} more fail.", cases.len() - shown.len()));
    shown.iter().map(detail).chain(more).collect()
}
