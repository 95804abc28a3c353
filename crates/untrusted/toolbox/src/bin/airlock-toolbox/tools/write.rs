//! Replaces a file's content all at once, so that a full workspace cannot leave half of it.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::encoding::{BYTE_ORDER_MARK, Encoding, not_decoded};
use super::{Answer, Place, endings, marks};

pub(super) fn write(place: &Place, content: &str) -> Answer {
    let is_new = !place.path().exists();
    // The model cannot have seen, and so cannot be rewriting, a file that is binary or huge.
    let old = place.content().ok().filter(|old| Encoding::of(old) != Encoding::Binary);
    let old = old.unwrap_or_default();
    let encoding = Encoding::of(&old);
    let text = encoding.decode(&old).map_err(|name| not_decoded(place, name))?;
    let text = str::from_utf8(&text).map_err(|_| {
        format!(
            "{place} is unchanged: it is not UTF-8, and write cannot keep its encoding. Use edit, \
             or remove the file first if it is meant to become UTF-8."
        )
    })?;
    let new = in_the_format_of(text, content);
    let bytes = encoding.encode(new.as_bytes());
    refuse_marks(place, &old, &bytes)?;
    store(place, &bytes)?;

    let verb = if is_new { "Created" } else { "Replaced" };
    let note = if new != content {
        " It keeps its line endings and any byte order mark. To change those, run a command."
    } else if text.contains('\n') && !text.contains("\r\n") && new.contains("\r\n") {
        " Its lines ended in LF, and now end in CRLF as you wrote them."
    } else {
        ""
    };
    Ok(format!("{verb} {place} ({} bytes).{note}", bytes.len()))
}

/// `new` with what `read` does not show of `old`.
fn in_the_format_of(old: &str, new: &str) -> String {
    match old.strip_prefix(BYTE_ORDER_MARK) {
        Some(old) => {
            let new = new.strip_prefix(BYTE_ORDER_MARK).unwrap_or(new);
            BYTE_ORDER_MARK.to_owned() + &endings::keep(old, new)
        }
        None => endings::keep(old, new),
    }
}

pub(super) fn refuse_marks(place: &Place, old: &[u8], new: &[u8]) -> Result<(), String> {
    marks::written_back(old, new).map_or(Ok(()), |why| Err(format!("{place} is unchanged: {why}")))
}

pub(super) fn store(place: &Place, content: &[u8]) -> Result<(), String> {
    let mode = if place.path().exists() {
        place.regular_file()?.permissions()
    } else {
        Permissions::from_mode(0o644)
    };
    swap_in(place.path(), content, mode).map_err(|error| place.explain(&error))
}

fn swap_in(path: &Path, content: &[u8], mode: Permissions) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().set_permissions(mode)?;
    file.persist(path)?;
    Ok(())
}
