//! From a finished run to a pull request, a hold or a refusal. One world serves several requests.

mod approvals;
mod cards;
mod checks;
mod dumpable;
mod exposure;
mod follow_ups;
mod hook;
pub(crate) mod job;
mod moved;
mod outbox;
mod protection;
