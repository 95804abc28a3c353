//! Characters that a reader cannot see, unless a script or an emoji needs them where they stand.

use std::ops::Range;

use regex::Regex;

use crate::edits::Edits;

/// The hidden characters of `text`, in order.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    // The flags of England, Scotland and Wales are the only standard use of tag characters.
    let runs = regex!(
        r"(?x) (?: \x{1F3F4}\x{E0067}\x{E0062}
                (?: \x{E0065}\x{E006E}\x{E0067} | \x{E0073}\x{E0063}\x{E0074}
                  | \x{E0077}\x{E006C}\x{E0073} ) \x{E007F} )
             | [\p{Default_Ignorable_Code_Point}\p{Cc}\x{FFF9}-\x{FFFB}--\t\n\r]+"
    );
    let mut hidden = Vec::new();
    let mut right_to_left = None;
    for run in runs.find_iter(text).filter(|run| !run.as_str().starts_with('\u{1F3F4}')) {
        let mut place = Place {
            base: text[..run.start()].chars().next_back().unwrap_or('\n'),
            kept: None,
            next: text[run.end()..].chars().next().unwrap_or('\n'),
            right_to_left: *right_to_left.get_or_insert_with(|| has_right_to_left_script(text)),
        };
        for (offset, character) in run.as_str().char_indices() {
            if place.needs(character) {
                place.kept = Some(character);
            } else {
                let start = run.start() + offset;
                hidden.push(start..start + character.len_utf8());
            }
        }
    }
    hidden
}

pub(crate) fn strip(text: &str) -> String {
    let mut edits = Edits::default();
    find(text).into_iter().for_each(|range| edits.remove(range));
    edits.apply(text)
}

/// Spells each hidden character out, as in `\u{202e}`.
pub(crate) fn reveal(text: &str) -> String {
    let mut edits = Edits::default();
    for range in find(text) {
        edits.replace(range.clone(), text[range].escape_unicode().to_string());
    }
    edits.apply(text)
}

pub(crate) fn is_tag(character: char) -> bool {
    matches!(character, '\u{E0000}'..='\u{E007F}')
}

pub(crate) fn reorders_text(character: char) -> bool {
    matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// The surroundings of a run of invisible characters.
struct Place {
    base: char,
    /// The last character of the run that was needed.
    kept: Option<char>,
    next: char,
    right_to_left: bool,
}

impl Place {
    fn needs(&self, character: char) -> bool {
        let Self { base, next, .. } = *self;
        let joins_emoji = || is_emoji(base) && is_emoji(next);
        match (self.kept, character) {
            (Some('\u{FE0F}'), '\u{200D}') => joins_emoji(),
            (Some(_), _) => false,
            (None, '\u{200D}') => joins_emoji() || joins_letters(base) || joins_letters(next),
            (None, '\u{200C}') => joins_letters(base) || joins_letters(next),
            (None, '\u{200B}') => has_no_spaces(base) && has_no_spaces(next),
            (None, '\u{200E}' | '\u{200F}' | '\u{061C}') => self.right_to_left,
            (None, '\u{034F}') => is(regex!(r"\p{Hebrew}"), base),
            (None, '\u{180B}'..='\u{180F}') => is(regex!(r"\p{Mongolian}"), base),
            (None, '\u{FE0E}' | '\u{FE0F}') => is_emoji(base) || next == '\u{20E3}',
            (None, '\u{FE00}'..='\u{FE02}') => {
                is(regex!(r"[\p{scx=Han}\p{Myanmar}\p{Sm}--[:ascii:]]"), base)
            }
            (None, '\u{E0100}'..='\u{E011F}') => is(regex!(r"\p{Han}"), base),
            (None, _) => false,
        }
    }
}

fn is(class: &Regex, character: char) -> bool {
    class.is_match(character.encode_utf8(&mut [0; 4]))
}

fn is_emoji(character: char) -> bool {
    is(regex!(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]"), character)
}

/// Whether the script of `character` spells with joiners: Arabic, the Indic ones and their kin.
fn joins_letters(character: char) -> bool {
    let scripts = regex!(
        r"[\x{0590}-\x{109F}\p{Arabic}\p{Khmer}\p{Mongolian}\p{Tifinagh}\p{Balinese}\p{Javanese}]"
    );
    is(scripts, character)
}

/// Whether the script of `character` marks the ends of words with a space of no width.
fn has_no_spaces(character: char) -> bool {
    is(regex!(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"), character)
}

fn has_right_to_left_script(text: &str) -> bool {
    regex!(r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}\p{Adlam}&&\p{L}]").is_match(text)
}
