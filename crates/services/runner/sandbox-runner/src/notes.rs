//! What the model is told about its sandbox, so that it spends no calls finding out.

use std::time::Duration;

use airlock_config::{Profile, Source, Verify};
use airlock_markdown::inbound::quote;
use airlock_proto::v1::sandbox_warning::Kind;
use airlock_proto::v1::source_response::Header;
use airlock_sandbox::Instructions;

use crate::provision::Problem;

const MAX_LISTED: usize = 20;

pub(crate) fn about_sandbox(
    profile: &Profile,
    command_time: Duration,
    instructions: Option<&Instructions>,
) -> Vec<String> {
    let mut notes = vec![
        format!(
            "The sandbox has no network, so nothing can be installed, and an allowed program may \
             be missing. A command may take up to {} seconds, and nothing that it started \
             outlives it.",
            command_time.as_secs()
        ),
        profile.commands.summary(),
    ];
    notes.extend(profile.services.iter().map(|service| {
        format!(
            "The service {} runs on this sandbox's loopback, and outlives your commands.",
            service.name
        )
    }));
    if profile.format.iter().flatten().next().is_some() {
        notes.push("When you finish, the files that you changed are formatted for you.".to_owned());
    }
    notes.extend(profile.verify.iter().flatten().map(about_verify));
    if profile.verify.iter().flatten().next().is_none() {
        notes.push("No verify command is configured: test your change yourself.".to_owned());
    }
    if let Some(Instructions { path, truncated: true, .. }) = instructions {
        notes.push(format!("Only the start of {path} is shown. Read the file for the rest."));
    }
    notes
}

/// A repository chose these paths, so they are quoted as data.
pub(crate) fn about_source(source: &Header, settings: &Source) -> Vec<String> {
    let listed = |intro: &str, lines: Vec<String>| {
        let more = lines.len().checked_sub(MAX_LISTED + 1).map(|n| format!("and {} more", n + 1));
        let lines: Vec<_> = lines.into_iter().take(MAX_LISTED).chain(more).collect();
        (!lines.is_empty()).then(|| format!("{intro}\n{}", quote("paths", &lines.join("\n"))))
    };
    let fixed = source.submodules.iter().chain(&source.large_files).map(|it| it.path.clone());
    let conflicts = source.merge.iter().flat_map(|merge| merge.conflicts.clone());
    let notes = [
        listed(
            "The merge has conflicts in these files. Most hold markers; for a binary, deleted or \
             renamed file, check which version git kept:",
            conflicts.collect(),
        ),
        listed(
            "These could not be supplied. Say so if it keeps you from testing:",
            source.gaps.iter().map(|gap| format!("{}: {}", gap.path, gap.why)).collect(),
        ),
        listed(
            "These are submodules or LFS files. An edit in them is never proposed:",
            fixed.collect(),
        ),
        (!settings.withhold.is_empty()).then(|| {
            format!(
                "The operator withholds these paths: {}. They are in the repository but not in \
                 your checkout, and you cannot read, create or change them.",
                settings.withhold.patterns().join(", ")
            )
        }),
        listed(
            "These files hold credentials, so they are in the repository but not in your checkout. \
             You cannot read or change them. If the tests need one, say that the profile's \
             `source.supply` must name it:",
            source.withheld_paths.iter().filter(|path| !settings.lists(path)).cloned().collect(),
        ),
        (!source.shallow.is_empty()).then(|| {
            format!(
                "History is cut after {} generations, where `git blame` ends.",
                settings.history
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}

pub(crate) fn about_problem(Problem { sandbox_warning, output }: &Problem) -> String {
    let subject = &sandbox_warning.subject;
    match sandbox_warning.kind() {
        Kind::StaleImage => format!(
            "The image is stale: it was built for another version of {subject:?}. If a dependency \
             is missing, that is why. Say so, and do not work around it."
        ),
        Kind::Environment => format!(
            "The environment is incomplete. Say so if that keeps you from testing.\n{}",
            quote("cause", subject)
        ),
        Kind::ServiceFailed => {
            format!("The service {subject} did not start.\n{}", quote("its log", output))
        }
        _ => format!("The set-up command {subject} failed.\n{}", quote("its output", output)),
    }
}

fn about_verify(Verify { run, paths }: &Verify) -> String {
    let condition = paths.as_ref().map_or_else(String::new, |paths| {
        format!(" if you changed any of {}", paths.patterns().join(", "))
    });
    format!(
        "When you finish, {} must pass{condition}. It runs in a fresh sandbox with your changed \
         files and without ignored ones. You may run it yourself first.",
        serde_json::json!(run)
    )
}
