//! One page that needs nothing else. The template escapes all text, and the page's content security
//! policy allows nothing but its own style sheet, so an escaping mistake could still load nothing.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest as _, Sha256};

use super::view::View;

const STYLE: &str = include_str!("../../templates/report.css");

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    view: &'a View,
    style: &'a str,
    style_hash: String,
}

pub(super) fn render(view: &View) -> askama::Result<String> {
    Report { view, style: STYLE, style_hash: BASE64_STANDARD.encode(Sha256::digest(STYLE)) }
        .render()
}
