//! Between the wire types of a proof and those of `airlock_domain`.

use airlock_domain::{Names, Proof, SuiteRun};

use crate::{Fault, v1};

impl From<v1::Names> for Names {
    fn from(v1::Names { first, count }: v1::Names) -> Self {
        Self::new(first, count)
    }
}

impl From<Names> for v1::Names {
    fn from(names: Names) -> Self {
        Self { first: names.first().to_vec(), count: names.count() }
    }
}

impl From<v1::SuiteRun> for SuiteRun {
    fn from(run: v1::SuiteRun) -> Self {
        Self {
            passed: run.passed,
            new_failures: run.new_failures.unwrap_or_default().into(),
            old_failures: run.old_failures.unwrap_or_default().into(),
            narrowed_to: run.narrowed_to.unwrap_or_default().into(),
        }
    }
}

impl From<SuiteRun> for v1::SuiteRun {
    fn from(run: SuiteRun) -> Self {
        Self {
            passed: run.passed,
            new_failures: Some(run.new_failures.into()),
            old_failures: Some(run.old_failures.into()),
            narrowed_to: Some(run.narrowed_to.into()),
        }
    }
}

impl TryFrom<v1::Proof> for Proof {
    type Error = Fault;

    fn try_from(v1::Proof { tests, changes_code }: v1::Proof) -> Result<Self, Fault> {
        let group = |(observed, names): (String, v1::Names)| {
            let unknown = |_| Fault::invalid("The proof has an unknown kind of result.");
            Ok((observed.parse().map_err(unknown)?, names.into()))
        };
        Ok(Self {
            tests: tests.into_iter().map(group).collect::<Result<_, Fault>>()?,
            changes_code,
        })
    }
}

impl From<Proof> for v1::Proof {
    fn from(Proof { tests, changes_code }: Proof) -> Self {
        let tests = tests.into_iter().map(|(observed, names)| (observed.to_string(), names.into()));
        Self { tests: tests.collect(), changes_code }
    }
}
