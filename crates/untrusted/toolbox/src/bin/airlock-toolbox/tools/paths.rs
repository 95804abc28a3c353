//! Where a path leads. No command lives while a file tool runs, so only a service could swap a link
//! between this check and the use of its result.

use std::fmt;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read as _};
use std::path::{Component, Path, PathBuf};

use airlock_toolbox::OUTPUTS;

use super::protected;
use crate::services;

const MAX_LINKS: u32 = 40;
const MAX_PATH_BYTES: usize = 4096;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A path, free of links, that the tools may touch. It need not exist.
pub(super) struct Place {
    path: PathBuf,
    /// As the model wrote it.
    name: String,
}

impl Place {
    pub(super) fn resolve(workspace: &Path, name: &str) -> Result<Self, String> {
        if name.len() > MAX_PATH_BYTES || name.contains('\0') {
            return Err("That path is too long or holds a NUL character.".to_owned());
        }
        let name = if name.is_empty() { "." } else { name };
        let mut path = workspace.to_owned();
        follow(&mut path, Path::new(name), &mut 0)
            .ok_or_else(|| format!("{name} is a loop of symbolic links."))?;
        if !path.starts_with(workspace) {
            return Err(format!(
                "{name} leads outside the workspace. Use a path relative to the repository's root."
            ));
        }
        // Both ends count: `.env` may be a link to a plain name, and a plain name a link to `.env`.
        let written = workspace.join(name);
        let as_written = written.components().all(|part| part != Component::ParentDir);
        for end in [Some(&path), as_written.then_some(&written)].into_iter().flatten() {
            if let Some(reason) = protected::reason_within(workspace, end) {
                return Err(format!("{name} is off limits: {reason}"));
            }
        }
        Ok(Self { path, name: name.to_owned() })
    }

    /// As [`Self::resolve`], but the logs that a result names can be read too.
    pub(super) fn to_read(workspace: &Path, name: &str) -> Result<Self, String> {
        let Some(logs) = [OUTPUTS, services::LOGS].into_iter().find(|it| name.starts_with(it))
        else {
            return Self::resolve(workspace, name);
        };
        let place = Self::resolve(Path::new(logs), name)?;
        if !place.path.exists() {
            return Err(format!("{name} is no longer kept. Run the command again."));
        }
        Ok(place)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn metadata(&self) -> Result<Metadata, String> {
        self.path.metadata().map_err(|error| self.explain(&error))
    }

    /// Refuses what is not a regular file: opening a named pipe would wait for ever.
    pub(super) fn regular_file(&self) -> Result<Metadata, String> {
        match self.metadata()? {
            found if found.is_file() => Ok(found),
            found if found.is_dir() => {
                Err(format!("{self} is a directory. Use list to see in it."))
            }
            _ => Err(format!("{self} is not a regular file.")),
        }
    }

    pub(super) fn open(&self) -> Result<(File, u64), String> {
        let size = self.regular_file()?.len();
        Ok((File::open(&self.path).map_err(|error| self.explain(&error))?, size))
    }

    pub(super) fn content(&self) -> Result<Vec<u8>, String> {
        let (file, size) = self.open()?;
        if size > MAX_FILE_BYTES {
            return Err(format!(
                "{self} has {size} bytes, too many for this tool. Run a script instead."
            ));
        }
        let mut content = Vec::new();
        file.take(MAX_FILE_BYTES)
            .read_to_end(&mut content)
            .map_err(|error| self.explain(&error))?;
        Ok(content)
    }

    pub(super) fn explain(&self, error: &io::Error) -> String {
        match error.kind() {
            ErrorKind::NotFound => format!("{self} does not exist. Use list or search to find it."),
            ErrorKind::StorageFull => format!("The workspace is full, so {self} is unchanged."),
            _ => format!("Cannot use {self}: {error}."),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Walks `at` along `path`. Unlike `canonicalize`, it goes on past parts that do not exist yet.
fn follow(at: &mut PathBuf, path: &Path, links: &mut u32) -> Option<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = at.pop(),
            _ => at.push(part),
        }
        if let Ok(target) = fs::read_link(&*at) {
            *links += 1;
            if *links > MAX_LINKS {
                return None;
            }
            at.pop();
            follow(at, &target, links)?;
        }
    }
    Some(())
}
