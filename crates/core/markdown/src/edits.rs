//! Changes to a text, collected by position and applied together.

use std::{cmp::Reverse, ops::Range};

/// Ordinary text reaches a fixed point in a few rounds. Text that is crafted so that each edit
/// uncovers more markup does not.
const MAX_ROUNDS: usize = 24;

/// Marks where hidden text was taken out. It means nothing to Markdown.
pub const GAP: &str = "⟦hidden⟧";

/// Repeats `step` until it changes nothing. `None` if it fails or the rounds run out.
pub(crate) fn to_fixed_point(text: &str, step: impl Fn(&str) -> Option<String>) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..MAX_ROUNDS {
        let next = step(&text)?;
        if next == text {
            return Some(text);
        }
        text = next;
    }
    None
}

#[derive(Default)]
pub(crate) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub(crate) fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.replace(range, "");
    }

    /// Removes the range, and leaves a [`GAP`] in its place.
    pub(crate) fn hide(&mut self, range: Range<usize>) {
        self.replace(range, GAP);
    }

    /// Keeps only the edits that begin where `wanted` says.
    pub(crate) fn retain(&mut self, wanted: impl Fn(usize) -> bool) {
        self.0.retain(|(range, _)| wanted(range.start));
    }

    pub(crate) fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(range, _)| range.clone())
    }

    /// Of two edits that overlap, the later one waits for the next round unless it only removes.
    pub(crate) fn apply(mut self, source: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let mut edited = String::with_capacity(source.len());
        let mut done = 0;
        for (range, text) in self.0 {
            if range.start >= done {
                edited.push_str(&source[done..range.start]);
                if !(text == GAP && edited.ends_with(GAP)) {
                    edited.push_str(&text);
                }
            } else if !text.is_empty() && text != GAP {
                continue;
            }
            done = done.max(range.end);
        }
        edited + &source[done..]
    }
}

/// Parts of a text, merged so that a position is looked up quickly.
pub(crate) struct Regions(Vec<Range<usize>>);

impl Regions {
    pub(crate) fn contains(&self, offset: usize) -> bool {
        let next = self.0.partition_point(|range| range.end <= offset);
        self.0.get(next).is_some_and(|range| range.contains(&offset))
    }
}

impl FromIterator<Range<usize>> for Regions {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

impl IntoIterator for Regions {
    type Item = Range<usize>;
    type IntoIter = std::vec::IntoIter<Range<usize>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
