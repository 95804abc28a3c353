//! Holds a command's output as it arrives, in bounded memory.

use std::io::{self, Write};

use super::excerpt;

const END_BYTES: usize = 2 << 20;
const MAX_SAVED_BYTES: usize = 256 << 10;
const MAX_SAVED_LINE_BYTES: usize = 1000;

/// Both ends of the output, and the failures from between them.
#[derive(Default)]
pub(crate) struct Spool {
    head: Vec<u8>,
    saved: Vec<u8>,
    tail: Vec<u8>,
    dropped: usize,
}

impl Spool {
    pub(crate) fn into_bytes(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            let note = format!("\n[... {} bytes left out ...]\n", self.dropped);
            self.head.extend([note.as_bytes(), &self.saved].concat());
        }
        self.head.append(&mut self.tail);
        self.head
    }

    fn drop_middle(&mut self) {
        let line_end =
            self.tail[..END_BYTES].iter().rev().take(1 << 16).position(|&it| it == b'\n');
        let middle = &self.tail[..END_BYTES - line_end.unwrap_or_default()];
        for line in excerpt::failures(middle) {
            if self.saved.len() > MAX_SAVED_BYTES {
                break;
            }
            let line = middle[line].trim_ascii_end();
            self.saved.extend([&line[..line.len().min(MAX_SAVED_LINE_BYTES)], b"\n"].concat());
        }
        let length = middle.len();
        self.dropped += length;
        self.tail.drain(..length);
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (head, tail) = bytes.split_at(bytes.len().min(END_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        while self.tail.len() > 2 * END_BYTES {
            self.drop_middle();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
