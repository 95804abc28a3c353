//! The `parsed` column.
//!
//! `jsonb` refuses NUL, and [`Versioned`] would replace it. But confirmation compares an event's
//! text with the forge's, and would take that for an edit. So NUL is escaped here, without loss.

use airlock_policy::event::Event;
use serde_json::Value;

use crate::column::{Unreadable, Versioned};

/// U+2400, the symbol for NUL. Followed by `0` it stands for NUL, and doubled for itself.
const ESCAPE: char = '\u{2400}';

pub(super) fn encode(event: &Event) -> sqlx::Result<Versioned<Value>> {
    let json = serde_json::to_value(event).map_err(|error| sqlx::Error::Encode(error.into()))?;
    Ok(Versioned(map_strings(json, escape)))
}

pub(super) fn decode(stored: Value) -> Result<Event, Unreadable> {
    Versioned::from_json(map_strings(stored, unescape)).map(|Versioned(event)| event)
}

fn map_strings(value: Value, map: fn(&str) -> String) -> Value {
    match value {
        Value::String(text) if text.contains(['\0', ESCAPE]) => Value::String(map(&text)),
        Value::Array(items) => items.into_iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key, map_strings(value, map))).collect()
        }
        other => other,
    }
}

fn escape(text: &str) -> String {
    text.replace(ESCAPE, &format!("{ESCAPE}{ESCAPE}")).replace('\0', &format!("{ESCAPE}0"))
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    let next = || match chars.next()? {
        ESCAPE => Some(if chars.next() == Some('0') { '\0' } else { ESCAPE }),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use airlock_domain::{RepoId, Thread};
    use airlock_policy::event::EventKind;

    use super::*;

    #[test]
    fn any_text_is_stored_without_nul_and_reads_back_exactly() {
        let thread = Thread { repo: RepoId::github(5), number: 7 };
        for text in ["plain", "\0", "a\0\0b", "\u{2400}0", "\u{2400}\0\u{2400}", "\u{fffd}"] {
            let mut event = Event::checked(thread, "7-a".parse().unwrap());
            event.kind = EventKind::Commented { id: 1, text: text.into() };
            event.snapshot.title = text.into();

            let Versioned(mut stored) = encode(&event).unwrap();
            assert!(!stored.to_string().contains(r"\u0000"), "{text:?}");
            stored["v"] = 1.into();
            assert_eq!(decode(stored).unwrap(), event);
        }
    }
}
