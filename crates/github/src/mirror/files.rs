use airlock_domain::CommitId;

use crate::{Error, Mirror, Repo, Result};

/// One path in a commit's tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Bytes that are not UTF-8 are replaced.
    pub path: String,
    pub kind: EntryKind,
    /// In bytes; 0 for a submodule.
    pub size: u64,
    object: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Executable,
    Symlink,
    Submodule,
}

impl Mirror {
    /// Every path of `commit`, folders aside.
    pub async fn paths(&self, repo: &Repo, commit: &CommitId) -> Result<Vec<Entry>> {
        self.ensure(repo, commit).await?;
        let list = self.cache(repo).command(["ls-tree", "-r", "-z", "--long", commit.as_str()]);
        String::from_utf8_lossy(&list.run().await?)
            .split_terminator('\0')
            .map(parse_entry)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::local("list a commit's paths", "git's output was not understood"))
    }

    /// The content of an entry from [`Mirror::paths`]; for a symlink, its target.
    pub async fn read(&self, repo: &Repo, entry: &Entry, max_bytes: u64) -> Result<Vec<u8>> {
        if entry.size > max_bytes {
            let what = format!("The file {:?}", entry.path);
            return Err(Error::TooLarge { what, limit: format!("{max_bytes} bytes") });
        }
        if entry.kind == EntryKind::Submodule {
            return Ok(Vec::new());
        }
        self.cache(repo).command(["cat-file", "blob", &entry.object]).run().await
    }
}

pub(super) fn parse_entry(record: &str) -> Option<Entry> {
    let (fields, path) = record.split_once('\t')?;
    let [mode, _, object, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let kind = match mode {
        "100755" => EntryKind::Executable,
        "120000" => EntryKind::Symlink,
        "160000" => EntryKind::Submodule,
        _ => EntryKind::File,
    };
    let size = if kind == EntryKind::Submodule { 0 } else { size.parse().ok()? };
    Some(Entry { path: path.to_owned(), kind, size, object: object.to_owned() })
}
