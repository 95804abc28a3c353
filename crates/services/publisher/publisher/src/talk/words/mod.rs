//! The text of gate's reports. Pure functions from facts to Markdown.

mod command_card;
mod notice;
mod sandbox_warning;
mod status;
mod untrusted;
mod voice;

pub(crate) use self::command_card::command_card;
pub(crate) use self::notice::notice;
pub(crate) use self::sandbox_warning::sandbox_warnings;
pub(crate) use self::status::{quotes_the_model, status};
pub(crate) use self::voice::{Voice, counted, grouped};

