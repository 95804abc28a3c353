//! What the model is told about its sandbox, so that it spends no calls finding out.

use std::time::Duration;

use airlock_config::{Profile, Verify};
use airlock_sandbox::Instructions;

pub(crate) fn for_model(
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
    notes.extend(profile.verify.iter().map(about_verify));
    if profile.verify.is_empty() {
        notes.push("No verify command is configured: test your change yourself.".to_owned());
    }
    if let Some(Instructions { path, truncated: true, .. }) = instructions {
        notes.push(format!("Only the start of {path} is shown. Read the file for the rest."));
    }
    notes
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
