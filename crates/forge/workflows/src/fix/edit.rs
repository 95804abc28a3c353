//! Sets one key of one job in a workflow's text, and leaves every other byte as it is.

use std::ops::Range;

use serde_json::Value as Json;

use crate::workflow::yaml;

/// `None` unless the new text reads as the old one does, but for that key. So the search for the
/// place can be simple: flow style, or an anchor that another job shares, fails that comparison.
pub(super) fn set(text: &str, job: &str, key: &str, value: &Json) -> Option<String> {
    let mut expected: Json = yaml::read(text.as_bytes()).ok()?;
    let fields = expected.get_mut("jobs")?.get_mut(job)?.as_object_mut()?;
    let old = fields.insert(key.to_owned(), value.clone());

    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let jobs = entry(&lines, 0..lines.len(), "jobs")?;
    let job = entry(&lines, jobs.start + 1..jobs.end, job)?;
    let body = job.start + 1..job.end;
    let depth = body.clone().find_map(|at| indent(lines[at]))?;
    let step = depth.checked_sub(indent(lines[job.start])?)?;
    let (place, comment) = match old {
        Some(old) => {
            let place = entry(&lines, body, key)?;
            (place.clone(), comment(&lines[place], &old)?)
        }
        None => {
            let end = entry(&lines, body.clone(), "runs-on").map_or(body.start, |it| it.end);
            (end..end, "")
        }
    };

    let newline = if lines[job.start].ends_with("\r\n") { "\r\n" } else { "\n" };
    let (before, after) = (lines[..place.start].concat(), lines[place.end..].concat());
    let margin = " ".repeat(depth);
    spellings(value, &format!("{newline}{margin}{}", " ".repeat(step)))
        .into_iter()
        .map(|value| format!("{before}{margin}{key}:{value}{comment}{newline}{after}"))
        .find(|new| yaml::read::<Json>(new.as_bytes()).is_ok_and(|read| read == expected))
}

/// The ways to write `value` after a colon, the plainest first.
fn spellings(value: &Json, next_line: &str) -> Vec<String> {
    let plain = match value {
        Json::Object(fields) => Vec::from_iter(fields.iter().map(|(name, value)| {
            format!("{next_line}{name}: {}", value.as_str().unwrap_or_default())
        }))
        .concat(),
        other => format!(" {}", other.as_str().unwrap_or_default()),
    };
    vec![plain, format!(" {value}")]
}

/// The comment that ends an entry's first line. `None` if replacing the entry would lose another.
fn comment<'a>(entry: &[&'a str], value: &Json) -> Option<&'a str> {
    let (first, rest) = entry.split_first()?;
    if rest.iter().any(|line| line.contains('#')) || value.to_string().contains('#') {
        return None;
    }
    let code = first.split('#').next()?.trim_end();
    Some(first[code.len()..].trim_end())
}

/// The lines of `key` and its value, in the block mapping that fills `block`.
fn entry(lines: &[&str], block: Range<usize>, key: &str) -> Option<Range<usize>> {
    let mut content = block.filter_map(|at| Some((at, indent(lines[at])?))).peekable();
    let depth = content.peek()?.1;
    let names_key = |line: &str| {
        line.split_once(':').is_some_and(|(name, _)| name.trim().trim_matches(['"', '\'']) == key)
    };
    let (start, _) = content.find(|&(at, own)| own == depth && names_key(lines[at]))?;
    // A list may stand at the depth of its key.
    let inside = |&(at, own): &(usize, usize)| {
        own > depth || (own == depth && lines[at].trim_start().starts_with("- "))
    };
    Some(start..content.take_while(inside).last().map_or(start, |(at, _)| at) + 1)
}

/// `None` for a blank line or a comment.
fn indent(line: &str) -> Option<usize> {
    let content = line.trim_start_matches(' ');
    (!content.trim().is_empty() && !content.starts_with('#')).then(|| line.len() - content.len())
}
