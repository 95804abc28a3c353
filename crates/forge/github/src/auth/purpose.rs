use crate::Level::{self, Read, Write};

/// What a token is for. Each purpose has fixed permissions, on one repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Read,
    Comment,
    PullRequests,
    AskTeams,
    /// Minted only by [`crate::App::with_write_access`].
    WriteContents,
    /// Minted only by [`crate::App::mark_ready`].
    MarkReady,
    CommitStatus,
    ReadClassicProtection,
    ReadEnvironments,
    ReadChecks,
    ReadStatuses,
    ReadActionsSettings,
    ReadRuns,
}

impl Purpose {
    /// What every installation must allow. The other purposes are optional.
    pub const REQUIRED: [Self; 4] =
        [Self::Read, Self::Comment, Self::PullRequests, Self::WriteContents];

    /// The permissions of this purpose's token, beside `metadata`, which every token may read.
    pub fn permissions(self) -> &'static [(&'static str, Level)] {
        match self {
            Self::Read => &[("contents", Read), ("issues", Read), ("pull_requests", Read)],
            // GitHub files a comment under the kind of thread that it is on.
            Self::Comment => &[("issues", Write), ("pull_requests", Write)],
            // Opening a pull request reads its two branches.
            Self::PullRequests => &[("contents", Read), ("pull_requests", Write)],
            // A team cannot be named without the right to see the organisation's members.
            Self::AskTeams => &[("contents", Read), ("members", Read), ("pull_requests", Write)],
            Self::WriteContents => &[("contents", Write)],
            // GitHub refuses this without the right to write contents, though it writes none.
            Self::MarkReady => &[("contents", Write), ("pull_requests", Write)],
            Self::CommitStatus => &[("statuses", Write)],
            Self::ReadClassicProtection | Self::ReadActionsSettings => &[("administration", Read)],
            Self::ReadEnvironments | Self::ReadRuns => &[("actions", Read)],
            Self::ReadChecks => &[("checks", Read)],
            Self::ReadStatuses => &[("statuses", Read)],
        }
    }
}
