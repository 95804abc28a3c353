//! What the results of runs with and without a change show. Nothing is claimed that was not seen.

use std::sync::Arc;

use airlock_domain::Observed;

use crate::{Case, ChangedFile, Results, Status, Suite, TestName};

/// The failures of a run with a change, sorted by whether the base has them too.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Comparison<'a> {
    pub new: Vec<&'a Case>,
    pub old: Vec<&'a Case>,
}

/// A failure is old only if that very test was seen to fail on the base, and in the same way.
pub fn compare<'a>(failures: impl IntoIterator<Item = &'a Case>, base: &Results) -> Comparison<'a> {
    let is_old = |case: &&Case| base.get(&case.id).is_some_and(|old| old.status == case.status);
    let (old, new) = failures.into_iter().partition(is_old);
    Comparison { new, old }
}

impl Suite {
    /// What was seen of each changed test in `file`, by its name.
    ///
    /// The first run `with` the change must be of the same command as those `without` it. Until
    /// there is one of those, a passing test is [`Observed::NoResultWithout`].
    pub fn judge(
        &self,
        file: &ChangedFile,
        with: &[Arc<Results>],
        without: &[Arc<Results>],
    ) -> Vec<(String, Observed)> {
        let path = self.relative(&file.path).unwrap_or_default();
        let runs = Runs::of(self, path, with, without);
        if file.tests.is_empty() {
            return runs.judge_file(&file.path);
        }
        let module = self.runner.module_of(path);
        let judge = |test: &TestName| {
            (test.own().to_owned(), runs.observe_all(&runs.cases_of(&module, test)))
        };
        file.tests.iter().map(judge).collect()
    }
}

/// What the runs say of one file.
struct Runs<'a> {
    /// Its cases in the first run with the change.
    cases: Vec<&'a Case>,
    /// Why that run has none, if it has none.
    no_cases: Observed,
    with: &'a [Arc<Results>],
    /// Each with the reason why the file did not load, if it did not.
    without: Vec<(&'a Results, Option<Status>)>,
}

impl<'a> Runs<'a> {
    fn of(
        suite: &Suite,
        path: &str,
        with: &'a [Arc<Results>],
        without: &'a [Arc<Results>],
    ) -> Self {
        let load_failure = |run: &Results| {
            let unloaded = run.cases.iter().filter(|case| case.name.is_empty());
            let mut ours = unloaded.filter(|it| it.file.is_empty() || suite.runner.holds(path, it));
            ours.find(|it| matches!(it.status, Status::NotImported | Status::NotCompiled))
                .map(|it| it.status)
        };
        let all = with.first().into_iter().flat_map(|run| &run.cases);
        Self {
            cases: all.filter(|it| !it.name.is_empty() && suite.runner.holds(path, it)).collect(),
            no_cases: match with.first() {
                Some(run) if load_failure(run).is_some() => Observed::FailsWith,
                Some(run) if run.timed_out => Observed::OutOfTime,
                _ => Observed::NotRun,
            },
            with,
            without: without.iter().map(|run| (&**run, load_failure(run))).collect(),
        }
    }

    /// A table or a helper has changed, so any of the file's tests may be the one that shows it.
    fn judge_file(&self, path: &str) -> Vec<(String, Observed)> {
        let proving = self.cases.iter().filter(|it| self.observe(it) == Observed::FailsWithout);
        let mut names: Vec<_> = proving.filter_map(|case| case.name.last().cloned()).collect();
        names.dedup();
        if !names.is_empty() {
            return names.into_iter().map(|name| (name, Observed::FailsWithout)).collect();
        }
        // A test that never passes here says nothing of the others.
        let passing =
            Vec::from_iter(self.cases.iter().copied().filter(|it| it.status == Status::Passed));
        vec![(
            path.to_owned(),
            self.observe_all(if passing.is_empty() { &self.cases } else { &passing }),
        )]
    }

    fn cases_of(&self, module: &[String], test: &TestName) -> Vec<&'a Case> {
        let is_named = |case: &&Case| case.name.iter().any(|part| part == test.own());
        let named = Vec::from_iter(self.cases.iter().copied().filter(is_named));
        let full = [module, &test.0].concat();
        let is_exactly =
            |case: &&Case| case.name.starts_with(&full) || case.name.join(" ") == full.join(" ");
        let exact = Vec::from_iter(named.iter().copied().filter(is_exactly));
        // It may be inherited by another class, or lie in a group whose name is computed.
        if exact.is_empty() { named } else { exact }
    }

    fn observe_all(&self, cases: &[&Case]) -> Observed {
        cases.iter().map(|case| self.observe(case)).min().unwrap_or(self.no_cases)
    }

    fn observe(&self, case: &Case) -> Observed {
        if self.with.iter().filter_map(|run| run.get(&case.id)).any(|it| it.status != case.status) {
            return Observed::Flaky;
        }
        match case.status {
            Status::Passed => {}
            Status::Skipped => return Observed::Skipped,
            _ => return Observed::FailsWith,
        }
        let mut seen = self.without.iter().map(|(run, unloaded)| {
            match run.get(&case.id).map(|it| it.status).or(*unloaded) {
                Some(Status::Passed) => Observed::PassesEitherWay,
                Some(Status::Failed) => Observed::FailsWithout,
                Some(Status::NotImported) => Observed::NotImportedWithout,
                Some(Status::NotCompiled) => Observed::NotCompiledWithout,
                None if run.timed_out => Observed::TimesOutWithout,
                Some(Status::Skipped) | None => Observed::NoResultWithout,
            }
        });
        let first = seen.next().unwrap_or(Observed::NoResultWithout);
        if seen.all(|again| again == first) { first } else { Observed::Flaky }
    }
}
