//! Answers to a person who tried to approve or reject a held proposal.

use airlock_markdown::code_span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Approved,
    Rejected,
    /// Rejected with a reason, which starts a run.
    SentBack,
    NotAnApprover,
    InAReview,
    Edited,
    TooOld,
    NoDecision,
    UnknownCode,
    NoLongerHeld,
    Expired,
}

impl Answer {
    pub(crate) fn code(self) -> &'static str {
        self.code_and_sentence().0
    }

    pub(crate) fn sentence(self) -> &'static str {
        self.code_and_sentence().1
    }

    fn code_and_sentence(self) -> (&'static str, &'static str) {
        match self {
            Self::Approved => {
                ("approved", "Approved. The change is checked once more, then pushed.")
            }
            Self::Rejected => ("rejected", "Rejected. Nothing was pushed."),
            Self::SentBack => {
                ("rejected", "Rejected. Nothing was pushed, and your reason goes to a new run.")
            }
            Self::NotAnApprover => (
                "not-an-approver",
                "You are not among this repository's approvers with write access. Ask one of them \
                 to decide.",
            ),
            Self::InAReview => (
                "in-a-review",
                "A review's text cannot hold a decision. Write it in a new comment.",
            ),
            Self::Edited => {
                ("edited", "An edited comment cannot hold a decision. Write it in a new one.")
            }
            Self::TooOld => {
                ("too-old", "That comment is more than three days old. Write a new one.")
            }
            Self::NoDecision => {
                ("no-decision", "That comment holds no decision. Copy the line from the card.")
            }
            Self::UnknownCode => {
                ("unknown-code", "Nothing is held under that code. Copy it from the latest card.")
            }
            Self::NoLongerHeld => {
                ("no-longer-held", "That change has been decided or withdrawn already.")
            }
            Self::Expired => {
                ("expired", "The time to decide has run out. Retry the task to get a new change.")
            }
        }
    }
}

/// How a hold ended. It notifies nobody.
pub(crate) fn decided(approved: bool, by: &str) -> String {
    format!("{} by {}.", if approved { "Approved" } else { "Rejected" }, code_span(by))
}
