use airlock_markdown::code_block;
use airlock_markdown::exact::{CARRIAGE_RETURN, ESCAPED, diff_as_text, diff_for_reading};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::cmark::render;

/// What a careful reader makes of the shown lines.
fn read(shown: &str) -> Vec<u8> {
    let (mut bytes, mut lines) = (Vec::new(), shown.split_terminator('\n').peekable());
    while let Some(line) = lines.next() {
        if lines.next_if_eq(&ESCAPED).is_none() {
            bytes.extend(line.replace(CARRIAGE_RETURN, "\r").bytes());
        } else {
            let mut rest = line;
            while let Some((plain, escape)) = rest.split_once('\\') {
                bytes.extend(plain.bytes());
                let hex = escape.strip_prefix('x').map(|it| u8::from_str_radix(&it[..2], 16));
                bytes.push(hex.clone().map_or(b'\\', Result::unwrap));
                rest = &escape[if hex.is_some() { 3 } else { 1 }..];
            }
            bytes.extend(rest.bytes());
        }
        bytes.push(b'\n');
    }
    bytes
}

#[test]
fn only_a_line_that_needs_it_is_escaped() {
    let plain = "+print(\"\\x41 é 👨\u{200D}👩\")\t# `a`\n";
    assert_eq!(diff_for_reading(plain.as_bytes()), plain);
    assert_eq!(diff_for_reading(b"+a \\\r\n"), "+a \\␍\n");
    assert_eq!(diff_for_reading(b"+# \\\rgo()\n"), format!("+# \\\\\\x0dgo()\n{ESCAPED}\n"));
    assert_eq!(diff_as_text(b"+a\r\n+caf\xe9\n"), format!("+a\r\n+caf\\xe9\n{ESCAPED}\n"));
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    let words = [
        "a", " ", "\t", "\r", "\0", "\\", "\\x41", "```", "~~~", "␍", "\u{2028}", "\u{202E}",
        "\u{200B}", "\u{200E}", "\u{FEFF}", "\u{85}", "ש", "é", "<!--", "&lt;", ESCAPED,
    ];
    let piece = prop_oneof![
        8 => select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec()),
        1 => (0x80..=0xFF_u8).prop_map(|byte| vec![byte]),
        1 => (60..130_usize).prop_map(|ticks| vec![b'`'; ticks]),
    ];
    vec(piece, 0..6).prop_map(|pieces| [b"+".to_vec(), pieces.concat(), b"\n".to_vec()].concat())
}

proptest! {
    #[test]
    fn every_byte_of_a_diff_can_be_read_from_the_page(lines in vec(line(), 1..6)) {
        let diff = lines.concat();
        let html = render(&code_block("", &diff_for_reading(&diff)));
        let code = html.strip_prefix("<pre><code>").unwrap().strip_suffix("</code></pre>\n").unwrap();
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
        let page = entities.iter().fold(code.to_owned(), |text, (name, c)| text.replace(name, c));
        prop_assert_eq!(read(&page), diff, "{}", page);
    }
}
