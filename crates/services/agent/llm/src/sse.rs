//! Server-sent events, from bytes that arrive in arbitrary pieces.

use std::mem::take;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) name: String,
    pub(crate) data: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct EventTooLarge;

pub(crate) struct Reader {
    max_event_bytes: usize,
    line: Vec<u8>,
    event: Event,
    after_carriage_return: bool,
}

impl Reader {
    pub(crate) fn new(max_event_bytes: usize) -> Self {
        Self {
            max_event_bytes,
            line: Vec::new(),
            event: Event::default(),
            after_carriage_return: false,
        }
    }

    /// The events that `bytes` completes.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Event>, EventTooLarge> {
        let mut events = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ if self.line.len() + self.event.data.len() >= self.max_event_bytes => {
                    return Err(EventTooLarge);
                }
                _ => self.line.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
        Ok(events)
    }

    /// The last event, if the server left out the blank line after it.
    pub(crate) fn finish(mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_event())
    }

    fn end_line(&mut self) -> Option<Event> {
        if self.line.is_empty() {
            return self.end_event();
        }
        let bytes = take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let (field, value) = line.trim_start_matches('\u{feff}').split_once(':')?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => self.event.name = value.to_owned(),
            "data" => self.event.data.extend([value, "\n"]),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Event> {
        let mut event = take(&mut self.event);
        event.data.pop();
        (!event.data.trim().is_empty()).then_some(event)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    fn read(bytes: &[u8], cuts: &[Index], limit: usize) -> Result<Vec<Event>, EventTooLarge> {
        let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).collect();
        ends.push(bytes.len());
        ends.sort_unstable();
        let (mut reader, mut events, mut start) = (Reader::new(limit), Vec::new(), 0);
        for end in ends {
            events.extend(reader.feed(&bytes[start..end])?);
            start = end;
        }
        events.extend(reader.finish());
        Ok(events)
    }

    fn event() -> impl Strategy<Value = Event> {
        ("[a-z_.]{0,6}", vec("[a-z{é世🦀][ a-z:é世🦀]{0,8}", 1..3))
            .prop_map(|(name, lines)| Event { name, data: lines.join("\n") })
    }

    proptest! {
        #[test]
        fn events_survive_any_split(
            events in vec(event(), 0..5),
            newline in select(vec!["\n", "\r\n", "\r"]),
            noise in select(vec!["", ": keep-alive\n", "\n\n", "id: 7\nretry\n", "data:\n\n"]),
            start in select(vec!["", "\u{feff}"]),
            space in select(vec!["", " "]),
            missing_newlines in 0usize..3,
            cuts in vec(any::<Index>(), 0..30),
        ) {
            let mut text = String::new();
            for Event { name, data } in &events {
                text += &format!("{noise}event:{space}{name}\n");
                text.extend(data.lines().map(|line| format!("data:{space}{line}\n")));
                text += "\n";
            }
            text.truncate(text.len().saturating_sub(missing_newlines));
            let text = format!("{start}{}", text.replace('\n', newline));
            prop_assert_eq!(read(text.as_bytes(), &cuts, 1000), Ok(events));
        }

        #[test]
        fn splits_never_change_how_rubbish_is_read(
            pieces in vec(select(vec![&b"data:"[..], b"event:", b"\r", b"\n", b" x", b"\xff", b"\xc3"]), 0..40),
            cuts in vec(any::<Index>(), 0..30),
        ) {
            let bytes = pieces.concat();
            prop_assert_eq!(read(&bytes, &cuts, 24), read(&bytes, &[], 24));
        }
    }

    #[test]
    fn the_limit_is_on_one_event() {
        assert_eq!(read(&b"data:12345\n\n".repeat(9), &[], 10).unwrap().len(), 9);
        assert_eq!(read(b"data:123456", &[], 10), Err(EventTooLarge));
        assert_eq!(read(&b"data:1\n".repeat(9), &[], 10), Err(EventTooLarge));
    }
}
