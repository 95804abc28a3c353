//! The checks that need more than the change: on files that the model never saw, and on what is
//! left of a merge's conflicts.

use airlock_config::Source;
use airlock_diff_rules::{Change, Finding, Judgement, Level, RepoPath, Rule, Verdict};
use airlock_git::{Merge, has_conflict_marker};

pub(super) fn judge(
    judgement: &mut Judgement,
    changes: &[Change],
    source: &Source,
    merge: Option<&Merge>,
) {
    let mut refuse = |rule, path: &RepoPath, message| {
        judgement.verdict = Verdict::Refuse;
        judgement.passed.retain(|passed| *passed != rule);
        judgement.findings.insert(0, Finding::new(rule, Level::Refuse, Some(path), message));
    };
    // A new file with a credential's name replaces nothing unseen, so it is for the other rules.
    let is_withheld = |change: &&Change| match &change.old {
        Some(old) => source.withholds_file(change.path.as_bytes(), &old.content),
        None => source.lists(change.path.as_bytes()),
    };
    if let Some(change) = changes.iter().find(is_withheld) {
        let message = "The operator withholds this path, so it cannot be changed. Undo this change. \
             The setting is the profile's source.withhold.";
        refuse(Rule::ProtectedPath, &change.path, message);
    }
    let Some(merge) = merge else { return };
    let untouched = merge.conflicts.iter().filter(|conflict| conflict.has_markers);
    let untouched = untouched.map(|conflict| RepoPath::from(conflict.path.as_str()));
    let untouched = untouched.filter(|path| changes.iter().all(|change| change.path != *path));
    let is_marked =
        |change: &&Change| change.new.as_ref().is_some_and(|new| has_conflict_marker(&new.content));
    for path in untouched.chain(changes.iter().filter(is_marked).map(|it| it.path.clone())) {
        refuse(
            Rule::ConflictMarker,
            &path,
            "This still has conflict markers. Resolve the conflict.",
        );
    }
}

/// Each with whether the file is still as git left it.
pub(super) fn conflicts(merge: Option<&Merge>, changes: &[Change]) -> Vec<(String, bool)> {
    let is_left = |path: &str| changes.iter().all(|change| change.path != path.into());
    let all = merge.iter().flat_map(|merge| &merge.conflicts);
    all.map(|conflict| (conflict.path.clone(), is_left(&conflict.path))).collect()
}
