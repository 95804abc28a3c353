//! How an event that publisher found travels to gate or to the command line.

use airlock_policy::event::Event;
use airlock_proto::v1;

/// Gate drops an event whose `id` it has had before.
pub(super) fn message(id: String, event: &Event) -> v1::FoundEvent {
    v1::FoundEvent { id, json: serde_json::json!(event).to_string().into(), opening: None }
}
