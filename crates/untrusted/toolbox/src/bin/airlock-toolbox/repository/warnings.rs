//! Warns where the last bundle differs from what the model expects.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use airlock_domain::text;
use airlock_redact::{REDACTED, Redactor};
use airlock_toolbox::{FileWarning, MAX_FILE_WARNINGS, Severity};
use anyhow::Result;

use super::entry::Entry;
use super::{Repository, files, ignored, leftovers, own};
use crate::tools::marks;

/// Publisher refuses a change with more.
const MAX_ENTRIES: usize = 10_000;
/// So that no one cause crowds out the others.
const MAX_OF_A_KIND: usize = MAX_FILE_WARNINGS / 10;
const MAX_REDACTED_LINES: usize = 20;
/// How much of the text before `[redacted]` has to agree with a line that has a credential.
const CONTEXT_BYTES: std::ops::RangeInclusive<usize> = 4..=16;

pub(super) const IGNORED: &str = "Git ignores this file, so it is not in the change. If it belongs \
    there, run git add -f on it, or make an exception for it in .gitignore.";
pub(super) const FIXED: &str =
    "That file is withheld, in a submodule or in Git LFS, so it cannot be changed.";
const UNSAVED: &str = "This is too large or cannot be read, so it is not saved, and is lost if the \
    sandbox breaks. Your other files are saved. Remove it if it is not meant for the change.";
const CONVERTED: &str = "This is stored as .gitattributes says: with LF line endings, or with $Id$ \
    collapsed. Git converts it again on checkout, so nothing needs doing.";
const UNTRACKED: &str = "This is ignored and no longer in git's index, so the change deletes it.";
const STILL_TRACKED: &str = "This was removed from git's index, but stays in the repository while \
    the file is there and not ignored. To drop it, delete it or add it to .gitignore.";
const MODE: &str =
    "Its mode was changed only in git's index, which is not proposed. Run chmod on it.";
const NESTED: &str = "This is a git repository of its own. Its files are proposed as ordinary \
    files, without its history. Remove it if it is not meant for the change.";
const EMPTY: &str = "Git stores no empty folder. If it belongs in the change, put a file in it.";
const LEFTOVER: &str = "This is in the change, and looks like a backup, a cache or a scratch file. \
    Remove it unless it is meant to be there.";
const REFORMATTED: &str = "Lines that are otherwise unchanged have other line endings now, or the byte \
    order mark is gone. If you did not mean that, restore the file and use edit.";
const COPIED: &str = "This has [redacted] where a like line of the repository has a credential. If \
    you copied it from a tool's output, the real value is missing.";

impl Repository {
    /// Only what is known already, unless asked to be `thorough` after a thorough bundle.
    pub(crate) fn file_warnings(&self, thorough: bool) -> Result<Vec<FileWarning>> {
        let staged = &self.staged;
        let deleted: BTreeSet<_> =
            staged.entries.iter().filter(|it| it.new.is_none()).map(|it| &it.path).collect();
        let in_index = |wanted: fn(&Entry) -> bool| {
            self.intent.staged.iter().filter(move |entry| wanted(entry)).map(|entry| &entry.path)
        };
        let removed = in_index(|it| it.new.is_none()).filter(|path| files::is_storable(path));
        let (untracked, still_tracked): (Vec<_>, Vec<_>) =
            removed.partition(|path| deleted.contains(path));

        let mut warnings = FileWarnings(Vec::new());
        warnings.add(Severity::Unsaved, UNSAVED, &staged.unsaved);
        warnings.add(Severity::Difference, CONVERTED, &staged.converted);
        warnings.add(Severity::Difference, UNTRACKED, untracked);
        if !thorough {
            return Ok(warnings.0);
        }
        let left_out = self.ignored_work()?.into_iter().filter(|path| !deleted.contains(path));
        warnings.add(Severity::Difference, IGNORED, left_out);
        let fixed = self.fixed.changed().into_iter().filter(|path| !self.set_up.contains(path));
        warnings.add(Severity::Difference, FIXED, fixed);
        warnings.add(Severity::Difference, STILL_TRACKED, still_tracked);
        warnings.add(Severity::Difference, MODE, in_index(has_another_mode));
        let is_empty = |path: &&PathBuf| {
            files::about(path).is_some_and(|it| it.is_dir())
                && fs::read_dir(files::at(path)).is_ok_and(|mut it| it.next().is_none())
        };
        warnings.add(Severity::Hint, EMPTY, self.intent.made.iter().filter(is_empty));
        warnings.add(Severity::Hint, NESTED, &staged.nested);
        let entries = &staged.entries[..staged.entries.len().min(MAX_ENTRIES)];
        let likely = entries.iter().filter(|entry| leftovers::is_likely(entry, entries));
        warnings.add(Severity::Hint, LEFTOVER, likely.map(|entry| &entry.path));

        let mut marked = Vec::new();
        for entry in entries.iter().filter(|entry| entry.has_new_content()) {
            marked.extend(
                self.marks_in(entry)?
                    .map(|(severity, why)| FileWarning::new(&entry.path, severity, why)),
            );
        }
        marked.sort_by_key(|warning| warning.severity != Severity::Damage);
        marked.truncate(MAX_OF_A_KIND);
        Ok([marked, warnings.0].concat())
    }

