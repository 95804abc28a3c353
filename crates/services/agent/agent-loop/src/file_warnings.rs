//! Passes the sandbox's warnings about files on to the model, each of them once.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::{Digest, text};
use airlock_markdown::inbound::quote;
use airlock_proto::v1::session_response::FileWarning;
use airlock_proto::v1::session_response::file_warning::Severity;
use serde::{Deserialize, Serialize};

const MAX_REMEMBERED: usize = 10_000;
const MAX_PATH_BYTES: usize = 300;
const MAX_LIST_BYTES: usize = 16 << 10;

/// A digest of each warning that the model has seen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reported(BTreeSet<String>);

impl Reported {
    /// Those that are new, as a list. Damage is reported for as long as it lasts.
    pub(crate) fn list_new<'a>(
        &mut self,
        warnings: impl IntoIterator<Item = &'a FileWarning>,
    ) -> Option<String> {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        let mut by_cause = BTreeMap::<_, String>::new();
        for warning in warnings {
            let digest = Digest::of_fields([&warning.path, &warning.text]).code().to_owned();
            if warning.severity() == Severity::Damage || self.0.insert(digest) {
                let line = format!("- {:?}\n", text::head(&warning.path, MAX_PATH_BYTES));
                by_cause.entry(&warning.text).or_default().push_str(&line);
            }
        }
        let list: Vec<_> = by_cause.into_iter().map(|(cause, paths)| paths + cause).collect();
        (!list.is_empty())
            .then(|| quote("files", &text::both_ends(&list.join("\n\n"), MAX_LIST_BYTES)))
    }

    /// What keeps `finish` from going ahead this time. On the last turn, a hint does not.
    pub(crate) fn before_proposing(
        &mut self,
        warnings: &[FileWarning],
        is_last_turn: bool,
    ) -> Option<String> {
        let list = self.list_new(
            warnings.iter().filter(|it| !is_last_turn || it.severity() != Severity::Hint),
        )?;
        let advice = if has_damage(warnings) {
            "Text from a tool's output has taken the place of real content. Restore the file with \
             `git restore`, and make your change again with `edit`."
        } else {
            "Mend what you did not mean, and call `finish` again. These will not be raised twice."
        };
        Some(format!("Check these files first.\n{list}\n{advice}"))
    }
}

pub(crate) fn has_damage(warnings: &[FileWarning]) -> bool {
    warnings.iter().any(|warning| warning.severity() == Severity::Damage)
}

/// The paths that a checkpoint lacks.
pub(crate) fn unsaved(warnings: &[FileWarning]) -> Vec<String> {
    let unsaved = warnings.iter().filter(|warning| warning.severity() == Severity::Unsaved);
    unsaved.map(|warning| text::head(&warning.path, MAX_PATH_BYTES).to_owned()).collect()
}

/// For when the sandbox that had these files is gone.
pub(crate) fn lost(unsaved: &[String]) -> Option<String> {
    (!unsaved.is_empty()).then(|| {
        let paths = quote("paths", &text::both_ends(&unsaved.join("\n"), MAX_LIST_BYTES));
        format!("These files could not be saved, so all your changes to them are lost:\n{paths}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warning(path: &str, severity: Severity) -> FileWarning {
        FileWarning { path: path.into(), text: "Why.".into(), severity: severity.into() }
    }

    #[test]
    fn only_damage_is_raised_twice_and_only_a_hint_gives_way_to_the_last_turn() {
        for (severity, on_last_turn, again) in [
            (Severity::Hint, false, false),
            (Severity::Difference, true, false),
            (Severity::Damage, true, true),
        ] {
            let (mut reported, warnings) = (Reported::default(), [warning("a", severity)]);
            assert_eq!(reported.clone().before_proposing(&warnings, true).is_some(), on_last_turn);
            assert!(reported.before_proposing(&warnings, false).unwrap().contains("- \"a\"\nWhy."));
            assert_eq!(reported.before_proposing(&warnings, false).is_some(), again);
            assert!(reported.before_proposing(&[warning("b", severity)], false).is_some());
        }
    }
}
