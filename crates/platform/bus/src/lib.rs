//! gRPC over core NATS, underneath tonic's generated clients and servers.
//!
//! [`Bus::channel`] gives what a generated client needs, and [`Bus::serve`] serves generated
//! servers, with calls spread over all replicas. Streams run both ways at once, under flow control.
//!
//! - **Who calls** is part of the subject, so the NATS permissions that [`access`] writes are the
//!   access list.
//! - **Nobody names an address.** Both sides derive a call's subjects from the one that opened it.
//!   Reply subjects are never followed, so neither side can aim the other's messages.
//! - **A broken call is an error on both sides**, never a clean end. A lost frame, a lost
//!   connection and a dead or silent peer are all `Unavailable`.
//! - **Nothing is retried.** After `Unavailable`, the handler may or may not have run.
//!
//! This crate knows nothing of Airlock's own services or messages.

pub mod access;
mod channel;
mod connection;
mod deadline;
mod frame;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod incoming;
mod link;
mod options;
mod outgoing;
mod server;
mod subject;
mod trace;

pub use channel::Channel;
pub use connection::{Bus, Error};
pub use options::{Limits, Options};
pub use server::Serving;
pub use subject::InvalidName;
