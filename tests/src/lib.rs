//! What the test suites of this package share.

pub mod records;
