//! All that publisher says on GitHub. Pure functions from facts to Markdown.

mod assurances;
pub(crate) mod card;
mod command_card;
pub(crate) mod commit;
pub(crate) mod decision;
mod notice;
mod origin;
pub(crate) mod pull_request;
pub(crate) mod pushed;
mod sandbox_warning;
mod status;
mod untrusted;
mod voice;

pub(crate) use self::command_card::command_card;
pub(crate) use self::notice::notice;
pub(crate) use self::status::{quotes_the_model, status};
pub(crate) use self::voice::Voice;
