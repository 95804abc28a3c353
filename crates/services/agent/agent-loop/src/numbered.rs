//! Redacts a credential that spans the numbered lines of a tool's output. The numbers break its
//! form, so the redactor alone would miss it.

use std::sync::LazyLock;

use airlock_redact::REDACTED;
use regex::Regex;

/// As `read`, `edit` and `cat -n` start a line, or `search` and `grep -n`.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?: *[0-9]+\t|(?:[^\s:]+[:-])?[0-9]+[:-])").expect("the pattern is a constant")
});

/// Each line keeps its number, and has a mark of its own.
pub(crate) fn redact(output: &str) -> String {
    let number_ends = |line: &str| NUMBER.find(line).map_or(0, |number| number.end());
    let lines: Vec<_> =
        output.split_inclusive('\n').map(|line| line.split_at(number_ends(line))).collect();
    let bare: String = lines.iter().map(|(_, text)| *text).collect();
    if bare.len() == output.len() {
        return bare;
    }
    let found = airlock_redact::find(&bare).map(|found| found.range);
    let spanning: Vec<_> = found.filter(|range| bare[range.clone()].contains('\n')).collect();

    let (mut redacted, mut start) = (String::with_capacity(output.len()), 0);
    for (number, text) in lines {
        let (end, mut done) = (start + text.trim_end_matches('\n').len(), start);
        redacted += number;
        for range in spanning.iter().filter(|range| range.start < end && start < range.end) {
            redacted.extend([&bare[done..range.start.max(done)], REDACTED]);
            done = range.end.min(end);
        }
        start += text.len();
        redacted += &bare[done..start];
    }
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_goes_however_its_lines_are_numbered_and_all_else_stays() {
        let armour = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
        let body = "aB3dE5gH7jK9mN2pQ4sT6vW8yZ".repeat(2);
        let key = format!("k = '{}\n{body}\n{body}\n{}'\nend\n", armour("BEGIN"), armour("END"));
        for (before, after) in [("     ", "\t"), ("src/a.py:", ":"), ("", ":")] {
            let numbered = |text: &str| -> String {
                (1..)
                    .zip(text.lines())
                    .map(|(n, line)| format!("{before}{n}{after}{line}\n"))
                    .collect()
            };
            let expected = numbered("k = '[redacted]\n[redacted]\n[redacted]\n[redacted]'\nend");
            assert_eq!(redact(&numbered(&key)), expected);
            let harmless = numbered(&format!("é\n\n{body}\n{body}"));
            assert_eq!(redact(&harmless), harmless);
        }
    }
}
