//! Filler that is the same on every run, and compresses no better than real text.

use rand::rngs::StdRng;
use rand::{Rng as _, SeedableRng as _};

/// Exactly `bytes` of random lower-case words, in lines.
pub(crate) fn prose(seed: usize, bytes: usize) -> String {
    let mut random = StdRng::seed_from_u64(seed as u64);
    let character = |at: usize| match random.random_range(b'a'..=b'z' + 5) {
        _ if at % 64 == 63 || at + 1 == bytes => '\n',
        letter @ ..=b'z' => char::from(letter),
        _ => ' ',
    };
    (0..bytes).map(character).collect()
}
