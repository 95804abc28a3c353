//! Gives a rewritten file its line endings back. The model never sees them.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this long the match of lines is coarser, which only a file with both endings can show.
const TIMEOUT: Duration = Duration::from_secs(2);

/// `new`, in which each line that `old` has ends as it did, and each other like the one in whose
/// place it stands. A carriage return that `new` spells out stays.
pub(super) fn keep(old: &str, new: &str) -> String {
    if !old.contains('\n') && old.contains('\r') {
        return new.replace("\r\n", "\r").replace('\n', "\r");
    }
    if !old.contains("\r\n") {
        return new.to_owned();
    }
    let ended = old.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    let (shown, had_return): (Vec<_>, Vec<_>) = ended
        .map(|line| line.strip_suffix('\r').map_or((line, false), |line| (line, true)))
        .unzip();
    let mut written: Vec<_> = new.split('\n').collect();
    let unended = written.pop().unwrap_or_default();

    let deadline = Some(Instant::now() + TIMEOUT);
    let mut kept = String::with_capacity(new.len());
    for step in capture_diff_slices_deadline(Algorithm::Myers, &shown, &written, deadline) {
        let (tag, theirs, ours) = step.as_tag_tuple();
        for (offset, line) in written[ours].iter().enumerate() {
            let model = (theirs.start + offset).min(theirs.end.saturating_sub(1));
            let lacks_one = tag == DiffTag::Equal || !line.ends_with('\r');
            let wants_one = had_return.get(model) == Some(&true);
            kept.extend([*line, if wants_one && lacks_one { "\r\n" } else { "\n" }]);
        }
    }
    kept + unended
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_line_ends_like_the_one_in_whose_place_it_stands() {
        for (old, new, expected) in [
            ("a\r\nb\r\n", "z\na\nB\nc\n", "z\r\na\r\nB\r\nc\r\n"),
            ("a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
            ("a\r\nb\r\n", "a\r\nnew\nb\r\n", "a\r\nnew\r\nb\r\n"),
            ("a\r\nb\nc\r\nd\n", "a\nB\nc\nnew\nd\n", "a\r\nB\nc\r\nnew\r\nd\n"),
            ("a\rb\r", "a\nc\n", "a\rc\r"),
            ("a\nb\n", "a\r\nb\r\n", "a\r\nb\r\n"),
        ] {
            assert_eq!(keep(old, new), expected, "{old:?}");
        }
    }

    proptest! {
        #[test]
        fn what_was_shown_comes_back_as_it_was(old in "([ab\r]{0,3}\r?\n){1,8}[ab]{0,2}") {
            prop_assert_eq!(keep(&old, &old.replace("\r\n", "\n")), old);
        }
    }
}
