//! Examines a change, holds it for a person where a rule says so, and pushes it: the security core.

mod approval;
pub(crate) mod ci;
pub(crate) mod examine;
pub(crate) mod holds;
pub(crate) mod outbox;
mod outcome;
pub(crate) mod submit;
mod words;
