use airlock_command::output::{Page, bold, dim, plain, warn};

use super::view::{Chart, View};

const PERCENT_PER_CELL: usize = 4;

pub(super) fn write(page: &mut Page, view: &View) {
    page.line([dim(&view.period)]);
    if view.is_empty {
        return page.text("Nothing happened in this period. `--since` looks further back.");
    }
    page.gap();
    page.columns(
        view.headlines.iter().map(|it| [plain(it.label), bold(&it.value), dim(&it.basis)]),
    );
    for chart in &view.charts {
        page.gap();
        page.line([bold(format!("{}.", chart.title)), dim(&chart.note)]);
        page.indented(|page| write_bars(page, chart));
    }
    if !view.pulls.is_empty() {
        page.heading("Latest pull requests");
        let rows = view.pulls.iter().map(|pull| {
            let state = format!("{}{}", pull.state, if pull.edited { ", edited" } else { "" });
            [plain(&pull.name), dim(state), plain(&pull.title)]
        });
        page.indented(|page| page.columns(rows));
    }
}

fn write_bars(page: &mut Page, chart: &Chart) {
    let Some(width) = chart.bars.iter().map(|bar| bar.value.len()).max() else {
        return page.line([dim("None")]);
    };
    page.columns(chart.bars.iter().map(|bar| {
        let cells = "■".repeat((bar.percent as usize).div_ceil(PERCENT_PER_CELL));
        let cells = if bar.highlighted { warn(cells) } else { dim(cells) };
        [plain(&bar.label), plain(format!("{:>width$}", bar.value)), cells]
    }));
}
