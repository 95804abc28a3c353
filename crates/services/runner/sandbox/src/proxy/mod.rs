//! A proxy between a runner and a Docker engine, whose socket is as good as root on its machine.
//! It starts bubblewrap too, for a runner whose confinement forbids mounts.
//!
//! It does not filter the engine's API, it replaces it. A runner can ask for a sandbox of one of
//! the operator's profiles, with layers that it has sent, speak to that sandbox and end it. The proxy writes the container's
//! specification itself, so there is no request that could name a mount, a privilege, a command
//! or another container.

mod admission;
mod client;
mod layers;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use self::client::Client;
pub use self::server::EngineProxy;
