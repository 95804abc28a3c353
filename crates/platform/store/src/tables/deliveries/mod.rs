//! The `deliveries` table.

mod upkeep;

pub use upkeep::*;
