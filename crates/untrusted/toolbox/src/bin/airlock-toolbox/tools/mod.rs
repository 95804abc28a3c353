//! The model's tools. A mistake is an answer that says what to try next.

mod edit;
mod encoding;
mod endings;
mod list;
mod lookalike;
pub(crate) mod marks;
mod outline;
mod output;
mod paths;
mod protected;
mod read;
mod run;
mod search;
mod server;
pub(crate) mod supervise;
mod write;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use airlock_domain::text;
use airlock_toolbox::{MAX_TEXT_BYTES, Outcome, Tool, arguments};

use self::paths::Place;

/// What a tool fills with content, which leaves room for its notes.
const BUDGET: usize = MAX_TEXT_BYTES - 2048;
const MAX_LINE_BYTES: usize = 2000;
const MAX_MATCH_BYTES: usize = 300;
const LINE_CUT: &str = " [line cut]";

/// Success or failure, both as text for the model.
type Answer = Result<String, String>;

pub(crate) fn call(workspace: &Path, tool: &Tool) -> Outcome {
    let answer = dispatch(workspace, tool);
    let ok = answer.is_ok();
    let (Ok(output) | Err(output)) = answer;
    // An answer may quote an argument of any length.
    Outcome { ok, output: text::both_ends(&output, MAX_TEXT_BYTES - 64) }
}

/// Where `name` leads, from the top of the workspace. `None` if the tools may not go there.
pub(crate) fn resolve(workspace: &Path, name: &str) -> Option<PathBuf> {
    Some(Place::resolve(workspace, name).ok()?.path().strip_prefix(workspace).ok()?.to_owned())
}

fn dispatch(workspace: &Path, tool: &Tool) -> Answer {
    let place = |path: &str| Place::resolve(workspace, path);
    match tool {
        Tool::Run(run) => {
            let cwd = place(run.cwd.as_deref().unwrap_or("."))?;
            if !cwd.metadata()?.is_dir() {
                return Err(format!("{cwd} is not a directory."));
            }
            match run.server.as_deref().filter(|name| !name.is_empty()) {
                Some(name) => server::replace(name, run, &cwd),
                None => run::run(run, &cwd, tool.timeout()),
            }
        }
        Tool::Read(arguments::Read { path, start_line, end_line, outline, symbol }) => {
            let place = Place::to_read(workspace, path)?;
            match symbol.as_deref().filter(|symbol| !symbol.is_empty()) {
                Some(symbol) => outline::definition(&place, symbol),
                None if *outline == Some(true) => outline::outline(&place),
                None => read::read(&place, *start_line, *end_line),
            }
        }
        Tool::Write(arguments::Write { path, content }) => write::write(&place(path)?, content),
        Tool::Edit(arguments::Edit { path, old, new, replace_all }) => {
            edit::edit(&place(path)?, old, new, replace_all.unwrap_or(false))
        }
        Tool::Search(arguments::Search { pattern, path, glob, context }) => {
            let start = Place::to_read(workspace, path.as_deref().unwrap_or("."))?;
            search::search(workspace, &start, pattern, glob.as_deref(), context.unwrap_or(0))
        }
        Tool::List(arguments::List { path }) => list::list(&place(path)?),
    }
}

/// A line as the model sees it: without its ending, and cut if it is longer than `max`.
fn shown_line(line: &[u8], max: usize) -> Cow<'_, str> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let line = line.strip_prefix(encoding::BYTE_ORDER_MARK.as_bytes()).unwrap_or(line);
    let line = String::from_utf8_lossy(line);
    if line.len() <= max { line } else { format!("{}{LINE_CUT}", text::head(&line, max)).into() }
}

fn numbered(number: u64, line: &[u8]) -> String {
    format!("{number:>6}\t{}\n", shown_line(line, MAX_LINE_BYTES))
}

#[cfg(test)]
mod tests;
