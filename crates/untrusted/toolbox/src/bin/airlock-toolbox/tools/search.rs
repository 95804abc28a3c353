//! Finds lines by regular expression.

use std::path::Path;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;

use super::{Answer, BUDGET, MAX_MATCH_BYTES, Place, protected, shown_line};

const MAX_MATCHES: usize = 200;
const MAX_HEAP_BYTES: usize = 16 * 1024 * 1024;

pub(super) fn search(workspace: &Path, start: &Place, pattern: &str, glob: Option<&str>) -> Answer {
    start.metadata()?;
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern).map_err(
        |error| format!("{error}\nThe pattern is a regular expression for one line. Escape ( [ {{ . * with \\."),
    )?;
    let globs = match glob.filter(|glob| !glob.is_empty()) {
        Some(glob) => OverrideBuilder::new(workspace).add(glob).and_then(|globs| globs.build()),
        None => OverrideBuilder::new(workspace).build(),
    };
    let globs = globs.map_err(|error| format!("{error}. Globs look like *.py or src/**/*.rs."))?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_HEAP_BYTES))
        .build();
    // Links are not followed. The glob is a filter here: as an override it would beat ignore files.
    let walk = WalkBuilder::new(start.path())
        .hidden(false)
        .git_global(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            !globs.matched(entry.path(), is_dir).is_ignore()
                && protected::reason(entry.path()).is_none()
        })
        .build();

    let (mut shown, mut count, mut unreadable, mut full) = (String::new(), 0, 0, false);
    for file in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        let name = file.path().strip_prefix(workspace).unwrap_or(file.path()).display();
        let sink = sinks::Bytes(|number, line| {
            let line = format!("{name}:{number}:{}\n", shown_line(line, MAX_MATCH_BYTES));
            full = count == MAX_MATCHES || shown.len() + line.len() > BUDGET;
            if !full {
                shown += &line;
                count += 1;
            }
            Ok(!full)
        });
        unreadable += usize::from(searcher.search_path(&matcher, file.path(), sink).is_err());
        if full {
            shown += "[There are more matches. Narrow the pattern, or give a path or a glob.]\n";
            break;
        }
    }
    if count == 0 {
        shown += "No matches. Ignored and binary files are not searched; (?i) ignores case.\n";
    }
    if unreadable > 0 {
        shown += &format!("[{unreadable} files were unreadable or had too long a line.]\n");
    }
    Ok(shown)
}
