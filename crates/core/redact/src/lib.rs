//! Finds well-known formats of credentials in text, and redacts them.
//!
//! This is a backstop against accidents. It knows a short list of formats, does not guess
//! from entropy, and does not see a secret that was encoded or split on purpose.

mod placeholder;
mod redact;
mod rules;

pub use redact::{REDACTED, Redactor};
pub use rules::{Found, find};
