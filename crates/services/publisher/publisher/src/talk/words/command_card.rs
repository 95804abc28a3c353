//! Asks the approvers, by name, for a decision on a command.

use airlock_markdown::{code_block, exact};
use airlock_report::CommandCard;

use super::phrases::{Renderer, any_of, mention, name, paragraphs, show, withheld};

/// Nobody should approve a command that they saw only a part of.
const MAX_COMMAND_CHARS: usize = 8_000;

pub(super) fn command_card(card: &CommandCard, renderer: &Renderer<'_>) -> String {
    let CommandCard { task, requester, command, code, approvers, expires_at } = card;
    let expiry = expires_at.format("%F %R UTC");

    let mut line = command.argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    if !command.directory.is_empty() {
        line = format!("cd {}\n{line}", quoted(&command.directory));
    }
    let block = code_block("text", &line);
    let shown = if renderer.withhold_model_text {
        withheld("the command", task)
    } else if command.argv.iter().chain([&command.directory]).any(|word| has_credential(word)) {
        // Redacting it would hide a part of what is approved.
        format!("It has what looks like a credential. An operator can read it with {}.", show(task))
    } else if block.chars().count() > MAX_COMMAND_CHARS {
        format!("It is too long to show here. An operator can read it with {}.", show(task))
    } else {
        block
    };
    paragraphs([
        format!(
            "**May I run a command?** It needs a decision from {}, for task `{task}`, asked by {}.",
            any_of(approvers, mention),
            name(requester)
        ),
        shown,
        format!(
            "Write {} to let it run once in the sandbox, or {}. This expires at {expiry}.",
            renderer.bot_command(&format!("approve {code}")),
            renderer.bot_command(&format!("reject {code} <why>"))
        ),
    ])
}

fn has_credential(word: &str) -> bool {
    airlock_redact::find(word).next().is_some()
}

/// As a shell would need it, so that a reader sees where each argument ends.
fn quoted(argument: &str) -> String {
    let plain = argument.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./=:,+%".contains(&b));
    match plain && !argument.is_empty() {
        true => argument.to_owned(),
        false if !exact::is_plain(argument) => {
            format!("$'{}'", exact::escape(argument.as_bytes()).replace('\'', r"\'"))
        }
        false => format!("'{}'", argument.replace('\'', r"'\''")),
    }
}
