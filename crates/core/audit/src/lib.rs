//! The audit log's format, with no I/O: what is hashed, signed and encrypted, and how an export is
//! written and verified.
//!
//! `docs/audit.md` specifies format 1. Exports outlive releases, so nothing that it specifies may
//! change: a new format gets a new number, and this one stays readable.

mod chain;
mod details;
mod keys;
mod line;
mod signing;
mod verify;

pub use chain::{BadHead, Event, Head};
pub use details::{DetailsKey, EncryptError, Recipient};
pub use keys::KeyError;
pub use line::{Line, MAX_LINE_BYTES, Record, Unreadable};
pub use signing::{Seal, Signer, SigningKey};
pub use verify::{Broken, Flaw, Verified, Verifier};
