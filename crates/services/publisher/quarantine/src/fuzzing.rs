//! What holds for any input. Property tests and the targets in `fuzz/` both check it.

use crate::{InspectError, Limits, bundle::Header, changes, patch};

const SEPARATOR: &[u8] = b"\n====\n";

/// A bad header is the bundle's fault. A good one ends where a pack starts, and means the same when
/// it is written plainly.
pub fn bundle_header(bytes: &[u8]) {
    let parse = |bytes: &[u8]| Header::parse(bytes, &Limits::default());
    let header = match parse(bytes) {
        Ok(header) => header,
        Err(error) => return assert!(matches!(error, InspectError::Refused(_)), "{error}"),
    };
    let pack = &bytes[header.length..];
    assert!(pack.starts_with(b"PACK"));
    let bases: String = header.prerequisites.iter().map(|id| format!("-{id}\n")).collect();
    let plain = format!("# v2 git bundle\n{bases}{} HEAD\n\n", header.tip);
    let again = parse(&[plain.as_bytes(), pack].concat());
    assert_eq!(again.ok(), Some(Header { length: plain.len(), ..header }));
}

/// Reads a list of changes, their objects and their patch, with a line of `====` between them.
/// What comes out keeps to the limits. Returns whether all three were understood.
pub fn git_output(bytes: &[u8]) -> bool {
    let limits = Limits { changed_paths: 4, added_lines: 4, diff_bytes: 64, ..Limits::default() };
    let (list, rest) = split(bytes);
    let (objects, patch) = split(rest);

    let Ok(entries) = changes::parse_list(list, &limits) else { return false };
    let listed = entries.len();
    assert!(listed <= limits.changed_paths);
    let Some((_, mut changes)) = changes::parse_batch(objects, entries) else { return false };
    assert_eq!(changes.len(), listed);

    let Ok(diff) = patch::parse(patch, &limits, &mut changes, &|_| patch::Show::All) else {
        return false;
    };
    let added = Vec::from_iter(changes.iter().flat_map(|change| &change.added));
    assert!(diff.bytes.len() <= limits.diff_bytes && added.len() <= limits.added_lines);
    assert!(added.iter().all(|line| !line.text.contains('\n')));
    true
}

fn split(bytes: &[u8]) -> (&[u8], &[u8]) {
    match bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        Some(at) => (&bytes[..at], &bytes[at + SEPARATOR.len()..]),
        None => (bytes, &[]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    const HEADER: &[u8] = include_bytes!("../../../../../fuzz/seeds/bundle_header/v2");
    const EDIT: &[u8] = include_bytes!("../../../../../fuzz/seeds/quarantine_git/edit");

    fn damaged(sound: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
        let splice = (any::<Index>(), 0..3_usize, "[-+@ :/\n\\x00a9é]{0,3}");
        vec(splice, 0..3).prop_map(move |splices| {
            let mut bytes = sound.to_vec();
            for (at, length, new) in splices {
                let at = at.index(bytes.len() - length);
                bytes.splice(at..at + length, new.bytes());
            }
            bytes
        })
    }

    proptest! {
        #[test]
        fn holds_for_a_damaged_header(bytes in damaged(HEADER)) {
            bundle_header(&bytes);
        }

        #[test]
        fn holds_for_damaged_output(bytes in damaged(EDIT)) {
            git_output(&bytes);
        }
    }

    #[test]
    fn a_line_number_cannot_overflow() {
        let hunk = |start: u64| [EDIT, format!("@@ -1 +{start} @@\n+c\n").as_bytes()].concat();
        assert!(git_output(&hunk(u32::MAX.into())));
        assert!(!git_output(&hunk(u64::MAX)));
    }
}
