//! Tells the model, once, each thing that the sandbox has to say about its files.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::{Digest, text};
use airlock_markdown::inbound::quote;
use airlock_proto::v1::session_response::Remark;
use airlock_proto::v1::session_response::remark::Weight;
use serde::{Deserialize, Serialize};

const MAX_REMEMBERED: usize = 10_000;
const MAX_PATH_BYTES: usize = 300;
const MAX_LIST_BYTES: usize = 16 << 10;

/// A digest of each remark that the model has seen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Told(BTreeSet<String>);

impl Told {
    /// Those that are new, as a list. Damage is told for as long as it lasts.
    pub(crate) fn news<'a>(
        &mut self,
        remarks: impl IntoIterator<Item = &'a Remark>,
    ) -> Option<String> {
        if self.0.len() > MAX_REMEMBERED {
            self.0.clear();
        }
        let mut by_cause = BTreeMap::<_, String>::new();
        for remark in remarks {
            let digest = Digest::of_fields([&remark.path, &remark.text]).code().to_owned();
            if remark.weight() == Weight::Damage || self.0.insert(digest) {
                let line = format!("- {:?}\n", text::head(&remark.path, MAX_PATH_BYTES));
                by_cause.entry(&remark.text).or_default().push_str(&line);
            }
        }
        let list: Vec<_> = by_cause.into_iter().map(|(cause, paths)| paths + cause).collect();
        (!list.is_empty())
            .then(|| quote("files", &text::both_ends(&list.join("\n\n"), MAX_LIST_BYTES)))
    }

    /// What keeps `finish` from going ahead this time. A mere doubt does not cost the last turn.
    pub(crate) fn before_proposing(
        &mut self,
        remarks: &[Remark],
        is_last_turn: bool,
    ) -> Option<String> {
        let news =
            self.news(remarks.iter().filter(|it| !is_last_turn || it.weight() != Weight::Doubt))?;
        let advice = if has_damage(remarks) {
            "Text from a tool's output has taken the place of real content. Restore the file with \
             `git restore`, and make your change again with `edit`."
        } else {
            "Mend what you did not mean, and call `finish` again. These will not be raised twice."
        };
        Some(format!("Check these files first.\n{news}\n{advice}"))
    }
}

pub(crate) fn has_damage(remarks: &[Remark]) -> bool {
    remarks.iter().any(|remark| remark.weight() == Weight::Damage)
}

/// The paths that a checkpoint lacks.
pub(crate) fn unsaved(remarks: &[Remark]) -> Vec<String> {
    let unsaved = remarks.iter().filter(|remark| remark.weight() == Weight::Unsaved);
    unsaved.map(|remark| text::head(&remark.path, MAX_PATH_BYTES).to_owned()).collect()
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

    fn remark(path: &str, weight: Weight) -> Remark {
        Remark { path: path.into(), text: "Why.".into(), weight: weight.into() }
    }

    #[test]
    fn only_damage_is_raised_twice_and_only_a_doubt_gives_way_to_the_last_turn() {
        for (weight, on_last_turn, again) in [
            (Weight::Doubt, false, false),
            (Weight::Difference, true, false),
            (Weight::Damage, true, true),
        ] {
            let (mut told, remarks) = (Told::default(), [remark("a", weight)]);
            assert_eq!(told.clone().before_proposing(&remarks, true).is_some(), on_last_turn);
            assert!(told.before_proposing(&remarks, false).unwrap().contains("- \"a\"\nWhy."));
            assert_eq!(told.before_proposing(&remarks, false).is_some(), again);
            assert!(told.before_proposing(&[remark("b", weight)], false).is_some());
        }
    }
}
