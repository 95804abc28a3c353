//! Parts a change into its tests and the rest. The change is what the toolbox's index holds.

use std::path::Path;

use airlock_suites::{ChangedFile, Edit, needs_text, survey, with_tests_of};
use airlock_toolbox::MAX_CHANGED_FILES_AND_TESTS;
use anyhow::{Context as _, Result};

use super::entry::{self, Entry, Object};
use super::{OWN_DIR, Repository, indexed_tree, own};

/// Of all the versions that are parsed, together.
const MAX_SOURCE_BYTES: usize = 16 << 20;

/// A changed file, with its text if that is of interest.
struct Versions {
    entry: Entry,
    path: String,
    old: Option<String>,
    new: Option<String>,
}

impl Repository {
    pub(crate) fn changed_files(&self) -> Result<Option<Vec<ChangedFile>>> {
        let size =
            |files: &Vec<ChangedFile>| files.iter().map(|it| 1 + it.tests.len()).sum::<usize>();
        let files = self.versions()?.as_deref().map(examine);
        Ok(files.filter(|files| size(files) <= MAX_CHANGED_FILES_AND_TESTS))
    }

    pub(crate) fn keep_only_tests(&self) -> Result<()> {
        let all = self.versions()?.context("the change is too large to take apart")?;
        let mut undone = Vec::new();
        for (file, versions) in examine(&all).iter().zip(&all) {
            if !file.role.belongs_to_tests() {
                undone.push((&versions.entry.path, versions.without_its_code()?));
            }
        }
        let whole = indexed_tree()?;
        entry::set(Path::new(OWN_DIR), undone)?;
        let tests_only = indexed_tree()?;
        // Git removes a file from the workspace only if the index has it.
        own("read-tree", &["--reset", whole.as_str()]).run()?;
        own("read-tree", &["--reset", "-u", tests_only.as_str()]).run().map(drop)
    }

    fn versions(&self) -> Result<Option<Vec<Versions>>> {
        let entries = entry::in_index(Path::new(OWN_DIR), None, self.base.as_str())?;
        if entries.len() > MAX_CHANGED_FILES_AND_TESTS {
            return Ok(None);
        }
        let (mut all, mut bytes) = (Vec::new(), 0);
        for entry in entries {
            let path = entry.path.to_string_lossy().into_owned();
            let read =
                |object: &Option<Object>| object.as_ref().map(|it| text(&path, it)).transpose();
            let (old, new) = (read(&entry.old)?, read(&entry.new)?);
            bytes += old.iter().chain(&new).map(String::len).sum::<usize>();
            if bytes > MAX_SOURCE_BYTES {
                return Ok(None);
            }
            all.push(Versions { entry, path, old, new });
        }
        Ok(Some(all))
    }
}

impl Versions {
    /// The file as the base has it, but for any tests in a Rust file.
    fn without_its_code(&self) -> Result<Option<Object>> {
        let texts =
            self.old.as_deref().zip(self.new.as_deref()).filter(|_| self.path.ends_with(".rs"));
        let merged = texts.and_then(|(old, new)| with_tests_of(old, new).filter(|it| it != old));
        let (Some(old), Some(merged)) = (self.entry.old.as_ref().filter(|it| it.is_file()), merged)
        else {
            return Ok(self.entry.old.clone());
        };
        let id = own("hash-object", &["-w", "--stdin"]).whole(merged.as_bytes())?;
        Ok(Some(Object { id: String::from_utf8(id)?.trim_end().to_owned(), ..old.clone() }))
    }
}

fn text(path: &str, object: &Object) -> Result<String> {
    if !object.is_file() || !needs_text(path) {
        return Ok(String::new());
    }
    Ok(String::from_utf8_lossy(&own("cat-file", &["blob", &object.id]).whole(&[])?).into_owned())
}

fn examine(all: &[Versions]) -> Vec<ChangedFile> {
    let edits = all.iter().map(|it| Edit {
        path: &it.path,
        old: it.old.as_deref(),
        new: it.new.as_deref(),
    });
    survey(&Vec::from_iter(edits))
}
