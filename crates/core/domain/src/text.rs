//! Text for people to read: cut to a size without splitting a character, or quoted as a command.

/// The longest prefix of `text` that has at most `max` bytes.
pub fn head(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

/// The longest suffix of `text` that has at most `max` bytes.
pub fn tail(text: &str, max: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max))..]
}

/// Keeps at most `max` bytes of `text`, half from each end, and says how much lay between them.
pub fn both_ends(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let (start, end) = (head(text, max / 2), tail(text, max / 2));
    format!("{start}\n[... {} bytes left out ...]\n{end}", text.len() - start.len() - end.len())
}

/// A command as one would type it into a shell.
pub fn command_line<'a>(argv: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%".contains(c);
    let quoted = |word: &str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(argv.into_iter().map(quoted)).join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn cuts_keep_as_much_as_fits(text in "\\PC{0,40}", max in 0usize..100) {
            for kept in [head(&text, max), tail(&text, max)] {
                prop_assert!(kept.len() <= max);
                prop_assert!(kept.len() == text.len() || max - kept.len() < 4);
            }
            prop_assert!(text.starts_with(head(&text, max)) && text.ends_with(tail(&text, max)));
        }
    }

    #[test]
    fn a_command_can_be_pasted_into_a_shell() {
        assert_eq!(command_line(["pytest", "-m", "not network"]), "pytest -m 'not network'");
        assert_eq!(command_line(["./a", "--b=c", "", "it's"]), r"./a --b=c '' 'it'\''s'");
    }

    #[test]
    fn the_gap_is_counted() {
        assert_eq!(both_ends("aébcdéf", 4), "a\n[... 7 bytes left out ...]\nf");
        assert_eq!(both_ends("abcd", 4), "abcd");
    }
}
