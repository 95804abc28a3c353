//! Shows numbered lines, in constant memory however large the file or its lines.

use std::io::{self, BufRead, BufReader, Read};

use super::{Answer, BUDGET, MAX_LINE_BYTES, Place, numbered};

const MAX_LINES: u64 = 2000;

pub(super) fn read(place: &Place, start: Option<u64>, end: Option<u64>) -> Answer {
    let (start, end) = (start.unwrap_or(1).max(1), end.unwrap_or(u64::MAX));
    if end < start {
        return Err(format!("end_line {end} comes before start_line {start}. Lines count from 1."));
    }
    let (file, size) = place.open()?;
    let explain = |error| place.explain(&error);
    let mut reader = BufReader::new(file);
    if reader.fill_buf().map_err(explain)?.contains(&0) {
        return Err(format!("{place} is a binary file of {size} bytes, which read cannot show."));
    }

    let (mut shown, mut number) = (String::new(), 0);
    while let Some(line) = next_line(&mut reader).map_err(explain)? {
        number += 1;
        if number < start {
            continue;
        }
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
