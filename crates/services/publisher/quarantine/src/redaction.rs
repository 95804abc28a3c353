//! Keeps the credentials that a file had before out of the diff. Only the base decides what is
//! redacted, so that nothing in a change can make one of its lines, or a removal, disappear.

use std::collections::BTreeMap;

use airlock_redact::REDACTED;

/// The lines of `content` that hold a credential or a part of one, redacted, by number from 1.
pub(crate) fn redacted_lines(content: &[u8]) -> BTreeMap<u64, String> {
    let text = String::from_utf8_lossy(content);
    let mut secrets = airlock_redact::find(&text).map(|found| found.range).peekable();
    let (mut lines, mut start) = (BTreeMap::new(), 0);
    for (number, line) in (1..).zip(text.split('\n')) {
        let (end, mut done, mut redacted) = (start + line.len(), start, String::new());
        while let Some(secret) = secrets.peek().filter(|secret| secret.start <= end) {
            redacted.extend([&text[done..secret.start.max(done)], REDACTED]);
            done = secret.end.min(end);
            if secret.end > end {
                break;
            }
            secrets.next();
        }
        if !redacted.is_empty() {
            lines.insert(number, redacted + &text[done..end]);
        }
        start = end + 1;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_keeps_its_place_and_what_is_no_credential() {
        let (body, armour) = ("aB3dE5gH7j".repeat(5), "PRIVATE KEY-----");
        let content = format!("a\nk = '-----BEGIN {armour}\n{body}\n-----END {armour}' # b\nc\n");
        let lines = Vec::from_iter(redacted_lines(content.as_bytes()));
        let expected = [(2, "k = '[redacted]"), (3, "[redacted]"), (4, "[redacted]' # b")];
        assert_eq!(lines, expected.map(|(number, line)| (number, line.to_owned())));
    }
}
