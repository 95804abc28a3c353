//! What recipes tell through their output, also when they succeed.

use airlock_domain::text;
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 400;

/// A sandbox wrote all of this.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub problems: Vec<String>,
    /// Programs with their versions, such as `python 3.12.4`.
    pub installed: Vec<String>,
}

impl Report {
    /// Adds what one step's output tells.
    pub fn read(&mut self, output: &str) {
        for line in output.lines() {
            let (list, said) = match line.split_once(": ") {
                Some(("airlock-problem", said)) => (&mut self.problems, said),
                Some(("airlock-installed", said)) => (&mut self.installed, said),
                _ => continue,
            };
            let said = text::head(said.trim(), MAX_LINE_BYTES).replace(char::is_control, " ");
            if list.len() < MAX_LINES && !list.contains(&said) {
                list.push(said);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_lines_are_kept_and_only_so_many() {
        let mut report = Report::default();
        report.read("noise: x\nairlock-installed: rust 1.90.0\r\n  airlock-problem: quoted\n");
        assert_eq!(report, Report { installed: vec!["rust 1.90.0".into()], problems: vec![] });
        (0..99).for_each(|n| report.read(&format!("airlock-problem: {n}{}", "é".repeat(999))));
        assert_eq!(report.problems.len(), MAX_LINES);
        assert!(report.problems.iter().all(|it| it.len() <= MAX_LINE_BYTES));
    }
}
