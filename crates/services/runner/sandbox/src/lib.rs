//! The host's side of a sandbox. A [`Backend`] starts a confined `airlock-toolbox`, and the
//! [`Sandbox`] it returns is a typed client that takes everything from inside to be hostile.
//! There is no unsandboxed mode. A [`Probe`] shows that the confinement holds.

mod backend;
mod bubblewrap;
mod channel;
mod check;
mod containment;
mod docker;
mod error;
mod kubernetes;
mod layers;
mod loosening;
mod probe;
mod process;
mod proxy;
mod sandbox;
mod spec;
pub mod testing;
mod toolbox;
mod tunnel;

pub use airlock_toolbox::layer::Slot;
pub use airlock_toolbox::{
    Change, Facts, FileWarning, Instructions, Layout, Outcome, Placed, Service, Severity, Tool,
};
pub use backend::Backend;
pub use bubblewrap::BubblewrapOptions;
pub use check::{Check, Finding};
pub use docker::DockerOptions;
pub use error::Error;
pub use layers::{BuildLock, Draft, Layer, LayerStore, Layers};
pub use probe::{Control, ControlOutcome, Probe, Report};
pub use proxy::EngineProxy;
pub use sandbox::{Bundle, FetchSandbox, Sandbox, StepOutcome};
pub use spec::{Limits, Spec};
pub use toolbox::Toolbox;
pub use tunnel::Tunnel;
