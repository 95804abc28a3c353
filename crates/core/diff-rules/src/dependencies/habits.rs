//! Says whether a range is written as the project writes all its others.

use std::collections::BTreeMap;

use super::{Manifest, Pin, Sections};

/// How many requirements have each pin, and whether they name a version, by section.
pub(super) struct Habits<'a> {
    by_section: BTreeMap<&'a str, Tally>,
    overall: Tally,
}

type Style = (Pin, bool);
type Tally = BTreeMap<Style, usize>;

impl<'a> Habits<'a> {
    /// Of the manifest as it was, so that a change cannot make its own habit.
    pub(super) fn of(manifest: &'a Manifest) -> Self {
        let mut habits = Self { by_section: BTreeMap::new(), overall: Tally::new() };
        for (section, style) in manifest.0.values().flat_map(styles) {
            *habits.by_section.entry(section).or_default().entry(style).or_default() += 1;
            *habits.overall.entry(style).or_default() += 1;
        }
        habits
    }

    /// `own` is what the manifest had for this dependency, which is not one of the others.
    pub(super) fn allow(&self, section: &str, own: &Sections, wanted: &(Pin, String)) -> bool {
        let mut near = self.by_section.get(section).cloned().unwrap_or_default();
        let mut all = self.overall.clone();
        for (place, style) in styles(own) {
            all.entry(style).and_modify(|count| *count -= 1);
            near.entry(style).and_modify(|count| *count -= usize::from(place == section));
        }
        // Projects often pin their tools and not their libraries. One neighbour is no habit.
        let mut others = if near.values().sum::<usize>() > 1 { near } else { all };
        others.retain(|_, count| *count > 0);
        // `>=1` sets no precedent for `*`.
        let (pin, names_version) = style(wanted);
        others.keys().all(|other| other.0 == pin)
            && others.keys().any(|other| names_version || !other.1)
    }
}

fn styles(sections: &Sections) -> impl Iterator<Item = (&str, Style)> {
    let all = sections.iter().flat_map(|(section, requirements)| {
        requirements.iter().map(move |requirement| (section.as_str(), style(requirement)))
    });
    all.filter(|(_, (pin, _))| !matches!(pin, Pin::Elsewhere | Pin::Moving))
}

fn style((pin, text): &(Pin, String)) -> Style {
    (*pin, text.chars().take_while(|&c| c != ';').any(|c| c.is_ascii_digit()))
}
