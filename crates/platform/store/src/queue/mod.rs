//! The leased queue, for every table whose rows are work to do.
//!
//! A table's module supplies two statements: one that takes the next due row under a short lease,
//! and one that [renews](Lease::renew) it. A [`Worker`] takes rows and runs their jobs, [`Lease`]
//! keeps each row while its job runs, and [`Backoff`] says when a failed one is due again. If a
//! replica dies, its leases expire and another replica takes the rows.

mod backoff;
mod lease;
mod worker;

pub use backoff::Backoff;
pub use lease::Lease;
pub use worker::Worker;
