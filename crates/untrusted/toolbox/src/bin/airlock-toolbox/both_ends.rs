//! Bounds output as it arrives. The start of a build log says what ran, and its end what failed.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use airlock_domain::text;

/// Reads `source` to its end, keeping at most `max` bytes of text and a note on the rest.
pub(crate) fn read(mut source: impl Read, max: usize) -> String {
    let mut ends = BothEnds::new(max);
    // What arrived before a read failed is still the best account there is.
    let _ = io::copy(&mut source, &mut ends);
    ends.into_text()
}

pub(crate) struct BothEnds {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl BothEnds {
    pub(crate) fn new(max: usize) -> Self {
        Self { half: max / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub(crate) fn into_text(mut self) -> String {
        // Bytes that are not UTF-8 grow when they are replaced, hence the second cut.
        if self.dropped == 0 {
            self.head.extend(self.tail);
            return text::both_ends(&String::from_utf8_lossy(&self.head), self.half * 2);
        }
        let head = String::from_utf8_lossy(&self.head);
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        let (head, tail) = (text::head(&head, self.half), text::tail(&tail, self.half));
        format!("{head}\n[... {} bytes left out ...]\n{tail}", self.dropped)
    }
}

impl Write for BothEnds {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_bytes_give_bounded_text(bytes: Vec<u8>, max in 0usize..80) {
            prop_assert!(read(&bytes[..], max).len() <= max + 40);
        }

        #[test]
        fn it_agrees_with_cutting_the_whole(a in "[a-z]{0,40}", b in "[a-z]{0,40}") {
            let pieces = a.as_bytes().chain(b.as_bytes());
            prop_assert_eq!(read(pieces, 20), text::both_ends(&format!("{a}{b}"), 20));
        }
    }
}
