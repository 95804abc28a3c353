//! The `runs` table.

mod operator;
mod find;
mod lifecycle;
mod publisher;
mod queue;
mod row;
mod stop;
mod upkeep;

pub use operator::*;
pub use find::*;
pub use lifecycle::*;
pub use publisher::{is_leased, last_pushed_commit};
pub use queue::*;
pub use stop::*;
pub use upkeep::*;
