//! The bus against a real nats-server. What any gRPC transport must do also runs over HTTP/2, as
//! a control on the tests themselves.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod conformance;
mod failures;
mod permissions;
mod probe;
mod serving;
mod world;
