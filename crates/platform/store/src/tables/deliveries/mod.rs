//! The `deliveries` table.

mod operator;
mod upkeep;

pub use operator::*;
pub use upkeep::*;
