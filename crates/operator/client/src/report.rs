//! `airlock report`: figures from Postgres, formatted once and then rendered for a terminal or a browser.

mod html;
mod terminal;
mod view;

use std::io::Write as _;
use std::path::PathBuf;

use airlock_command::context::Context;
use airlock_command::deployment::Deployment;
use airlock_command::exit::{OrBadInput as _, Outcome, Status};
use airlock_command::files::AtomicFile;
use airlock_command::humanize;
use airlock_store::tables::overview;
use anyhow::Context as _;
use chrono::{DateTime, Utc};

use self::view::View;

#[derive(clap::Args)]
pub struct Arguments {
    /// A day such as 2026-01-31, or a time ago
    #[arg(long, value_name = "WHEN", default_value = "30days", value_parser = humanize::parse_since)]
    since: DateTime<Utc>,
    /// Also write the report as one self-contained page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub async fn run(Arguments { since, html }: Arguments, context: &Context) -> Outcome {
    let deployment = Deployment::of(context)?;
    let draft = html.as_deref().map(AtomicFile::of).transpose().or_bad_input()?;
    let figures = overview::figures(deployment.database().await?, since).await?;
    let view = View::of(&figures, &deployment.config);
    if let Some(mut draft) = draft {
        draft.file.write_all(html::render(&view)?.as_bytes()).context("cannot write the page")?;
        draft.finish()?;
    }
    context.output.result(&figures, |page| terminal::write(page, &view))?;
    if let Some(path) = html {
        context.output.note(format_args!("Wrote {}.", path.display()));
    }
    Ok(Status::Fine)
}
