//! The `tasks` table. A task is one piece of work, with one branch and one pull request.

mod operator;
mod intake;
mod pull_requests;

pub use operator::*;
pub use intake::*;
pub use pull_requests::*;
