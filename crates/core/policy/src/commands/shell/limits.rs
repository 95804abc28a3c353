//! Bounds what the parser is given. It recurses, and on nested brackets it backtracks, so that a
//! few dozen characters could keep it busy for years.
//!
//! Each function gives the most steps that parsing can take, by a count that errs on the high side.

use brush_parser::Token;

use crate::commands::scan::{Scan, Scanned, Unclear};

const MAX_BYTES: usize = 64 << 10;
const MAX_EXPANSIONS: usize = 256;
const MAX_TOKENS: usize = 5000;
const MAX_KEYWORDS: usize = 128;
const MAX_WORK: u64 = 1 << 22;

impl Scan {
    pub(super) fn spend(&mut self, work: u64) -> Scanned {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK { Err(too_intricate()) } else { Ok(()) }
    }
}

pub(super) fn too_intricate() -> Unclear {
    Unclear::Unreadable(
        "Nothing was run, since this shell line is too long or too intricate to check. Split it \
         up, and give long text to `write` or as `stdin`."
            .to_owned(),
    )
}

pub(super) fn of_text(text: &str) -> Scanned<u64> {
    let expansions: usize = ["$(", "${", "$["].iter().map(|it| text.matches(it).count()).sum();
    if text.len() > MAX_BYTES || expansions > MAX_EXPANSIONS || text.contains("$\\\n") {
        return Err(too_intricate());
    }
    Ok(doubled(text.len(), 2))
}

pub(super) fn of_tokens(tokens: &[Token]) -> Scanned<u64> {
    let (mut depth, mut deepest, mut keywords, mut work) = (0u32, 0, 0, 0u64);
    let mut has_case = false;
    for (token, next) in tokens.iter().zip(tokens.iter().skip(1).map(Token::to_str)) {
        match token.to_str() {
            "(" => depth += 1,
            "case" => (depth, has_case) = (depth + 1, true),
            // After a `case`, it may end a pattern and close nothing.
            ")" if !has_case => depth = depth.saturating_sub(1),
            "{" | "!" | "if" | "for" | "while" | "until" | "coproc" => keywords += 1,
            // The parser takes it for a descriptor, and panics if it is too large for one.
            word if word.len() > 9
                && word.bytes().all(|it| it.is_ascii_digit())
                && next.starts_with(['<', '>'])
                && word.parse::<i32>().is_err() =>
            {
                return Err(too_intricate());
            }
            word if has_subscript(word) => work = work.saturating_add(of_word(word)),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    if tokens.len() > MAX_TOKENS || keywords > MAX_KEYWORDS {
        return Err(too_intricate());
    }
    Ok(work.saturating_add(tokens.len() as u64).saturating_mul(doubled(4, deepest)))
}

/// Only the brackets in an expansion count. One that may be quoted counts as opening and never as
/// closing, since it takes a parser to tell.
pub(super) fn of_word(word: &str) -> u64 {
    let (mut open, mut closable) = (Vec::<(u8, u32)>::new(), 0);
    let (mut doublings, mut most) = (0, 0);
    let (bytes, mut at, is_element) = (word.as_bytes(), 0, has_subscript(word));
    while let Some(&byte) = bytes.get(at) {
        let is_expansion = bytes[..at].ends_with(b"$");
        let innermost = open.last().map(|&(closer, _)| closer);
        match byte {
            b'(' | b'[' | b'{' if is_expansion || is_element || innermost.is_some() => {
                let (closer, weight) = match byte {
                    // Each of the many forms of `${name…}` parses the subscript anew.
                    b'[' if innermost == Some(b'}') => (b']', 5),
                    b'[' => (b']', 2),
                    b'(' => (b')', 2),
                    _ => (b'}', 2),
                };
                let weight = weight + u32::from(is_expansion);
                open.push((closer, weight));
                (closable, doublings) = (closable + 1, doublings + weight);
                most = most.max(doublings);
            }
            b')' | b']' | b'}' if closable > 0 && innermost == Some(byte) => {
                closable -= 1;
                doublings -= open.pop().map_or(0, |(_, weight)| weight);
            }
            b'\'' | b'"' => {
                // A pair with no bracket between leaves the quoting as it was.
                let next = bytes[at + 1..].iter().position(|it| b"()[]{}'\"\\`".contains(it));
                match next.filter(|length| bytes[at + 1 + length] == byte) {
                    Some(length) => at += length + 1,
                    None => closable = 0,
                }
            }
            b')' | b']' | b'}' | b'\\' | b'`' => closable = 0,
            _ => {}
        }
        at += 1;
    }
    doubled(word.len(), most)
}

/// Whether it starts as `name[`, which the parser tries as an assignment.
fn has_subscript(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.len() < word.len() && rest.starts_with('[')
}

fn doubled(count: usize, times: u32) -> u64 {
    (count as u64).saturating_mul(2u64.saturating_pow(times))
}
