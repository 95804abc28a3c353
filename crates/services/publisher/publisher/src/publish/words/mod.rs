//! The text that goes with a proposal. Pure functions from facts to Markdown.

mod assurances;
pub(super) mod card;
pub(super) mod commit;
pub(super) mod decision;
mod origin;
pub(super) mod pull_request;
pub(super) mod pushed;
