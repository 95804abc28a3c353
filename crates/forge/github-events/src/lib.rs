//! GitHub's webhook format. It holds no credential and does no I/O, so ingest, gate and the command
//! line may all link it.
//!
//! Ingest checks a [`Signature`], and gate [parses](parse) the payload into an event that belongs
//! to no forge. No other code knows what GitHub's webhooks look like.

mod anchor;
mod export;
mod names;
mod payload;
mod signature;

pub use anchor::comment_at_anchor;
pub use export::export;
pub use names::{CI_EVENT, DELIVERY_HEADER, EVENT_HEADER, EVENTS, SIGNATURE_HEADER, event_name};
pub use payload::{Account, Unreadable, is_handled, parse, repository_number};
pub use signature::Signature;
