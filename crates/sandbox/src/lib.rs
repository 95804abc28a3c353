//! The host's side of a sandbox. A [`Backend`] starts a confined `airlock-toolbox`, and the
//! [`Sandbox`] it returns is a typed client that takes everything from inside to be hostile.
//! There is no unsandboxed mode.

mod backend;
mod bubblewrap;
mod channel;
mod containment;
mod docker;
mod error;
mod process;
mod sandbox;
mod spec;
pub mod testing;
mod toolbox;

pub use airlock_toolbox::{Change, Facts, Instructions, Outcome, Tool};
pub use backend::Backend;
pub use bubblewrap::BubblewrapOptions;
pub use docker::DockerOptions;
pub use error::Error;
pub use sandbox::{Bundle, Sandbox};
pub use spec::{Limits, Spec};
pub use toolbox::Toolbox;
