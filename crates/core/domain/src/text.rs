//! Cutting text to a size in bytes without splitting a character.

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
    fn the_gap_is_counted() {
        assert_eq!(both_ends("aébcdéf", 4), "a\n[... 7 bytes left out ...]\nf");
        assert_eq!(both_ends("abcd", 4), "abcd");
    }
}
