//! Removes from text whatever could move a terminal's cursor, change its state or reorder a line.

/// Drops the sequences that programs commonly print, such as colours, and marks the rest.
pub fn lines(text: &str) -> String {
    marked(&console::strip_ansi_codes(text))
}

/// Keeps line breaks and tabs, and drops nothing that a reviewer should see.
pub(super) fn marked(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_terminal_control, "\u{fffd}")
}

/// Escapes the control characters that JSON allows unescaped. The document keeps its meaning.
pub(super) fn json(document: &str) -> String {
    let mut escaped = String::with_capacity(document.len());
    for c in document.chars() {
        match is_terminal_control(c) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
    }
    escaped
}

fn is_terminal_control(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_sequence_survives() {
        assert_eq!(lines("\x1b[2J\x1b[31mred\x1b[0m"), "red");
        for hostile in ["\x1b]52;c;aGk=\x07", "\x1b\x1b[0m[2J", "a\rb\x08", "\u{9b}2J", "\u{202e}"]
        {
            assert!(!lines(hostile).contains(is_terminal_control), "{hostile:?}");
        }
    }

    #[test]
    fn ordinary_text_is_kept() {
        assert_eq!(lines("[31m שלום\t日本語\r\nnext"), "[31m שלום\t日本語\nnext");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let text = "\u{9b}\u{202e}é";
        let escaped = json(&serde_json::to_string(text).unwrap());
        assert_eq!(escaped, r#""\u009b\u202eé""#);
        assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
    }
}
