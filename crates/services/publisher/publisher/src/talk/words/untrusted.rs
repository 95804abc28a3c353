//! Text that reaches a comment from outside publisher.

use airlock_domain::text::head;
use airlock_markdown::outbound::Sanitizer;
use airlock_markdown::{fit, word_count};

/// Leaves a comment room for our own words around it.
const MAX_CHARS: usize = 30_000;

/// `text` made safe and cut to `max_words`. Set it between blank lines, at the left margin.
pub(super) fn passage(text: &str, sanitizer: &Sanitizer, max_words: usize) -> String {
    let safe = sanitizer.sanitize(text.trim()).into_string();
    let (mut fits, mut too_long) = (0, safe.len() + 1);
    while too_long - fits > 1 {
        let middle = fits.midpoint(too_long);
        match word_count(head(&safe, middle)) <= max_words {
            true => fits = middle,
            false => too_long = middle,
        }
    }
    let room = head(&safe, fits).chars().count().min(MAX_CHARS);
    let cut = fit(&safe, room);
    // What is left of a word after a cut could mean something new.
    if cut == safe { safe } else { sanitizer.sanitize(&cut).into_string() }
}

#[cfg(test)]
mod tests {
    use airlock_markdown::outbound::Options;

    use super::*;

    #[test]
    fn a_passage_is_cut_only_when_it_is_over_the_cap() {
        let cut = |text: &str, max| passage(text, &Sanitizer::new(Options::default()), max);
        assert_eq!(cut("first second third", 3), "first second third");
        assert_eq!(cut("first second third fourth", 3), "first second\n\n…");
        let code = cut(&format!("```\n{}```", "word\n".repeat(400)), 300);
        assert!((290..=300).contains(&word_count(&code)) && code.ends_with("```\n\n…"), "{code}");
        assert!(cut(&"-".repeat(100_000), 300).chars().count() <= MAX_CHARS);
    }
}
