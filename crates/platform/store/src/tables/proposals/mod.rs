//! The `proposals` table: publisher's outbox of changes, one row for each run that submitted one.

mod history;
mod holds;
mod operator;
mod outbox;
mod outcomes;
mod state;
mod submit;

pub use history::{
    LastPublished, QueueDepths, commits_of, empty_old, last_published, queue_depths,
};
pub use holds::{
    ByCode, LastHold, Locked, NewHold, OpenCard, Stale, approve, hold, lock_by_code, lock_stale,
    lock_unfinished, set_dropped, unfinished,
};
pub use operator::{ForReview, for_review, proof};
pub use outbox::{Leased, delay, rebase, reserve_today, reserved_today, set_published};
pub use outcomes::{Unsettled, retry_settling, set_outcome, set_settled, take_unsettled};
pub use state::ProposalState;
pub use submit::{NewProposal, Submitted, insert, submitted};
