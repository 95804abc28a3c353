//! GitHub's side of `airlock doctor` and `airlock init`. It only reads, and needs no database.

mod line;
mod repository;
mod source;
mod webhook;

use std::sync::Arc;

use airlock_config::Config;
use airlock_github::{App, Mirror};
use airlock_proto::v1::{DoctorLine as Line, DoctorResponse};

pub(crate) use self::source::default_head;
use crate::context::ConfiguredRepo;
use self::line::or_failed;

pub(crate) async fn doctor(app: &App, mirror: &Mirror, config: &Arc<Config>) -> DoctorResponse {
    let mut found = DoctorResponse { machine: airlock_runtime::machine(), ..Default::default() };
    found.lines.push(landlock(airlock_quarantine::landlock_available()));
    let info = match app.info().await {
        Ok(info) => info,
        Err(error) => {
            let remedy = "Check `github.app_id`, publisher's app.pem, and `github.api_url`, \
                          `github.proxy` and `github.ca_file`. The repositories were not checked.";
            found.lines.push(Line::fail("app", error, remedy));
            return found;
        }
    };
    found.lines.push(match info.slug.eq_ignore_ascii_case(&config.github.bot) {
        true => Line::pass("app", format!("GitHub takes the key, as @{}.", info.slug)),
        false => Line::fail(
            "app",
            format!("The App is @{}, but Airlock answers to @{}.", info.slug, config.github.bot),
            format!("Set `github.bot = \"{}\"`.", info.slug),
        ),
    });
    found.lines.push(or_failed("webhook", webhook::check(app, &info, config).await));
    for repo in config.repos.iter().filter_map(|repo| ConfiguredRepo::find(app, config, repo.id)) {
        let (mut lines, jobs) = repository::check(app, mirror, &repo).await;
        // A single line says that the repository cannot be reached.
        if lines.len() > 1 {
            let checked = source::check(mirror, &repo).await;
            let line = checked.map(|(line, files)| {
                found.dependency_files.push(files);
                line
            });
            lines.push(or_failed(source::CHECK, line));
        }
        let name = if repo.name().is_empty() { repo.id().to_string() } else { repo.name().into() };
        found.lines.extend(lines.into_iter().map(|line| line.about(&name)));
        found.jobs.extend(jobs);
    }
    found
}

fn landlock(available: bool) -> Line {
    match available {
        true => Line::pass("landlock", "The git that reads a bundle cannot read the App's key."),
        false => Line::confirm(
            "landlock",
            "Publisher's kernel has no Landlock, so a flaw in git could expose the App's key.",
            "Run publisher on Linux 5.13 or later with Landlock enabled, or accept that risk.",
        ),
    }
}

