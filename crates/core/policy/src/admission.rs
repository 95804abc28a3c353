//! Who may start work.

use airlock_domain::Person;
use airlock_markdown::inbound;

use crate::event::{Event, EventKind, Ignored, Sender};
use crate::order::{Order, Ruling};
use crate::{Access, Mode, Policy};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Ignore(Ignored),
    /// An allowed person asked for work.
    Accept(Person, Trigger),
    /// An allowed person wrote something that a rule may match.
    Assess(Assessable),
    /// A permitted person gave an order about work that exists.
    Obey(Person, Command),
    /// A known person gave an order that they may not give, or not in that form.
    Refuse(Refusal),
    /// The thread was closed, by anyone: its work stops.
    Closed,
    /// One of our pull requests got a review that asks for nothing.
    Reviewed,
    /// CI may have finished on one of our pull requests. Only the forge can say how.
    Checked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Mention,
    Label,
    Assignment,
    ChangesRequested,
    /// `update`, on one of our pull requests.
    Update,
}

impl Trigger {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mention => "mention",
            Self::Label => "label",
            Self::Assignment => "assignment",
            Self::ChangesRequested => "changes-requested",
            Self::Update => "update",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Continue,
    Retry,
    Stop,
    Pause,
    Halt,
    Decide(Ruling),
}

impl Command {
    /// Such a command needs no confirmation from the forge, and does not wait its turn.
    pub fn only_stops_work(&self) -> bool {
        matches!(self, Self::Stop | Self::Pause | Self::Halt)
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Continue => "continue",
            Self::Retry => "retry",
            Self::Stop => "stop",
            Self::Pause => "pause",
            Self::Halt => "halt",
            Self::Decide(Ruling { approve: true, .. }) => "approve",
            Self::Decide(Ruling { approve: false, .. }) => "reject",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NotAnOperator,
    NotAnApprover,
    /// They are listed, but cannot write to the repository.
    NoWriteAccess,
    CodeMissing,
    /// Lifting a halt is not left to whoever can write a comment.
    ResumeByComment,
    /// What they saw or wrote can no longer be told.
    Edited,
}

impl Refusal {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotAnOperator => "not-an-operator",
            Self::NotAnApprover => "not-an-approver",
            Self::NoWriteAccess => "no-write-access",
            Self::CodeMissing => "code-missing",
            Self::ResumeByComment => "resume-by-comment",
            Self::Edited => Ignored::Edit.as_str(),
        }
    }
}

/// An event that the model may be asked about. Only [`decide`] builds one, and only for an allowed
/// person, so no answer of the model can admit a stranger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assessable {
    author: Person,
    text: String,
}

impl Assessable {
    pub fn author(&self) -> &Person {
        &self.author
    }

    /// What the model is shown: the event without its hidden content.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The most of an event that goes into an assessment.
const MAX_ASSESSED_BYTES: usize = 16_000;

/// Decides what an event may do. `bot` is the App's slug, and `access` is the sender's.
pub fn decide(event: &Event, policy: &Policy, bot: &str, access: Access) -> Decision {
    let with = |access| as_written(event, policy, bot, access);
    let decision = match access {
        // Someone on a list is told why, and can still stop work.
        Access::NoWrite => match with(Access::Unknown) {
            Decision::Obey(person, order) if order.only_stops_work() => {
                Decision::Obey(person, order)
            }
            Decision::Accept(..) | Decision::Obey(..) => Decision::Refuse(Refusal::NoWriteAccess),
            _ => with(access),
        },
        Access::Write | Access::Unknown => with(access),
    };
    match decision {
        decision if !event.edited_since => decision,
        Decision::Accept(..) | Decision::Obey(..) | Decision::Refuse(_) => {
            Decision::Refuse(Refusal::Edited)
        }
        Decision::Assess(_) => Decision::Ignore(Ignored::Edit),
        decision => decision,
    }
}

fn as_written(event: &Event, policy: &Policy, bot: &str, access: Access) -> Decision {
    match event.kind {
        EventKind::Closed => return Decision::Closed,
        EventKind::Checked => return Decision::Checked,
        _ => {}
    }
    let sender = match &event.sender {
        Sender::Person(person) => person,
        Sender::Bot => return Decision::Ignore(Ignored::BotSender),
        Sender::Ghost => return Decision::Ignore(Ignored::GhostSender),
    };
    let allowed = policy.may_ask(sender.id, access);
    let accept = |trigger| match allowed {
        true => Decision::Accept(sender.clone(), trigger),
        false => Decision::Ignore(Ignored::Stranger),
    };
    match order_in(event, bot) {
        // In a review, "update this" is about the code.
        Some(Order::Update)
            if allowed
                && event.topic.task.is_some()
                && matches!(event.kind, EventKind::Commented { .. }) =>
        {
            return accept(Trigger::Update);
        }
        Some(Order::Work) if allowed && is_only_praise(event, bot) => {
            return Decision::Ignore(Ignored::Praise);
        }
        Some(order) => return on_order(order, sender, policy, access),
        None => {}
    }
    match &event.kind {
        EventKind::Labeled(label) => match &policy.label {
            Some(ours) if ours.to_lowercase() == label.to_lowercase() => accept(Trigger::Label),
            _ => Decision::Ignore(Ignored::OtherLabel),
        },
        EventKind::Assigned(user) => match &policy.assignee {
            Some(ours) if ours.id == *user => accept(Trigger::Assignment),
            _ => Decision::Ignore(Ignored::OtherAssignee),
        },
        EventKind::Reviewed { changes_requested, .. } if event.topic.task.is_some() => {
            match allowed && *changes_requested {
                true => accept(Trigger::ChangesRequested),
                false => Decision::Reviewed,
            }
        }
        _ if !allowed => Decision::Ignore(Ignored::Stranger),
        _ => unasked(event, sender, policy),
    }
}

/// "@bot looks good, thanks!" on a pull request asks for nothing, and nor does an approval that
/// names the bot in passing.
fn is_only_praise(event: &Event, bot: &str) -> bool {
    const PRAISE: &str = "lgtm looks good great nice perfect thanks thank you thx ty work job well \
                          done to me approved awesome";
    let asks_for_changes =
        matches!(event.kind, EventKind::Reviewed { changes_requested: true, .. });
    let Some(post) = event.post().filter(|_| event.topic.is_pull_request && !asks_for_changes)
    else {
        return false;
    };
    let is_addressed = airlock_markdown::find_request(post, bot).is_some_and(|it| it.opens_line);
    if matches!(event.kind, EventKind::Reviewed { approves: true, .. }) && !is_addressed {
        return true;
    }
    let said = post.to_lowercase().replace(&format!("@{}", bot.to_lowercase()), " ");
    let said = said.replace(['👍', '🎉', '❤', '🚀', '✅', '🙏'], " good ").replace("+1", " good ");
    let mut words =
        said.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).peekable();
    !said.contains('?')
        && words.peek().is_some()
        && words.all(|word| PRAISE.split(' ').any(|praise| praise == word))
}

