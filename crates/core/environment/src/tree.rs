//! What a plan is made from: the names of a commit's files, and the content of a few.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree {
    /// In seconds since 1970. It decides the versions that no file fixes.
    pub committed_at: Option<i64>,
    paths: BTreeSet<String>,
    /// `None` for a file that was asked for and cannot be had.
    contents: BTreeMap<String, Option<Vec<u8>>>,
    bytes: usize,
}

impl Tree {
    pub const MAX_FILE_BYTES: usize = 16 << 20;
    pub const MAX_BYTES: usize = 48 << 20;
    pub const MAX_FILES: usize = 4000;

    pub fn new(paths: impl IntoIterator<Item = String>) -> Self {
        Self { paths: paths.into_iter().collect(), ..Self::default() }
    }

    /// Past the limits, the file is skipped.
    pub fn insert(&mut self, path: &str, content: Vec<u8>) {
        let fits = content.len() <= Self::MAX_FILE_BYTES
            && self.bytes + content.len() <= Self::MAX_BYTES
            && self.contents.len() < Self::MAX_FILES;
        self.bytes += if fits { content.len() } else { 0 };
        self.paths.insert(path.to_owned());
        self.contents.insert(path.to_owned(), fits.then_some(content));
    }

    /// Notes that the file's content cannot be had, so that it is not wanted again.
    pub fn skip(&mut self, path: &str) {
        self.contents.insert(path.to_owned(), None);
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    pub fn contents(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.contents
            .iter()
            .filter_map(|(path, content)| Some((path.as_str(), content.as_deref()?)))
    }
}

/// Reads a tree and notes each file whose content is missing. So the files that a plan needs are
/// found by making the plan, and there is no second list to keep in step.
pub(crate) struct Reader<'a> {
    tree: &'a Tree,
    missed: RefCell<BTreeSet<String>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(tree: &'a Tree) -> Self {
        Self { tree, missed: RefCell::default() }
    }

    /// The year of the commit, and whether it was in the first half of it.
    pub(crate) fn half_year(&self) -> Option<(u64, bool)> {
        const SECONDS: u64 = 15_778_476;
        let halves = u64::try_from(self.tree.committed_at?).ok()? / SECONDS;
        Some((1970 + halves / 2, halves.is_multiple_of(2)))
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.tree.paths.contains(path)
    }

    /// The paths below a folder, at any depth, from the repository's root.
    pub(crate) fn under(&self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = crate::paths::inside(folder, "");
        let from = self.tree.paths.range(prefix.clone()..).map(String::as_str);
        from.take_while(move |path| path.starts_with(&prefix))
    }

    pub(crate) fn bytes(&self, path: &str) -> Option<&'a [u8]> {
        let content = self.tree.contents.get(path).and_then(Option::as_deref);
        if content.is_none() && self.has(path) {
            self.missed.borrow_mut().insert(path.to_owned());
        }
        content
    }

    /// With no byte order mark, and with Unix line endings.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        self.bytes(path).map(|bytes| decode(bytes).replace("\r\n", "\n"))
    }

    pub(crate) fn unreadable(&self) -> Vec<String> {
        let missed = self.missed.borrow();
        missed.iter().filter(|path| self.tree.contents.contains_key(*path)).cloned().collect()
    }

    pub(crate) fn into_missed(self) -> Vec<String> {
        let room = Tree::MAX_FILES.saturating_sub(self.tree.contents.len());
        let missed = self.missed.into_inner().into_iter();
        missed.filter(|path| !self.tree.contents.contains_key(path)).take(room).collect()
    }
}

/// PowerShell saves `pip freeze > requirements.txt` as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
