//! Shows numbered lines, in constant memory however large the file or its lines.

use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use super::encoding::{Encoding, not_decoded};
use super::{Answer, BUDGET, MAX_LINE_BYTES, Place, numbered};

const MAX_LINES: u64 = 2000;
pub(super) const UTF_16: &str = "[The file is UTF-16, which write and edit keep.]";
pub(super) const NOT_UTF_8: &str = "[The file is not UTF-8. U+FFFD stands for bytes that cannot be shown, so use edit around them.]";

pub(super) fn read(place: &Place, start: Option<NonZeroU32>, end: Option<NonZeroU32>) -> Answer {
    let number = |line: NonZeroU32| u64::from(line.get());
    let (start, end) = (start.map_or(1, number), end.map_or(u64::MAX, number));
    if end < start {
        return Err(format!("end_line {end} comes before start_line {start}. Lines count from 1."));
    }
    let (file, size) = place.open()?;
    let mut reader = BufReader::new(file);
    let (shown, note) =
        match Encoding::of(reader.fill_buf().map_err(|error| place.explain(&error))?) {
            Encoding::Binary => {
                return Err(format!(
                    "{place} is a binary file of {size} bytes, which read cannot show."
                ));
            }
            Encoding::Narrow => {
                let mut is_lossy = false;
                (
                    page(place, reader, size, start..=end, &mut is_lossy)?,
                    is_lossy.then_some(NOT_UTF_8),
                )
            }
            wide => {
                let content = place.content()?;
                let text = wide.decode(&content).map_err(|name| not_decoded(place, name))?;
                (page(place, &text[..], size, start..=end, &mut false)?, Some(UTF_16))
            }
        };
    Ok(match note {
        Some(note) => format!("{}\n{note}", shown.strip_suffix('\n').unwrap_or(&shown)),
        None => shown,
    })
}

/// How many lines of `text` a call without a range shows.
pub(super) fn first_page_lines(text: &str) -> usize {
    let mut bytes = 0;
    let fits = |(number, line): &(u64, &str)| {
        bytes += numbered(*number, line.as_bytes()).len();
        bytes <= BUDGET
    };
    (1..=MAX_LINES).zip(text.lines()).take_while(fits).count()
}

fn page(
    place: &Place,
    mut reader: impl BufRead,
    size: u64,
    lines: RangeInclusive<u64>,
    is_lossy: &mut bool,
) -> Answer {
    let (start, end) = lines.into_inner();
    let (mut shown, mut number) = (String::new(), 0);
    while let Some(line) = next_line(&mut reader).map_err(|error| place.explain(&error))? {
        number += 1;
        if number < start {
            continue;
        }
        // A character that is merely cut short has no length.
        *is_lossy |= str::from_utf8(&line).is_err_and(|error| error.error_len().is_some());
        let line = numbered(number, &line);
        if number > end || number - start == MAX_LINES || shown.len() + line.len() > BUDGET {
            return Ok(format!(
                "{shown}[The file has {size} bytes and goes on. Read on with start_line {number}.]"
            ));
        }
        shown += &line;
    }
    match number {
        0 => Ok(format!("[{place} is empty.]")),
        _ if number < start => {
            Err(format!("{place} ends at line {number}. Use a lower start_line."))
        }
        _ => Ok(shown),
    }
}

/// Enough of the next line to show it, or to tell that it is too long.
fn next_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES as u64 + 4).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        reader.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then_some(line))
}
