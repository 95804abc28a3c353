//! Asks the approvers, by name, for a decision on a command.

use airlock_domain::Digest;
use airlock_markdown::{code_block, exact};
use airlock_proto::v1::CommandCard;
use chrono::DateTime;

use super::voice::{Voice, any_of, mention, name, paragraphs, show, withheld};

/// Nobody should approve a command that they saw only a part of.
const MAX_COMMAND_CHARS: usize = 8_000;

/// `None` for a card that nobody could act on.
pub(crate) fn command_card(card: &CommandCard, voice: &Voice<'_>) -> Option<String> {
    let (task, command, code) = (card.task_id.parse().ok()?, card.command.as_ref()?, &card.code);
    if code.len() != Digest::CODE_LEN || !code.bytes().all(|b| b.is_ascii_hexdigit()) {
        return None;
    }
    let expiry = DateTime::from_timestamp(card.expires_at, 0)?.format("%F %R UTC");

    let mut line = command.argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    if !command.directory.is_empty() {
        line = format!("cd {}\n{line}", quoted(&command.directory));
    }
    let block = code_block("text", &line);
    let shown = if voice.guarded {
        withheld("the command", &task)
    } else if command.argv.iter().chain([&command.directory]).any(|word| has_credential(word)) {
        // Redacting it would hide a part of what is approved.
        format!(
            "It has what looks like a credential. An operator can read it with {}.",
            show(&task)
        )
    } else if block.chars().count() > MAX_COMMAND_CHARS {
        format!("It is too long to show here. An operator can read it with {}.", show(&task))
    } else {
        block
    };
    Some(paragraphs([
        format!(
            "**May I run a command?** It needs a decision from {}, for task `{task}`, asked by {}.",
            any_of(&card.approvers, mention),
            name(card.requester.as_ref()?)
        ),
        shown,
        format!(
            "Write {} to let it run once in the sandbox, or {}. This expires at {expiry}.",
            voice.order(&format!("approve {code}")),
            voice.order(&format!("reject {code} <why>"))
        ),
    ]))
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
