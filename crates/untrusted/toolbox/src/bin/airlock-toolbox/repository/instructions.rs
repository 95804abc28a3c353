//! Reads instruction files from the base commit, which the model cannot have changed.

use std::path::Path;

use airlock_domain::{CommitId, text};
use airlock_toolbox::{Instructions, MAX_TEXT_BYTES, WORKSPACE};
use anyhow::Result;

use super::{files, own};
use crate::tools;

/// The first of `paths` that is a file which `read` would show.
pub(super) fn first_of(base: &CommitId, paths: &[String]) -> Result<Option<Instructions>> {
    let may_be_shown = |path: &&String| {
        !path.contains('\n')
            && files::about(Path::new(path)).is_some()
            && tools::resolve(Path::new(WORKSPACE), path).is_some()
    };
    for path in paths.iter().filter(may_be_shown) {
        // Often `CLAUDE.md` is a link to `AGENTS.md`, or into a folder of documents.
        let query = format!("{base}:{path}\n");
        let found = own("cat-file", &["--batch=%(objecttype) %(objectsize)", "--follow-symlinks"])
            .head(query.as_bytes())?;
        let found = String::from_utf8_lossy(&found);
        let Some((header, rest)) = found.split_once('\n') else { continue };
        let Some(size) = header.strip_prefix("blob ") else { continue };
        let whole = rest.strip_suffix('\n').unwrap_or(rest);
        let text = text::head(whole, MAX_TEXT_BYTES).to_owned();
        let truncated = size.parse::<usize>()?.max(whole.len()) > text.len();
        return Ok(Some(Instructions { path: path.clone(), text, truncated }));
    }
    Ok(None)
}
