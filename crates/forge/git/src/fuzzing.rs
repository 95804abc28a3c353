//! Properties that hold for any input. The property tests and the targets in `fuzz/` check them.

use std::num::NonZeroU32;

use crate::diff::parse_changes;
use crate::files::parse_entry;
use crate::history::History;

/// Reads `bytes` as each of git's listings. No path is changed or lost, and a walk through any
/// graph ends, cycles and all.
pub fn git_output(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for record in text.split_terminator('\0') {
        if let Some(entry) = parse_entry(record) {
            assert_eq!(record.split_once('\t').map(|(_, path)| path), Some(entry.path.as_str()));
        }
    }
    if let Ok(changes) = parse_changes(bytes) {
        let paths = text.split_terminator('\0').skip(1).step_by(2);
        assert!(changes.iter().map(|change| change.path.as_str()).eq(paths));
    }
    if let Some(tip) = text.split_whitespace().find_map(|word| word.parse().ok()) {
        let history = History::parse(&text, "");
        assert!(history.cut(&tip, NonZeroU32::MAX).boundary.is_empty());
        assert!(history.cut(&tip, NonZeroU32::MIN).boundary.iter().all(|commit| *commit == tip));
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn holds_for_any_tree(text in "((100644|160000|x) blob a{40} +[-0-9]{1,21}\t[a\t\n é]{0,4}\\x00){0,4}") {
        git_output(text.as_bytes());
    }

    #[test]
    fn holds_for_any_changes(text in "(:100644 160000 a b [ADM]\\x00[a:\t\n é]{0,4}\\x00{1,2}){0,4}") {
        git_output(text.as_bytes());
    }

    #[test]
    fn holds_for_any_graph(text in "((a{40}|b{40}|c{40}|d{39})[ \n]){0,12}") {
        git_output(text.as_bytes());
    }
}
