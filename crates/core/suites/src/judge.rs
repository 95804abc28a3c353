//! What the results of runs with and without a change show. Nothing is claimed that was not seen.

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
        with: &[Results],
        without: &[Results],
    ) -> Vec<(String, Observed)> {
        let runs = Runs {
            suite: self,
            path: self.relative(&file.path).unwrap_or_default(),
            with,
            without,
        };
        if !file.tests.is_empty() {
            let judge =
                |test: &TestName| (test.own().to_owned(), runs.observe_all(&runs.cases_of(test)));
            return file.tests.iter().map(judge).collect();
        }
        // A table or a helper has changed, so any of the file's tests may be the one that shows it.
        let cases = runs.cases();
        let proving = cases.iter().filter(|case| runs.observe(case) == Observed::FailsWithout);
        let mut names: Vec<_> = proving.filter_map(|case| case.name.last().cloned()).collect();
        names.dedup();
        if !names.is_empty() {
            return names.into_iter().map(|name| (name, Observed::FailsWithout)).collect();
        }
        // Here one test that never passes says nothing of the others.
        let passing =
            Vec::from_iter(cases.iter().copied().filter(|it| it.status == Status::Passed));
        vec![(
            file.path.clone(),
            runs.observe_all(if passing.is_empty() { &cases } else { &passing }),
        )]
    }
}

struct Runs<'a> {
    suite: &'a Suite,
    /// Of the test file, from the suite's folder.
    path: &'a str,
    with: &'a [Results],
    without: &'a [Results],
}

impl<'a> Runs<'a> {
    /// The file's cases in the first run with the change.
    fn cases(&self) -> Vec<&'a Case> {
        let all = self.with.first().into_iter().flat_map(|results| &results.cases);
        all.filter(|case| !case.name.is_empty() && self.suite.runner.holds(self.path, case))
            .collect()
    }

    fn cases_of(&self, test: &TestName) -> Vec<&'a Case> {
        let full = [self.suite.runner.module_of(self.path), test.0.clone()].concat();
        let is_exactly =
            |case: &&Case| case.name.starts_with(&full) || case.name.join(" ") == full.join(" ");
        let mut cases = self.cases();
        match Vec::from_iter(cases.iter().copied().filter(is_exactly)) {
            // It may be inherited by another class, or lie in a group whose name is computed.
            exact if exact.is_empty() => {
                cases.retain(|case| case.name.iter().any(|part| part == test.own()));
                cases
            }
            exact => exact,
        }
    }

    fn observe_all(&self, cases: &[&Case]) -> Observed {
        let worst = cases.iter().map(|case| self.observe(case)).min();
        worst.unwrap_or_else(|| match self.with.first() {
            Some(run) if self.load_failure(run).is_some() => Observed::FailsWith,
            Some(run) if run.timed_out => Observed::OutOfTime,
            _ => Observed::NotRun,
        })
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
        let mut seen = self.without.iter().map(|run| self.observe_without(case, run));
        let first = seen.next().unwrap_or(Observed::NoResultWithout);
        if seen.all(|again| again == first) { first } else { Observed::Flaky }
    }

    fn observe_without(&self, case: &Case, run: &Results) -> Observed {
        match run.get(&case.id).or_else(|| self.load_failure(run)).map(|it| it.status) {
            Some(Status::Passed) => Observed::PassesEitherWay,
            Some(Status::Failed) => Observed::FailsWithout,
            Some(Status::NotImported) => Observed::NotImportedWithout,
            Some(Status::NotCompiled) => Observed::NotCompiledWithout,
            None if run.timed_out => Observed::TimesOutWithout,
            Some(Status::Skipped) | None => Observed::NoResultWithout,
        }
    }

    fn load_failure<'r>(&self, run: &'r Results) -> Option<&'r Case> {
        run.cases.iter().find(|case| {
            case.name.is_empty()
                && matches!(case.status, Status::NotImported | Status::NotCompiled)
                && (case.file.is_empty() || self.suite.runner.holds(self.path, case))
        })
    }
}
