//! Finds the tests that a change deletes or skips, by how the common frameworks spell them. It
//! informs a reviewer and decides nothing, since a test can be weakened in ways that no pattern sees.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::judgement::quotable;
use crate::{Change, Version};

/// Each alternative captures a test's name.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"^[ \t]*(?:async )?def (test[[:word:]]*)\(",
        r"^[ \t]*#\[(?:[a-z_]+::)*r?test[^\n]*\s+(?:#\[[^\n]*\s+)*(?:pub )?(?:async )?fn ([[:word:]]+)",
        r"^[ \t]*#\[test\] fn ([[:word:]]+)",
        r"^func ((?:Test|Fuzz|Example)[[:word:]]*)\(",
        r#"^[ \t]*x?(?:it|test)(?:\.[a-z]+)?[( ]\s*(?:"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`)"#,
        r"^[ \t]*@Test\s+(?:@[^\n]*\s+)*(?:public )?(?:void|fun) ([[:word:]]+)",
    ])
});

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"pytest\.(?:mark\.)?(?:skip|xfail|importorskip)",
        r"^\s*@(?:unittest\.)?(?:skip|expectedFailure)",
        r"\.skipTest\(|raise (?:unittest\.)?SkipTest",
        r"^\s*#\[(?:cfg_attr\(.*, *)?ignore",
        r"^\s*[tb]\.Skip(?:f|Now)?\(",
        r"^\s*(?:x(?:it|test|describe)[( ]|(?:it|test|describe)\.(?:skip|only|todo))",
        r"^\s*@(?:Disabled|Ignore)(?:\(|\s*$)",
    ])
});

const SOURCE: [&str; 14] =
    ["py", "rs", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "java", "kt", "rb"];

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?m){}", alternatives.join("|"))).expect("the patterns are constants")
}

/// Both texts are single lines without known secrets, in the words of the change's author.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WeakenedTest {
    pub path: String,
    pub how: Weakening,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Weakening {
    /// No changed file has a test of this name any more. It may have been renamed.
    Deleted(String),
    /// The line with this number skips a test, or all but one.
    Skipped(u64),
}

pub fn weakened_tests(changes: &[Change]) -> Vec<WeakenedTest> {
    let is_source = |change: &&Change| {
        let path = change.path.folded();
        path.rsplit_once('.').is_some_and(|(_, extension)| SOURCE.contains(&extension))
    };
    let mut found = Vec::new();
    let (mut lost, mut gained) = (Vec::new(), BTreeMap::<String, usize>::new());
    for change in changes.iter().filter(is_source) {
        let path = quotable(change.path.as_bytes());
        let mut now = tests_in(change.new.as_ref());
        for (name, before) in tests_in(change.old.as_ref()) {
            let still = now.remove(&name).unwrap_or_default();
            lost.extend((still..before).map(|_| (path.clone(), name.clone())));
        }
        now.into_iter().for_each(|(name, count)| *gained.entry(name).or_default() += count);
        let skips = change.added.iter().filter(|line| SKIP.is_match(&line.text));
        let skipped = |line| WeakenedTest { path: path.clone(), how: Weakening::Skipped(line) };
        found.extend(skips.map(|line| skipped(line.number)));
    }
    for (path, name) in lost {
        match gained.get_mut(&name) {
            Some(moved @ 1..) => *moved -= 1,
            _ => found.push(WeakenedTest { path, how: Weakening::Deleted(quotable(name)) }),
        }
    }
    found
}

/// How often each name is defined.
fn tests_in(version: Option<&Version>) -> BTreeMap<String, usize> {
    let text = String::from_utf8_lossy(version.map_or(&[][..], |version| &version.content));
    let mut counts = BTreeMap::new();
    for definition in DEFINITION.captures_iter(&text) {
        if let Some(name) = definition.iter().skip(1).flatten().next() {
            *counts.entry(name.as_str().to_owned()).or_default() += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Line, Mode};

    fn change(path: &str, old: &str, new: &str) -> Change {
        let version = |text: &str| Some(Version { mode: Mode::File, content: text.into() });
        let added = (1..).zip(new.lines()).filter(|(_, line)| !old.lines().any(|it| it == *line));
        let added = added.map(|(number, text)| Line { number, text: text.to_owned() }).collect();
        Change { path: path.into(), old: version(old), new: version(new), added, removed: 0 }
    }

    fn found(changes: &[Change]) -> Vec<Weakening> {
        weakened_tests(changes).into_iter().map(|test| test.how).collect()
    }

    #[test]
    fn each_language_s_deletions_and_skips_are_seen() {
        for (path, test, name, skip) in [
            ("a.py", "def test_sum():", "test_sum", "@pytest.mark.skip(reason='x')"),
            ("a.rs", "#[tokio::test]\n#[should_panic]\nasync fn sum() {}", "sum", "#[ignore]"),
            ("a_test.go", "func TestSum(t *testing.T) {}", "TestSum", "\tt.Skip(\"x\")"),
            ("a.test.ts", "  it('adds up', () => {})", "adds up", "describe.only('x', f)"),
            ("A.java", "@Test\n  void sum() {}", "sum", "@Disabled"),
        ] {
            assert_eq!(found(&[change(path, test, "")]), [Weakening::Deleted(name.into())]);
            let skipped = change(path, test, &format!("{skip}\n{test}"));
            assert_eq!(found(&[skipped]), [Weakening::Skipped(1)]);
        }
    }

    #[test]
    fn a_move_a_helper_and_prose_are_not_reported() {
        let test = "def test_sum():\n";
        assert_eq!(found(&[change("a.py", test, ""), change("b.py", "", test)]), []);
        assert_eq!(found(&[change("a.py", "def total():\n", "rows.skip(1)\n")]), []);
        assert_eq!(found(&[change("a.md", test, "@pytest.mark.skip\n")]), []);
        // A test of that name which was already elsewhere does not count as this one having moved.
        let edited = change("b.py", test, &format!("{test}pass"));
        assert_eq!(found(&[change("a.py", test, ""), edited]).len(), 1);
    }
}
