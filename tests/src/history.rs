//! A small project with a past, for `airlock eval`.

use std::path::Path;
use std::process::Command;

/// Only the last commit has this line.
pub const FIXED_MEAN: &str = "return sum(numbers) / max(len(numbers), 1)";
pub const BROKEN_MEAN: &str = "return sum(numbers) / len(numbers)";
pub const LAST_MESSAGE: &str = "Let the mean of no numbers be zero";

pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.com", "-C"]).arg(folder);
    let done =
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments).output().expect("git runs");
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8_lossy(&done.stdout).into_owned()
}

/// Two fixes with tests and, between them, a commit whose test passes either way and one with no test.
pub fn generate(folder: &Path, more_files: &[(&str, &str)]) {
    let write = |path: &str, text: &str| {
        let path = folder.join(path);
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(path, text)).expect("the folder can be written");
    };
    let mut tests =
        "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n".to_owned();
    git(folder, &["init", "--quiet", "--initial-branch=main"]);
    write(".gitignore", "__pycache__\n*.egg-info\n");
    write("tests/__init__.py", "");
    more_files.iter().for_each(|(path, text)| write(path, text));
    let (fixed, broken) = (FIXED_MEAN, BROKEN_MEAN);
    for (message, sum, mean, test) in [
        ("Begin", "a - b", broken, Some(("mean", "calc.mean([1, 3]), 2"))),
        ("Make add add", "a + b", broken, Some(("add", "calc.add(1, 2), 3"))),
        ("Swap the terms", "b + a", broken, Some(("zero", "calc.add(0, 0), 0"))),
        ("Put brackets round them", "(b + a)", broken, None),
        (LAST_MESSAGE, "(b + a)", fixed, Some(("empty", "calc.mean([]), 0"))),
    ] {
        write(
            "calc.py",
            &format!("def add(a, b):\n    return {sum}\n\n\ndef mean(numbers):\n    {mean}\n"),
        );
        if let Some((name, compared)) = test {
            tests +=
                &format!("    def test_{name}(self):\n        self.assertEqual({compared})\n\n");
        }
        write("tests/test_calc.py", &tests);
        git(folder, &["add", "--all"]);
        git(folder, &["commit", "--quiet", "--message", message]);
    }
    git(folder, &["tag", "v1", "HEAD~4"]);
    git(folder, &["tag", "--annotate", "--message", "Released after the fix", "v2"]);
}
