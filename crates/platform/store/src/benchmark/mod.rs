//! The benchmark's statements. No service runs them: they are here so that they are checked against
//! the schema with all the others.

pub mod counts;
pub mod history;
