//! A private Postgres and NATS in a folder, for `airlock up`, `airlock try` and tests, and the
//! [`Process`] supervisor that runs them and Airlock's own services.
//!
//! Everything listens on loopback only, works as root and as an ordinary user, and dies with the
//! process that started it. Deployed services never link this crate.

mod error;
mod host;
mod nats;
mod output;
mod postgres;
mod process;
mod program;
mod template;

pub use error::Error;
pub use host::on_free_port;
pub use nats::Nats;
pub use postgres::{Durability, Postgres};
pub use process::Process;
pub use program::Program;
pub use rustix::process::Signal;
