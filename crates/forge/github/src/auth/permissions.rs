use airlock_forge::Purpose;

use crate::Level::{self, Read, Write};

/// The permissions of a purpose's token, beside `metadata`, which every token may read.
pub(crate) fn permissions_for(purpose: Purpose) -> &'static [(&'static str, Level)] {
    match purpose {
        Purpose::Read => &[("contents", Read), ("issues", Read), ("pull_requests", Read)],
        // GitHub files a comment under the kind of thread that it is on.
        Purpose::Comment => &[("issues", Write), ("pull_requests", Write)],
        // Opening a pull request reads its two branches.
        Purpose::PullRequests => &[("contents", Read), ("pull_requests", Write)],
        // A team cannot be named without the right to see the organisation's members.
        Purpose::AskTeams => &[("contents", Read), ("members", Read), ("pull_requests", Write)],
        Purpose::WriteContents => &[("contents", Write)],
        // GitHub refuses this without the right to write contents, though it writes none.
        Purpose::MarkReady => &[("contents", Write), ("pull_requests", Write)],
        Purpose::CommitStatus => &[("statuses", Write)],
        Purpose::ReadClassicProtection | Purpose::ReadActionsSettings => {
            &[("administration", Read)]
        }
        Purpose::ReadEnvironments | Purpose::ReadRuns => &[("actions", Read)],
        Purpose::ReadChecks => &[("checks", Read)],
        Purpose::ReadStatuses => &[("statuses", Read)],
    }
}
