//! Real processes, a real Postgres and a real nats-server.

#![allow(clippy::unwrap_used)]

mod process;
mod servers;
