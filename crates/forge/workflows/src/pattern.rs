//! GitHub's filter patterns. They are not globs: `?` and `+` repeat the character before them.

use std::ops::RangeInclusive;

use crate::tristate::Tristate;

const MAX_PATTERN_BYTES: usize = 1024;

/// A name to match, which may be known only in part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Name {
    Exactly(String),
    /// This prefix, then one or more characters other than `/`.
    Under(String),
    Unknown,
}

/// Whether an ordered list of patterns selects `name`. The last pattern that matches decides.
/// `None` stands for an entry that is not text.
pub(crate) fn selects(patterns: &[Option<String>], name: &Name) -> Tristate {
    // GitHub requires a positive pattern, and does not promise what happens without one.
    let has_positive = patterns.iter().flatten().any(|pattern| !pattern.starts_with('!'));
    let start = if has_positive { Tristate::No } else { Tristate::Maybe };
    patterns.iter().fold(start, |selected, pattern| match pattern {
        None => selected.or(Tristate::Maybe),
        Some(pattern) => match pattern.strip_prefix('!') {
            Some(negated) => selected.and(!matches(negated, name)),
            None => selected.or(matches(pattern, name)),
        },
    })
}

/// Whether `pattern` matches itself and nothing else.
pub(crate) fn is_literal(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '+', '[', '\\']) && !pattern.contains("${{")
}

pub(crate) fn matches(pattern: &str, name: &Name) -> Tristate {
    let (Some(steps), Name::Exactly(text) | Name::Under(text)) = (parse(pattern), name) else {
        return Tristate::Maybe;
    };
    let mut rests = positions_after(&steps, text).into_iter().map(|at| &steps[at..]);
    if matches!(name, Name::Exactly(_)) {
        return rests.any(<[Step]>::is_empty).into();
    }
    rests.map(takes_a_segment).max().unwrap_or(Tristate::No)
}

/// Whether `rest` matches every, some or no text without a slash.
fn takes_a_segment(rest: &[Step]) -> Tristate {
    if rest.is_empty() {
        Tristate::No
    } else if rest.iter().all(|step| matches!(step.class, Class::Any | Class::NotSlash)) {
        Tristate::Yes
    } else if rest.iter().any(|step| step.class == Class::One('/') && !step.optional) {
        Tristate::No
    } else {
        Tristate::Maybe
    }
}

#[derive(Clone, PartialEq)]
enum Class {
    One(char),
    Ranges(Vec<RangeInclusive<char>>),
    NotSlash,
    Any,
    /// The slash of `**/`, which is left out when there is no folder before it.
    FolderEnd,
}

struct Step {
    class: Class,
    optional: bool,
    repeats: bool,
}

impl Step {
    fn takes(&self, c: char) -> bool {
        match &self.class {
            Class::One(one) => *one == c,
            Class::Ranges(ranges) => ranges.iter().any(|range| range.contains(&c)),
            Class::NotSlash => c != '/',
            Class::Any => true,
            Class::FolderEnd => c == '/',
        }
    }
}

fn parse(pattern: &str) -> Option<Vec<Step>> {
    if pattern.len() > MAX_PATTERN_BYTES || pattern.contains("${{") {
        return None;
    }
    let mut steps: Vec<Step> = Vec::new();
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        let class = match c {
            '?' | '+' => {
                let last = steps.last_mut().filter(|last| !last.optional && !last.repeats)?;
                (last.optional, last.repeats) = (c == '?', c == '+');
                continue;
            }
            '*' if chars.next_if_eq(&'*').is_some() => Class::Any,
            '*' => Class::NotSlash,
            '/' if steps.last().is_some_and(|last| last.class == Class::Any) => Class::FolderEnd,
            '[' => Class::Ranges(ranges(&mut chars)?),
            '\\' => Class::One(chars.next()?),
            _ => Class::One(c),
        };
        let star = matches!(class, Class::Any | Class::NotSlash);
        steps.push(Step { class, optional: star, repeats: star });
    }
    Some(steps)
}

fn ranges(chars: &mut std::iter::Peekable<std::str::Chars>) -> Option<Vec<RangeInclusive<char>>> {
    let mut ranges = Vec::new();
    while chars.next_if_eq(&']').is_none() {
        let low = chars.next().filter(char::is_ascii_alphanumeric)?;
        let high = match chars.next_if_eq(&'-') {
            Some(_) => chars.next().filter(char::is_ascii_alphanumeric)?,
            None => low,
        };
        ranges.push(low..=high);
    }
    Some(ranges)
}

/// Every place in `steps` where matching can stand after `text`. It never backtracks.
fn positions_after(steps: &[Step], text: &str) -> Vec<usize> {
    let skip_optional = |mut live: Vec<bool>| {
        for (at, step) in steps.iter().enumerate() {
            live[at + 1] |= live[at] && step.optional;
        }
        live
    };
    let mut live = vec![false; steps.len() + 1];
    live[0] = true;
    if steps.get(1).is_some_and(|step| step.class == Class::FolderEnd) {
        live[2] = true;
    }
    for c in text.chars() {
        let now = skip_optional(live);
        live = vec![false; steps.len() + 1];
        for (at, step) in steps.iter().enumerate().filter(|(at, step)| now[*at] && step.takes(c)) {
            live[at] |= step.repeats;
            live[at + 1] = true;
            if c == '/' && steps.get(at + 2).is_some_and(|step| step.class == Class::FolderEnd) {
                live[at + 3] = true;
            }
        }
    }
    skip_optional(live)
        .into_iter()
        .enumerate()
        .filter_map(|(at, live)| live.then_some(at))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tristate::Tristate::{Maybe, No, Yes};

    #[test]
    fn patterns_against_one_branch_and_against_any() {
        for (pattern, one, any) in [
            ("*", No, No),
            ("**", Yes, Yes),
            ("*/*", Yes, Yes),
            ("**/*", Yes, Yes),
            ("agent", No, No),
            ("agent/", No, No),
            ("agent*", No, No),
            ("agent**", Yes, Yes),
            ("Agent/*", No, No),
            ("agents?/*", Yes, Yes),
            ("agen?/*", No, No),
            ("agent/*/*", No, No),
            ("agent/**/a11", Yes, Maybe),
            ("**/agent/*", Yes, Yes),
            ("agent/a[0-9]+", Yes, Maybe),
            ("agent/a[0-9]", No, Maybe),
            ("agent/\\*", No, Maybe),
            ("agent/[", Maybe, Maybe),
            ("+", Maybe, Maybe),
        ] {
            assert_eq!(matches(pattern, &Name::Exactly("agent/a11".into())), one, "{pattern}");
            assert_eq!(matches(pattern, &Name::Under("agent/".into())), any, "{pattern}");
        }
    }
}
