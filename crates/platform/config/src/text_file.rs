//! Files as people save them: with a byte order mark, in UTF-16, with Windows line ends.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::Error;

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
    decode(path, &bytes)
}

/// `origin` names the input in an error.
pub fn decode(origin: &Path, bytes: &[u8]) -> Result<String, Error> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if malformed {
        let line = text
            .lines()
            .position(|line| line.contains(char::REPLACEMENT_CHARACTER))
            .map(|index| index + 1);
        return Err(Error::new(
            origin,
            line,
            format!("is not valid {}: save it as UTF-8", encoding.name()),
        ));
    }
    Ok(if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") })
}

/// A parser's `message` about a line, with the remedy if the line has a slip that comes of pasting.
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
    } else {
        return message.to_owned();
    };
    format!("{message} ({remedy})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unicode_encoding_reads_alike() {
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
        };
        for bytes in [
            "\u{feff}aé".as_bytes().to_vec(),
            utf16("\u{feff}aé", u16::to_le_bytes),
            utf16("\u{feff}aé", u16::to_be_bytes),
            utf16("aé", u16::to_le_bytes),
        ] {
            assert_eq!(decode(Path::new("f"), &bytes).unwrap(), "aé");
        }
    }

    #[test]
    fn carriage_returns_end_lines_only_where_nothing_else_does() {
        assert_eq!(decode(Path::new("f"), b"a\rb\r").unwrap(), "a\nb\n");
        assert_eq!(decode(Path::new("f"), b"a\rb\r\n").unwrap(), "a\rb\r\n");
    }

    #[test]
    fn a_slip_is_named_only_on_its_own_line() {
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
