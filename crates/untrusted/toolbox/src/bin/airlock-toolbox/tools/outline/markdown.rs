//! Finds the sections of a Markdown file.

use super::Definition;

pub(super) fn sections(source: &str) -> Vec<Definition> {
    let lines: Vec<_> = source.lines().map(str::trim_end).collect();
    let front_matter = match &lines[..] {
        ["---", rest @ ..] => rest.iter().position(|line| *line == "---").map_or(0, |end| end + 2),
        _ => 0,
    };
    let (mut sections, mut open) = (Vec::<Definition>::new(), Vec::<(usize, usize)>::new());
    let mut fence = None;
    for (row, line) in lines.iter().enumerate().skip(front_matter) {
        let marks = ["```", "~~~"].into_iter().find(|marks| line.trim_start().starts_with(marks));
        if fence.is_some() || marks.is_some() {
            fence = if fence == marks { None } else { fence.or(marks) };
            continue;
        }
        let Some((level, title)) = heading(line, lines.get(row + 1).unwrap_or(&"")) else {
            continue;
        };
        while let Some((_, index)) = open.pop_if(|(outer, _)| *outer >= level) {
            sections[index].rows = sections[index].header..=row - 1;
        }
        let mut names = open.last().map_or(Vec::new(), |&(_, it)| sections[it].names.clone());
        names.push(title.to_owned());
        let (depth, rows) = (open.len(), row..=lines.len() - 1);
        open.push((level, sections.len()));
        sections.push(Definition { names, depth, header: row, rows });
    }
    sections
}

/// Its level and its title, if it starts with `#` or the next line underlines it.
fn heading<'a>(line: &'a str, next: &str) -> Option<(usize, &'a str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    if (1..=6).contains(&level) && title.starts_with(' ') {
        return Some((level, title.trim()));
    }
    let is_underlined = |mark| next.len() >= 3 && next.chars().all(|c| c == mark);
    let level = ['=', '-'].into_iter().position(is_underlined)? + 1;
    line.starts_with(char::is_alphanumeric).then_some((level, line))
}
