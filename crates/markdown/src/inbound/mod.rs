//! Text on its way to a model, which should read only what a person saw.

mod canary;
mod characters;
mod markup;
mod quote;
mod tags;

pub use canary::{Signal, canary};
pub(crate) use markup::hidden_markup;
pub use quote::quote;

use crate::{document, edits::settle};

/// Stands in for a text that is too large or too intricate to check.
pub const LEFT_OUT: &str = "(This text was left out: it is too large or too intricate to check.)";

/// `text` without what GitHub hides from a reader. All else is kept byte for byte.
pub fn sanitize(text: &str) -> String {
    let visible = settle(&text.replace('\0', "\u{FFFD}"), |text| {
        document::read(text, |document| {
            // Markup goes first: without an invisible character, a comment might become code.
            let markup = hidden_markup(document);
            let edits = if markup.is_empty() { characters::hidden(document) } else { markup };
            Some(edits.apply(text))
        })
    });
    visible.unwrap_or_else(|| LEFT_OUT.to_owned())
}
