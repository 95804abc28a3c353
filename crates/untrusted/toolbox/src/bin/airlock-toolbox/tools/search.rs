//! Finds lines by regular expression.

use std::io;
use std::path::Path;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;

use super::{Answer, BUDGET, MAX_MATCH_BYTES, Place, protected, shown_line};

const MAX_MATCHES: usize = 200;
const MAX_CONTEXT: u32 = 50;
const MAX_HEAP_BYTES: usize = 16 * 1024 * 1024;

pub(super) fn search(
    workspace: &Path,
    start: &Place,
    pattern: &str,
    glob: Option<&str>,
    context: u32,
) -> Answer {
    let context = context.min(MAX_CONTEXT) as usize;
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
        .before_context(context)
        .after_context(context)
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

    let (mut found, mut unreadable) = (Found::default(), 0);
    for file in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        found.file =
            file.path().strip_prefix(workspace).unwrap_or(file.path()).display().to_string();
        found.follows_gap = context > 0 && found.count > 0;
        unreadable += usize::from(searcher.search_path(&matcher, file.path(), &mut found).is_err());
        if found.is_full {
            found.shown +=
                "[There are more matches. Narrow the pattern, or give a path or a glob.]\n";
            break;
        }
    }
    let Found { mut shown, count, .. } = found;
    if count == 0 {
        shown += "No matches. Ignored and binary files are not searched; (?i) ignores case.\n";
    }
    if unreadable > 0 {
        shown += &format!("[{unreadable} files were unreadable or had too long a line.]\n");
    }
    Ok(shown)
}

/// The lines so far, as grep prints them.
#[derive(Default)]
struct Found {
    shown: String,
    count: usize,
    is_full: bool,
    file: String,
    follows_gap: bool,
}

impl Found {
    /// Returns whether there was room.
    fn add(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> bool {
        let gap = if std::mem::take(&mut self.follows_gap) { "--\n" } else { "" };
        let (number, text) = (number.unwrap_or_default(), shown_line(line, MAX_MATCH_BYTES));
        let line = format!("{gap}{}{mark}{number}{mark}{text}\n", self.file);
        self.is_full = self.count > MAX_MATCHES || self.shown.len() + line.len() > BUDGET;
        if !self.is_full {
            self.shown += &line;
        }
        !self.is_full
    }
}

impl Sink for Found {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        self.count += 1;
        Ok(self.add(':', line.line_number(), line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.add('-', line.line_number(), line.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.follows_gap = true;
        Ok(true)
    }
}
