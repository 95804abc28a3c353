//! What holds for any input. Property tests and the targets in `fuzz/` both check it.

use std::collections::HashSet;

use airlock_domain::Provider;

use super::{CallIds, Draft, MAX_PARTS, assembler};
use crate::Conversation;
use crate::exchange::deliver;
use crate::meter::Meter;
use crate::sse::{Event, Reader};

/// How a stream is split changes nothing. In each format, it gives an error or a turn whose calls
/// can be told apart and answered.
pub fn stream(bytes: &[u8]) {
    let whole = events(bytes, usize::MAX);
    for size in [1, 2 + bytes.len() % 13] {
        assert_eq!(events(bytes, size), whole);
    }
    let Some(events) = whole else { return };
    for provider in [Provider::Anthropic, Provider::OpenAiChat, Provider::OpenAiResponses] {
        let Some(Draft { calls, text, .. }) = assemble(provider, &events) else { continue };
        assert!(crate::markup::words(&text, &["read"]).is_none_or(|it| it.len() <= text.len()));
        let ids: HashSet<_> = calls.iter().map(|call| call.id.as_str()).collect();
        assert!(ids.len() == calls.len() && !ids.contains("") && calls.len() <= MAX_PARTS);
        assert!(calls.iter().flat_map(|call| &call.arguments).all(|value| value.is_object()));
    }
}

fn events(bytes: &[u8], piece_bytes: usize) -> Option<Vec<Event>> {
    let (mut reader, mut events) = (Reader::new(1024), Vec::new());
    for piece in bytes.chunks(piece_bytes) {
        events.extend(reader.feed(piece).ok()?);
    }
    events.extend(reader.finish());
    Some(events)
}

fn assemble(provider: Provider, events: &[Event]) -> Option<Draft> {
    let (mut assembler, mut meter) = (assembler(provider), Meter::default());
    for event in events {
        deliver(event, assembler.as_mut(), &mut meter).ok()?;
        if assembler.is_done() {
            break;
        }
    }
    assembler.finish(&mut CallIds::after(&Conversation::new("", Vec::new(), "Go."))).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    /// Whole events of all three formats, to be put in any order.
    const EVENTS: &[&str] = &[
        r#"{"type":"message_start","message":{"usage":{"input_tokens":18446744073709551615}}}"#,
        r#"{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a"}}"#,
        r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a"}}"#,
        r#"{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"[]"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"}}"#,
        r#"{"type":"message_stop"}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"é","arguments":"{"}}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":9,"id":"a","function":{"arguments":"}"}}]}}]}"#,
        r#"{"choices":[{"delta":7,"finish_reason":"tool_calls"}]}"#,
        r#"{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a"}}"#,
        r#"{"type":"response.completed","response":{"status":"completed"}}"#,
        "[DONE]",
        "null",
    ];

    proptest! {
        #[test]
        fn holds_for_events_in_any_order(events in vec(select(EVENTS), 0..12)) {
            super::stream(format!("data: {}", events.join("\r\n\r\ndata: ")).as_bytes());
        }
    }
}
