//! Text files as people save them: UTF-8, or UTF-16 with a byte order mark. Nothing is guessed.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use encoding_rs::UTF_8;

use crate::Error;

const HAS_NUL: &str = "has NUL bytes, like UTF-16 without a byte order mark: save it as UTF-8";

/// Reads a whole file of at most `max_bytes`.
pub fn read(path: &Path, max_bytes: u64) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::new(path, None, format!("cannot be read: {cause}")))?;
    if bytes.len() as u64 > max_bytes {
        return Err(Error::new(
            path,
            None,
            format!("is larger than the limit of {max_bytes} bytes"),
        ));
    }
    decode_file(path, &bytes)
}

/// Like [`decode`], and refuses NUL, which no file that Airlock reads as text may hold.
pub(crate) fn decode_file(path: &Path, bytes: &[u8]) -> Result<String, Error> {
    let text = decode(path, bytes)?;
    match first_line_with('\0', &text) {
        None => Ok(text),
        line => Err(Error::new(path, line, HAS_NUL)),
    }
}

/// UTF-8, unless a byte order mark says UTF-16. `origin` names the input in an error.
pub fn decode(origin: &Path, bytes: &[u8]) -> Result<String, Error> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if malformed {
        let line = first_line_with(char::REPLACEMENT_CHARACTER, &text);
        let message = format!("is not valid {}: save it as UTF-8", encoding.name());
        return Err(Error::new(origin, line, message));
    }
    Ok(text.into_owned())
}

fn first_line_with(character: char, text: &str) -> Option<usize> {
    text.lines().position(|line| line.contains(character)).map(|index| index + 1)
}

/// A parser's `message` about a line, with the remedy if the line has a common editing mistake.
pub fn with_remedy(message: &str, text: &str, line: usize) -> String {
    let found = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let remedy = if found.trim_start().starts_with("```") {
        "remove the Markdown fence"
    } else if ["//", "/*"].iter().any(|mark| found.trim_start().starts_with(mark)) {
        "remove the comment"
    } else if found.contains('\u{a0}') {
        "the line has a no-break space: replace it with a plain one"
    } else if found.contains(['“', '”']) {
        "the line has curly quotes: replace them with straight ones"
    } else if found.contains('\0') {
        HAS_NUL
    } else if found.contains('\r') {
        "the line has a lone carriage return: save the file with LF or CRLF line ends"
    } else {
        return message.to_owned();
    };
    format!("{message} ({remedy})")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding_and_is_dropped() {
        let marked = "\u{feff}aé\r\n";
        for bytes in
            [marked.into(), utf16(marked, u16::to_le_bytes), utf16(marked, u16::to_be_bytes)]
        {
            assert_eq!(decode_file(Path::new("f"), &bytes).unwrap(), "aé\r\n");
        }
    }

    #[test]
    fn utf16_without_a_mark_is_refused_with_the_likely_cause() {
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let error = decode_file(Path::new("f"), &utf16("a = 1", unit)).unwrap_err();
            assert_eq!(error.to_string(), format!("f:1: {HAS_NUL}"));
        }
    }

    #[test]
    fn lone_carriage_returns_are_kept_and_named_when_parsing_fails() {
        let text = decode_file(Path::new("f"), b"a\rb\r").unwrap();
        assert_eq!(text, "a\rb\r");
        assert!(with_remedy("bad", &text, 1).contains("carriage return"));
        assert_eq!(with_remedy("bad", "a\r\nb\r\n", 1), "bad");
    }

    #[test]
    fn a_mistake_is_named_only_on_its_own_line() {
        let text = "a = 1\nb =\u{a0}2";
        assert_eq!(with_remedy("bad", text, 1), "bad");
        assert!(with_remedy("bad", text, 2).contains("no-break space"));
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        let error = decode(Path::new("f"), b"a\ncaf\xe9\n").unwrap_err();
        assert_eq!(error.to_string(), "f:2: is not valid UTF-8: save it as UTF-8");
    }
}