fn order_in(event: &Event, bot: &str) -> Option<Order> {
    match event.kind {
        // A new issue has no work yet to stop, continue or approve.
        EventKind::Opened => [&event.topic.body, &event.topic.title]
            .into_iter()
            .find_map(|text| Order::find(text, bot))
            .map(
                |order| {
                    if matches!(order, Order::Pause | Order::Halt) { order } else { Order::Work }
                },
            ),
        _ => Order::find(event.post()?, bot),
    }
}

fn on_order(order: Order, sender: &Person, policy: &Policy, access: Access) -> Decision {
    let allowed = policy.may_ask(sender.id, access);
    let approver = policy.may_approve(sender.id, access);
    let operator = policy.is_operator(sender.id);
    let obey = |command| Decision::Obey(sender.clone(), command);
    match order {
        Order::Work | Order::Update if allowed => {
            Decision::Accept(sender.clone(), Trigger::Mention)
        }
        Order::Continue if allowed => obey(Command::Continue),
        Order::Retry if allowed => obey(Command::Retry),
        Order::Stop if allowed || approver || operator => obey(Command::Stop),
        Order::Pause if operator => obey(Command::Pause),
        Order::Halt if operator => obey(Command::Halt),
        Order::Resume if operator || allowed => Decision::Refuse(Refusal::ResumeByComment),
        Order::Pause | Order::Halt if allowed => Decision::Refuse(Refusal::NotAnOperator),
        Order::Decide(ruling) if approver => obey(Command::Decide(ruling)),
        Order::DecideWithoutCode if approver => Decision::Refuse(Refusal::CodeMissing),
        Order::Decide(_) | Order::DecideWithoutCode if allowed => {
            Decision::Refuse(Refusal::NotAnApprover)
        }
        _ => Decision::Ignore(Ignored::MentionFromStranger),
    }
}

fn unasked(event: &Event, author: &Person, policy: &Policy) -> Decision {
    if event.topic.is_pull_request {
        return Decision::Ignore(Ignored::NoMention);
    }
    if policy.mode != Mode::Off && policy.rules.is_empty() {
        return Decision::Ignore(Ignored::NoRules);
    }
    if policy.rules.iter().all(|rule| policy.mode_of(rule) == Mode::Off) {
        return Decision::Ignore(Ignored::ModeOff);
    }
    let (title, visible) = (inbound::sanitize_title, inbound::sanitize_instruction);
    let text = match event.post() {
        Some(post) => visible(post),
        None => format!("{}\n\n{}", title(&event.topic.title), visible(&event.topic.body)),
    };
    match airlock_domain::text::head(text.trim(), MAX_ASSESSED_BYTES) {
        "" => Decision::Ignore(Ignored::NoText),
        text => Decision::Assess(Assessable { author: author.clone(), text: text.to_owned() }),
    }
}

#[cfg(test)]
mod tests;
