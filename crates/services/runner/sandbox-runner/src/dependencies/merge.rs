//! Joins what a package manager did to a file with what the model did to it. `versions` are the
//! file on the reviewed commit and after each addition, and `ours` is the workspace's.

use std::ops::Range;
use std::time::{Duration, Instant};

use airlock_diff_rules::dependencies_that_differ;
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices_deadline};

/// Past it a diff is coarser, and still right.
const DIFF_TIME: Duration = Duration::from_millis(500);
const MAX_NAMES: usize = 10;

/// The last version that declares what `ours` does. With none, no lock file that is made from a
/// version would fit. The error is for the model.
pub(super) fn common_version<'a>(
    path: &str,
    ours: &str,
    versions: &'a [String],
) -> Result<&'a str, String> {
    let differing =
        |version: &String| dependencies_that_differ(path, version.as_bytes(), ours.as_bytes());
    if let Some(version) = versions.iter().rfind(|it| differing(it).is_some_and(|it| it.is_empty()))
    {
        return Ok(version);
    }
    let names =
        versions.last().and_then(differing).ok_or_else(|| format!("{path} does not parse."))?;
    Err(format!(
        "{path} differs from the reviewed commit about {}. Undo that, and call again: a dependency \
         is added to the reviewed ones only. Other edits to the file can stay.",
        names[..names.len().min(MAX_NAMES)].join(", ")
    ))
}

pub(super) fn manifest(path: &str, ours: &str, versions: &[String]) -> Result<String, String> {
    let base = common_version(path, ours, versions)?;
    let theirs = versions.last().map_or(base, String::as_str);
    let declares_theirs = |merged: &String| {
        dependencies_that_differ(path, merged.as_bytes(), theirs.as_bytes())
            .is_some_and(|it| it.is_empty())
    };
    three_way(base, ours, theirs).filter(declares_theirs).ok_or_else(|| {
        format!(
            "Your edits to {path} collide with the new dependency's lines. Undo them, call again, \
             which needs no new approval, and then make them again."
        )
    })
}

/// With `false` if `ours` had to give way.
pub(super) fn lock(ours: &str, versions: &[String]) -> (String, bool) {
    let theirs = versions.last().map_or(ours, String::as_str);
    let nearest = versions.iter().min_by_key(|version| {
        edits(&lines(version), &lines(ours)).iter().map(Edit::size).sum::<usize>()
    });
    match nearest.filter(|_| !ours.is_empty()).map(|base| three_way(base, ours, theirs)) {
        Some(Some(merged)) => (merged, true),
        Some(None) => (theirs.to_owned(), false),
        None => (theirs.to_owned(), true),
    }
}

pub(super) fn diff(old: &str, new: &str) -> String {
    TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, new)
        .unified_diff()
        .context_radius(1)
        .to_string()
}

/// Lines of the base, and what takes their place.
#[derive(PartialEq)]
struct Edit<'a> {
    old: Range<usize>,
    new: &'a [&'a str],
}

impl Edit<'_> {
    fn size(&self) -> usize {
        self.old.len() + self.new.len()
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn edits<'a>(base: &[&str], changed: &'a [&'a str]) -> Vec<Edit<'a>> {
    let deadline = Some(Instant::now() + DIFF_TIME);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, base, changed, deadline);
    let changes = operations.iter().filter(|it| it.tag() != DiffTag::Equal);
    changes.map(|it| Edit { old: it.old_range(), new: &changed[it.new_range()] }).collect()
}

/// `None` if both sides change the same line, or add at the same place, in different ways.
fn three_way(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let [base, ours, theirs] = [base, ours, theirs].map(lines);
    let mut all = edits(&base, &ours);
    all.extend(edits(&base, &theirs));
    all.sort_by_key(|edit| (edit.old.start, edit.old.end));
    all.dedup();
    if all.windows(2).any(|pair| pair[0].old == pair[1].old) {
        return None;
    }
    let (mut merged, mut done) = (Vec::new(), 0);
    for Edit { old, new } in all {
        merged.extend_from_slice(base.get(done..old.start)?);
        merged.extend_from_slice(new);
        done = old.end;
    }
    merged.extend_from_slice(base.get(done..)?);
    Some(merged.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cargo(version: &str, dependencies: &str) -> String {
        format!("[package]\nversion = '{version}'\n[dependencies]\n{dependencies}")
    }

    #[test]
    fn other_edits_to_a_manifest_stay_and_other_dependencies_are_refused() {
        let versions = [cargo("1", "a = '1'\n"), cargo("1", "a = '1'\nb = '1'\n")];
        let merged = |ours: &str| manifest("Cargo.toml", ours, &versions);
        let both = cargo("2", "a = '1'\nb = '1'\n");
        assert_eq!(merged(&cargo("2", "a = '1'\n")).as_ref(), Ok(&both));
        assert_eq!(merged(&both).as_ref(), Ok(&both));
        assert!(
            merged(&cargo("1", "a = '1'\nb = '1'\nc = '1'\n")).unwrap_err().contains("about c.")
        );
        assert!(merged(&cargo("1", "a = '1'\n# end\n")).unwrap_err().contains("collide"));
        assert!(merged("[").unwrap_err().contains("does not parse"));
    }

    #[test]
    fn a_lock_file_keeps_other_changes_unless_they_collide() {
        let versions = ["own 1\nz\n".to_owned(), "own 1\nb\nz\n".to_owned()];
        assert_eq!(lock("own 2\nz\n", &versions), ("own 2\nb\nz\n".to_owned(), true));
        assert_eq!(lock("own 1\nc\nz\n", &versions), (versions[1].clone(), false));
        assert_eq!(lock("", &versions), (versions[1].clone(), true));
    }
}
