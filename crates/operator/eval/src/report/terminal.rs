//! The report as a table.

use airlock_command::humanize::thousands;
use airlock_command::output::{Page, bad, bold, dim, good, plain};
use airlock_domain::text;

use super::{Report, Row};

const MAX_TITLE_BYTES: usize = 56;

impl Report {
    pub(crate) fn write(&self, page: &mut Page) {
        for standing in self.standings() {
            page.heading(format_args!("{} on {}", standing.model, self.repository));
            let cells = |row: &Row| {
                [
                    plain(&row.name),
                    match row.solved {
                        Some(true) => good(row.verdict()),
                        Some(false) => bad(row.verdict()),
                        None => dim(row.verdict()),
                    },
                    plain(row.stop_reason),
                    plain(row.calls),
                    plain(thousands(row.tokens)),
                    plain(row.cost),
                    plain(text::head(&row.title, MAX_TITLE_BYTES)),
                ]
            };
            let header = ["task", "result", "ended as", "calls", "tokens", "cost", "request"];
            page.table(header, standing.tasks.iter().map(cells));
            let solved = format!("Solved {} of {}.", standing.solved, standing.total);
            page.line([bold(solved), plain(standing.spending() + ".")]);
        }
        page.gap();
        self.notes.iter().for_each(|note| page.text(note));
    }
}
