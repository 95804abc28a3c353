//! What a run submits for publishing, and what publisher stores with it.
//!
//! These types are stored as JSON, so their serde form is a stored format: a change to it that old
//! rows would not survive needs a migration.

mod judgement;
mod pull_text;
mod submission;

pub use judgement::{FindingSummary, JudgementSummary};
pub use pull_text::{PullText, ThreadReply};
pub use submission::{Description, Reply, Submission, Verification, VerifyResult};