    /// What the model wrote itself comes first.
    fn ignored_work(&self) -> Result<Vec<PathBuf>> {
        let made = self.intent.made.iter().filter(|path| ignored::is_text(path));
        let mut work = files::ignored(self.intent.written.iter().chain(made))?;
        let mut known = BTreeSet::new();
        work.extend(ignored::like_source()?.difference(&self.set_up).cloned());
        work.retain(|path| known.insert(path.clone()));
        if !work.is_empty() {
            let tracked: BTreeSet<_> = own("ls-files", &["-z"]).fields(&[])?.into_iter().collect();
            work.retain(|path| !tracked.contains(path.as_os_str().as_encoded_bytes()));
        }
        Ok(work)
    }

    /// A command can write back what `write` and `edit` would refuse.
    fn marks_in(&self, entry: &Entry) -> Result<Option<(Severity, &'static str)>> {
        let Some(new) = files::content(&entry.path) else { return Ok(None) };
        let old = match entry.old.as_ref().filter(|old| old.is_file()) {
            Some(old) => own("cat-file", &["blob", &old.id]).whole(&[])?,
            None => Vec::new(),
        };
        if let Some(why) = marks::written_back(&old, &new) {
            return Ok(Some((Severity::Damage, why)));
        }
        let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
        let mut warning = marks::gained(&old, &new).map(|why| (Severity::Difference, why));
        if marks::changes_form(&old, &new) && !self.staged.converted.contains(&entry.path) {
            warning.get_or_insert((Severity::Hint, REFORMATTED));
        }
        if !new.contains(REDACTED) {
            return Ok(warning);
        }
        let added = marks::lines_not_in(&new, &old).into_iter();
        for line in added.filter(|line| line.contains(REDACTED)).take(MAX_REDACTED_LINES) {
            for (path, shown) in self.shown_like(line)? {
                if shown.trim() == line.trim() && path != entry.path {
                    return Ok(Some((Severity::Damage, marks::HIDES_A_VALUE)));
                }
                warning = Some((Severity::Difference, COPIED));
            }
        }
        Ok(warning)
    }

    /// The base's lines in which a tool shows `[redacted]` after the same text as `line` has it.
    fn shown_like(&self, line: &str) -> Result<Vec<(PathBuf, String)>> {
        let before = line.split(REDACTED).next().unwrap_or_default().trim_start();
        let before = text::tail(before, *CONTEXT_BYTES.end());
        if !CONTEXT_BYTES.contains(&before.len()) || before.contains('\0') {
            return Ok(Vec::new());
        }
        let search = own("grep", &["-z", "-I", "-F", "-e", before, self.base.as_str(), "--"]);
        let (found, context) = (search.or_status_1().head(&[])?, format!("{before}{REDACTED}"));
        let alike = |hit: &str| {
            let (path, real) = hit.split_once(':')?.1.split_once('\0')?;
            let shown = Redactor::default().redact(real).into_owned();
            (shown.contains(&context) && !real.contains(&context)).then(|| (path.into(), shown))
        };
        Ok(String::from_utf8_lossy(&found).lines().filter_map(alike).collect())
    }
}

/// Whether the model's index gives a file a mode that it has neither in the base nor on disk.
fn has_another_mode(Entry { path, old, new }: &Entry) -> bool {
    let Some((new, found)) = new.as_ref().zip(files::about(path)) else { return false };
    found.is_file()
        && new.is_executable() != old.as_ref().is_some_and(|old| old.is_executable())
        && new.is_executable() != (found.permissions().mode() & 0o100 != 0)
}

struct FileWarnings(Vec<FileWarning>);

impl FileWarnings {
    fn add(
        &mut self,
        severity: Severity,
        why: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) {
        let mut paths = paths.into_iter();
        let some = paths.by_ref().take(MAX_OF_A_KIND - 1);
        self.0.extend(some.map(|path| FileWarning::new(path.as_ref(), severity, why)));
        if let more @ 1.. = paths.count() {
            self.0.push(FileWarning::new(Path::new(&format!("and {more} more")), severity, why));
        }
    }
}
