//! Source text with its entities and escapes resolved, and the way back to the source.

use std::ops::Range;

use regex::Regex;

use crate::document;

#[derive(Default)]
pub(crate) struct Decoded {
    pub(crate) text: String,
    /// For each byte of `text`, the source that it came from.
    origins: Vec<Range<usize>>,
}

impl Decoded {
    /// Appends `source[range]` as Markdown reads it.
    pub(crate) fn push_markdown(&mut self, source: &str, range: Range<usize>) {
        let codes = regex!(
            r"\\[[:punct:]]|&(?:#[0-9]{1,7}|#[xX][[:xdigit:]]{1,6}|[[:alpha:]][[:alnum:]]{1,31});"
        );
        self.push_decoded(source, range, codes);
    }

    /// Appends `source[range]` as a browser reads it, which is laxer about numbers.
    pub(crate) fn push_html(&mut self, source: &str, range: Range<usize>) {
        let codes = regex!(r"&#(?:[0-9]+|[xX][[:xdigit:]]+);?|&[[:alpha:]][[:alnum:]]{1,31};");
        self.push_decoded(source, range, codes);
    }

    pub(crate) fn push_verbatim(&mut self, source: &str, range: Range<usize>) {
        self.text.push_str(&source[range.clone()]);
        self.origins.extend(range.map(|offset| offset..offset + 1));
    }

    /// Appends `text` to stand for all of `origin`.
    pub(crate) fn push(&mut self, text: &str, origin: Range<usize>) {
        self.text.push_str(text);
        self.origins.resize(self.text.len(), origin);
    }

    fn push_decoded(&mut self, source: &str, range: Range<usize>, codes: &Regex) {
        let mut done = range.start;
        for code in codes.find_iter(&source[range.clone()]) {
            let origin = range.start + code.start()..range.start + code.end();
            if let Some(meaning) = resolve(code.as_str()) {
                self.push_verbatim(source, done..origin.start);
                done = origin.end;
                self.push(&meaning, origin);
            }
        }
        self.push_verbatim(source, done..range.end);
    }

    /// The source of a part of `text` that is not empty.
    pub(crate) fn origin(&self, part: Range<usize>) -> Range<usize> {
        let start = self.origins[part.start].start;
        start..self.origins[part.end - 1].end.max(start)
    }
}

fn resolve(code: &str) -> Option<String> {
    if let Some(escaped) = code.strip_prefix('\\') {
        return Some(escaped.to_owned());
    }
    let Some(number) = code.trim_end_matches(';').strip_prefix("&#") else {
        return named_entity(code);
    };
    let value = match number.strip_prefix(['x', 'X']) {
        Some(hex) => u32::from_str_radix(hex, 16),
        None => number.parse(),
    };
    let character = value.ok().filter(|&value| value != 0).and_then(char::from_u32);
    Some(character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string())
}

/// The parser has the table of names, but exposes it only through parsing.
fn named_entity(entity: &str) -> Option<String> {
    let meaning = document::read(&format!("{entity}."), |document| {
        document.nodes().find_map(|node| Some(node.data().value.text()?.strip_suffix('.')?.into()))
    });
    meaning.filter(|meaning: &String| meaning != entity)
}
