//! Divides a diff among several comments.

use airlock_domain::text::head;
use airlock_markdown::{code_block, code_span};

const MAX_PARTS: usize = 8;
/// Leaves room in a comment for the fences and the lines above them.
const MAX_PIECE_CHARS: usize = 60_000;
const MAX_HEADER_BYTES: usize = 300;
/// No line of a file can begin like this in a diff, where each has a prefix.
const FILE_HEADER: &str = "diff --git ";

/// Each has one fenced block, and the blocks in order are `diff`. `None` if it does not fit.
pub(super) fn of_diff(diff: &str) -> Option<Vec<String>> {
    let pieces = pieces(diff, MAX_PIECE_CHARS).filter(|pieces| pieces.len() <= MAX_PARTS)?;
    let (mut parts, mut file) = (Vec::new(), None);
    for piece in pieces {
        let block = code_block("diff", &piece);
        parts.push(match file.as_ref().filter(|_| !piece.starts_with(FILE_HEADER)) {
            Some(file) => format!("It goes on with {file}.\n\n{block}"),
            None => block,
        });
        let header = piece.lines().rfind(|line| line.starts_with(FILE_HEADER));
        file = header.map(|header| code_span(head(header, MAX_HEADER_BYTES))).or(file);
    }
    Some(parts)
}

/// Cuts between lines, but never before a `\` line, which says how to read the one above it. `None`
/// if a line is too long for any piece.
fn pieces(diff: &str, max_chars: usize) -> Option<Vec<String>> {
    let (mut pieces, mut room) = (Vec::<String>::new(), 0);
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let mut line = line.to_owned();
        while let Some(note) = lines.next_if(|next| next.starts_with('\\')) {
            line.push_str(note);
        }
        let chars = line.chars().count();
        match pieces.last_mut() {
            Some(piece) if chars <= room => piece.push_str(&line),
            _ => {
                pieces.push(line);
                room = max_chars;
            }
        }
        room = room.checked_sub(chars)?;
    }
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_between_lines_and_keeps_a_note_with_its_line() {
        assert_eq!(pieces("+é\n+é\n+c", 6).unwrap(), ["+é\n+é\n", "+c"]);
        assert_eq!(pieces("+a\n+b\n\\ n\n", 7).unwrap(), ["+a\n", "+b\n\\ n\n"]);
        assert_eq!(pieces("+a\n+b\n\\ n\n", 6), None);
    }

    #[test]
    fn each_part_has_its_own_fence_and_names_the_file_that_it_continues() {
        let line = format!("+{}\n", "x".repeat(39_000));
        let parts = of_diff(&format!("diff --git a/f b/f\n{line}{line} ```\n{line}")).unwrap();
        let goes_on = "It goes on with `diff --git a/f b/f`.\n\n";
        let expected = [
            format!("```diff\ndiff --git a/f b/f\n{line}```"),
            format!("{goes_on}````diff\n{line} ```\n````"),
            format!("{goes_on}```diff\n{line}```"),
        ];
        assert_eq!(parts, expected);
    }

    #[test]
    fn the_parts_are_bounded_in_number_and_size() {
        let line = |chars: usize| format!("+{}\n", "é".repeat(chars - 2));
        let count = |diff: String| of_diff(&diff).map(|parts| parts.len());
        assert_eq!(count(line(MAX_PIECE_CHARS).repeat(MAX_PARTS)), Some(MAX_PARTS));
        assert_eq!(count(line(MAX_PIECE_CHARS).repeat(MAX_PARTS) + "+\n"), None);
        assert_eq!(count(line(MAX_PIECE_CHARS + 1)), None);
    }
}
