//! Test suites, as pure functions: which files and tests a change touches, how to make a test
//! command give a result for each test, and what those results show.
//!
//! Paths are from the top of the repository. All that a test run leaves is untrusted, and so is any
//! name that is read from it. [`survey`] and [`with_tests_of`] run parsers that are written in C, so
//! a service has the toolbox call them.

mod command;
mod judge;
mod language;
mod near;
mod paths;
mod results;
mod role;
mod runners;
mod source;
mod suite;

pub use judge::{Comparison, compare};
pub use near::tests_using;
pub use results::{Captured, Case, Ending, Results, Status};
pub use role::{Role, role_of};
pub use source::{ChangedFile, Edit, TestName, needs_text, survey, with_tests_of};
pub use suite::{Invocation, REPORT, Reports, Suite};
