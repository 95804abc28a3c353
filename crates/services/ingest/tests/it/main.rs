//! ingest as GitHub meets it: the real program, with a real Postgres and NATS.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod harness;
mod memory;
mod refusals;
mod storing;
