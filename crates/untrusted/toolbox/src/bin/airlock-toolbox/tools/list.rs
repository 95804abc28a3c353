//! Shows what one directory holds.

use std::fs::{self, DirEntry};

use super::{Answer, BUDGET, Place, protected};

pub(super) fn list(place: &Place) -> Answer {
    if !place.metadata()?.is_dir() {
        return Err(format!("{place} is not a directory. Use read to see a file."));
    }
    let entries = fs::read_dir(place.path()).map_err(|error| place.explain(&error))?;
    let mut entries: Vec<_> = entries.flatten().collect();
    if entries.is_empty() {
        return Ok(format!("[{place} is empty.]"));
    }
    entries.sort_by_cached_key(DirEntry::file_name);

    let mut shown = String::new();
    for (index, entry) in entries.iter().enumerate() {
        let line = format!("{}{}\n", entry.file_name().display(), describe(entry));
        if shown.len() + line.len() > BUDGET {
            let left = entries.len() - index;
            return Ok(format!(
                "{shown}[{left} more entries. Use search with a glob to find one.]"
            ));
        }
        shown += &line;
    }
    Ok(shown)
}

fn describe(entry: &DirEntry) -> String {
    if protected::reason(&entry.path()).is_some() {
        return " (off limits)".to_owned();
    }
    match (entry.metadata(), fs::read_link(entry.path())) {
        (_, Ok(target)) => format!(" -> {}", target.display()),
        (Ok(found), _) if found.is_dir() => "/".to_owned(),
        (Ok(found), _) if found.is_file() => format!(" ({} bytes)", found.len()),
        _ => " (not a regular file)".to_owned(),
    }
}
