//! What running a change's tests, with and without the change, has shown.

use serde::{Deserialize, Serialize};

use crate::text;

/// What was seen of one test. Of a test's several cases, the first in this order speaks for it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Observed {
    FailsWith,
    /// Two runs on the same code disagreed.
    Flaky,
    /// It fails an assertion or raises an exception without the change, and passes with it.
    FailsWithout,
    NotImportedWithout,
    NotCompiledWithout,
    TimesOutWithout,
    /// It passes with the change. Without it, it was never reached or does not exist.
    NoResultWithout,
    PassesEitherWay,
    Skipped,
    /// The test command ran, and gave no result for it.
    NotRun,
    /// No test command is known for it.
    NoCommand,
    /// It cannot be applied without the code around it, as with an example in a doc comment.
    Inseparable,
    OutOfTime,
    TooLarge,
    SandboxFailed,
}

impl Observed {
    /// Whether the test's author could do better. The rest prove something, or are not their fault.
    pub fn proves_nothing(self) -> bool {
        use Observed::{FailsWith, Flaky, NotRun, PassesEitherWay, Skipped};
        matches!(self, FailsWith | Flaky | PassesEitherWay | Skipped | NotRun)
    }
}

/// The first few of a list of tests or files. A repository chose the names, so they are untrusted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names {
    first: Vec<String>,
    count: u32,
}

impl Names {
    const MAX_NAMES: usize = 5;
    const MAX_NAME_BYTES: usize = 1_000;

    /// `count` includes those that `names` has left out.
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>, count: u32) -> Self {
        let one_line =
            |name: &str| text::head(name, Self::MAX_NAME_BYTES).replace(char::is_control, " ");
        let first = names.into_iter().take(Self::MAX_NAMES).map(|name| one_line(name.as_ref()));
        let first: Vec<_> = first.collect();
        Self { count: count.max(first.len() as u32), first }
    }

    pub fn first(&self) -> &[String] {
        &self.first
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The same list, with each name as `clean` gives it.
    #[must_use]
    pub fn map(&self, clean: impl Fn(&str) -> String) -> Self {
        Self::new(self.first.iter().map(|name| clean(name)), self.count)
    }

    /// Such as "`a`, `b` and 3 more", with each name as `quote` gives it.
    pub fn listed(&self, quote: impl Fn(&str) -> String) -> String {
        let mut parts: Vec<_> = self.first.iter().map(|name| quote(name)).collect();
        let more = (self.count as usize).saturating_sub(parts.len());
        parts.extend((more > 0).then(|| format!("{more} more")));
        match &parts[..] {
            [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
            _ => parts.concat(),
        }
    }
}

impl<T: AsRef<str>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let names = Vec::from_iter(names);
        Self::new(&names, names.len().try_into().unwrap_or(u32::MAX))
    }
}

/// The tests that a change adds or edits, by what was seen of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    pub tests: std::collections::BTreeMap<Observed, Names>,
    /// False for a change to tests and docs alone, whose tests are expected to pass either way.
    pub changes_code: bool,
}

/// A proof in one word. The names are stable: they appear in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProofVerdict {
    FailsWithout,
    PassesWithout,
    NoTest,
    Unknown,
}

impl Proof {
    pub fn verdict(&self) -> ProofVerdict {
        let has = |observed| self.tests.contains_key(&observed);
        let is_idle = |it: &Observed| matches!(it, Observed::PassesEitherWay | Observed::Skipped);
        if self.tests.is_empty() {
            ProofVerdict::NoTest
        } else if has(Observed::FailsWithout) {
            ProofVerdict::FailsWithout
        } else if has(Observed::PassesEitherWay) && self.tests.keys().all(is_idle) {
            ProofVerdict::PassesWithout
        } else {
            ProofVerdict::Unknown
        }
    }

    /// Whether code has changed, and none of the tests that came with it can show that.
    pub fn is_empty_handed(&self) -> bool {
        self.changes_code
            && !self.tests.is_empty()
            && self.tests.keys().all(|observed| observed.proves_nothing())
    }
}

/// What is known of a verify command's run test by test. All is empty if nothing is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuiteRun {
    pub passed: u32,
    /// They fail with the change, and not on the base.
    pub new_failures: Names,
    /// They fail on the base too.
    pub old_failures: Names,
    /// The suite is too slow, so only the tests in these files or folders ran.
    pub narrowed_to: Names,
}

impl SuiteRun {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[cfg(test)]
mod tests {
    use Observed::*;

    use super::*;

    #[test]
    fn only_a_seen_failure_is_a_proof() {
        for (seen, verdict, is_empty_handed) in [
            (&[][..], ProofVerdict::NoTest, false),
            (&[FailsWithout, PassesEitherWay], ProofVerdict::FailsWithout, false),
            (&[PassesEitherWay, Skipped], ProofVerdict::PassesWithout, true),
            (&[PassesEitherWay, NotImportedWithout], ProofVerdict::Unknown, false),
            (&[NotCompiledWithout], ProofVerdict::Unknown, false),
            (&[FailsWith, Flaky, Skipped], ProofVerdict::Unknown, true),
        ] {
            let tests = seen.iter().map(|&it| (it, Names::from_iter(["a"]))).collect();
            let proof = Proof { tests, changes_code: true };
            assert_eq!((proof.verdict(), proof.is_empty_handed()), (verdict, is_empty_handed));
            assert!(!Proof { changes_code: false, ..proof }.is_empty_handed());
        }
    }

    #[test]
    fn a_list_keeps_its_first_names_each_on_one_line() {
        let listed = |names: &[&str]| Names::from_iter(names).listed(str::to_owned);
        assert_eq!(listed(&["a\nb\0"]), "a b ");
        assert_eq!(listed(&["a", "b"]), "a and b");
        assert_eq!(listed(&["a", "b", "c", "d", "e", "f", "g"]), "a, b, c, d, e and 2 more");
    }
}
