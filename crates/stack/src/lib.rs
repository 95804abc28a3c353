//! A whole Airlock on one machine: its secrets, a private Postgres and NATS, and the five services
//! as real processes. It knows nothing of the simulator, and no service links it.

mod confinement;
mod folder;
mod leftovers;
pub mod provision;
mod service;
pub mod settings;
mod stack;
mod supervisor;

pub use confinement::Confinement;
pub use folder::{programs_folder, scratch_folder};
pub use leftovers::ClaimedFolder;
pub use service::{Service, path as service_program};
pub use stack::{Options, Stack};
pub use supervisor::{Event, Launch, Supervisor};
