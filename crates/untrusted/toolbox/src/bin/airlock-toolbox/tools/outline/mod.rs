//! Shows what a file defines, or one of its definitions.

mod code;
mod markdown;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use airlock_domain::text;

use super::encoding::{BYTE_ORDER_MARK, Encoding, not_decoded};
use super::{Answer, BUDGET, Place, numbered, read};

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_HEADER_BYTES: usize = 120;
const INSTEAD: &str = "Use search, or read a range of lines.";

/// Its rows count from 0.
struct Definition {
    /// Those of the definitions around it, and then its own.
    names: Vec<String>,
    depth: usize,
    /// The row that has its name.
    header: usize,
    rows: RangeInclusive<usize>,
}

pub(super) fn outline(place: &Place) -> Answer {
    let source = source(place)?;
    let (definitions, lines) = (definitions(place, &source)?, Vec::from_iter(source.lines()));
    let up_to = |depth: usize| -> String {
        let shallow = definitions.iter().filter(|it| it.depth <= depth);
        shallow.map(|definition| definition.entry(&lines)).collect()
    };
    // The inner ones give way first.
    let fitting = [usize::MAX, 1].into_iter().map(up_to).find(|list| list.len() <= BUDGET);
    Ok(match fitting {
        Some(list) if list.is_empty() => format!("[{place} defines nothing. {INSTEAD}]"),
        Some(list) => list,
        None => text::both_ends(&up_to(0), BUDGET),
    })
}

pub(super) fn definition(place: &Place, symbol: &str) -> Answer {
    let source = source(place)?;
    let (definitions, lines) = (definitions(place, &source)?, Vec::from_iter(source.lines()));
    let parts = symbol.trim_end_matches("()").split(['.', ':', '#']).map(str::trim);
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).map(str::to_owned).collect();
    let is_meant = |it: &&Definition| {
        it.names.last().is_some_and(|name| name == symbol)
            || !parts.is_empty() && it.names.ends_with(&parts)
    };
    let mut found: Vec<_> = definitions.iter().filter(is_meant).collect();
    // A constructor is shown with its class.
    found.dedup_by(|inner, outer| outer.rows.contains(inner.rows.end()));

    let whole = |definition: &&Definition| -> String {
        let line = |row: usize| Some(numbered(row as u64 + 1, lines.get(row)?.as_bytes()));
        definition.rows.clone().filter_map(line).collect()
    };
    let shown = found.iter().map(whole).collect::<Vec<_>>().join("\n");
    let list = |some: Vec<&Definition>| -> String {
        some.into_iter().take(30).map(|definition| definition.entry(&lines)).collect()
    };
    match found[..] {
        [] => {
            let wanted = parts.last().map(|name| name.to_lowercase()).unwrap_or_default();
            let is_similar = |it: &&Definition| {
                it.names.last().is_some_and(|it| it.to_lowercase().contains(&wanted))
            };
            Err(match list(definitions.iter().filter(is_similar).collect()).as_str() {
                "" => format!("{place} does not define {symbol}. Use search, or read its outline."),
                similar => {
                    format!("{place} does not define {symbol}. These are like it:\n{similar}")
                }
            })
        }
        _ if shown.len() <= BUDGET => Ok(shown),
        [only] => {
            let line = |row: &usize| NonZeroU32::new(u32::try_from(row + 1).ok()?);
            read::read(place, line(only.rows.start()), line(only.rows.end()))
        }
        _ => Ok(format!("[These are too long to show together. Read a range.]\n{}", list(found))),
    }
}

impl Definition {
    fn entry(&self, lines: &[&str]) -> String {
        let header = lines.get(self.header).unwrap_or(&"").trim().trim_end_matches([' ', '{', ':']);
        let (first, last, indent) = (self.rows.start() + 1, self.rows.end() + 1, self.depth * 2);
        format!("{:indent$}{first}-{last} {}\n", "", text::head(header, MAX_HEADER_BYTES))
    }
}

fn source(place: &Place) -> Result<String, String> {
    let content = place.content()?;
    if content.len() > MAX_FILE_BYTES {
        return Err(format!("{place} is too large to outline. {INSTEAD}"));
    }
    let text = Encoding::of(&content).decode(&content).map_err(|name| not_decoded(place, name))?;
    Ok(String::from_utf8_lossy(&text).trim_start_matches(BYTE_ORDER_MARK).to_owned())
}

/// In the order of the file.
fn definitions(place: &Place, source: &str) -> Result<Vec<Definition>, String> {
    let extension = place.path().extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if matches!(&*extension, "md" | "markdown" | "mdx") {
        return Ok(markdown::sections(source));
    }
    let grammar = code::Grammar::of(&extension).ok_or_else(|| {
        format!(
            "`outline` and `symbol` know Python, Rust, Go, Java, JavaScript, TypeScript and \
             Markdown, and {place} is none of those. {INSTEAD}"
        )
    })?;
    grammar.definitions(source).ok_or_else(|| format!("{place} takes too long to parse. {INSTEAD}"))
}
