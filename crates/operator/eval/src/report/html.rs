//! One page that needs nothing else. The template escapes all text, and the page's content security
//! policy allows nothing but its own style sheet.

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest as _, Sha256};

use super::{Report, Row, Standing};

const STYLE: &str = include_str!("../../templates/eval.css");

#[derive(Template)]
#[template(path = "eval.html")]
struct Page<'a> {
    report: &'a Report,
    standings: Vec<&'a Standing>,
    /// For each task, each standing's row.
    tasks: Vec<Vec<&'a Row>>,
    style: &'a str,
    style_hash: String,
}

pub(super) fn render(report: &Report) -> askama::Result<String> {
    let rows = |index| report.standings().filter_map(|it| it.tasks.get(index)).collect();
    Page {
        report,
        standings: report.standings().collect(),
        tasks: (0..report.first.tasks.len()).map(|index: usize| rows(index)).collect(),
        style: STYLE,
        style_hash: BASE64_STANDARD.encode(Sha256::digest(STYLE)),
    }
    .render()
}
