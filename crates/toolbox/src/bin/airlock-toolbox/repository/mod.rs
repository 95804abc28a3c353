//! Gets the source in and the change out.
//!
//! There are two git directories over one working tree. The model's, `/workspace/.git`, is its own
//! to use or ruin. The toolbox's lies elsewhere and decides what the change is. Both borrow the
//! base's objects from a third, which nothing writes after the load.

mod checkout;
mod git;
mod splice;
mod watcher;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt as _;
use std::path::{Path, PathBuf};

use airlock_domain::{CommitId, TreeId, text};
use airlock_toolbox::{
    BUNDLE_REF, Change, Instructions, Layout, MAX_TEXT_BYTES, Outcome, Tool, WORKSPACE,
};
use anyhow::{Context, Result, ensure};

use self::checkout::{Objects, pattern_for};
use self::git::Git;
use self::watcher::Watcher;

const OWN_DIR: &str = "/tmp/.airlock/git";
/// About 2,000 files. To look at fewer is quicker than to start the programs that a splice takes.
const LARGE_INDEX_BYTES: u64 = 200_000;

pub(crate) struct Repository {
    base: CommitId,
    objects: Objects,
    is_merge: bool,
    /// A bundle may then hold no delta against the base, which publisher would refuse.
    has_withheld_files: bool,
    watcher: Watcher,
    /// Whether the toolbox's index holds the files of the last bundle.
    is_indexed: bool,
    is_large: bool,
    /// Withheld files, large files and submodules, in which no change would be seen.
    fixed: Vec<PathBuf>,
}

impl Repository {
    pub(crate) fn load(
        base: CommitId,
        shallow: &[CommitId],
        layout: &Layout,
        pack: &mut impl Read,
    ) -> Result<Self> {
        let objects = Objects::unpack(shallow, pack)?;
        objects.check_out(&base, layout)?;
        // With the index's time kept, git still knows which entries are too fresh to trust.
        objects.lend_to(Path::new(OWN_DIR), base.as_str())?;
        let (index, copy) = (model_dir().join("index"), Path::new(OWN_DIR).join("index"));
        fs::copy(&index, &copy)?;
        File::open(copy)?.set_modified(index.metadata()?.modified()?)?;
        let placed = layout.submodules.iter().chain(&layout.large_files).map(|it| &it.path);
        let fixed = layout
            .withheld_paths
            .iter()
            .chain(placed)
            .map(|it| Path::new(WORKSPACE).join(it))
            .collect();
        Ok(Self {
            base,
            objects,
            is_merge: layout.is_merge,
            has_withheld_files: !layout.withheld_blobs.is_empty(),
            watcher: Watcher::start(),
            is_indexed: true,
            is_large: index.metadata()?.len() > LARGE_INDEX_BYTES,
            fixed,
        })
    }

    /// Refuses a write that would be lost without a word.
    pub(crate) fn refusal(&self, tool: &Tool) -> Option<Outcome> {
        let (Tool::Write { path, .. } | Tool::Edit { path, .. }) = tool else { return None };
        let target = Path::new(WORKSPACE).join(path);
        self.fixed.iter().any(|fixed| target.starts_with(fixed)).then(|| Outcome {
            ok: false,
            output: "That file is withheld, in a submodule or in Git LFS, so it cannot be changed."
                .to_owned(),
        })
    }

    pub(crate) fn instructions(&self) -> Result<Option<Instructions>> {
        let is_there = |path: &&str| Path::new(WORKSPACE).join(path).symlink_metadata().is_ok();
        for path in ["AGENTS.md", "CLAUDE.md"].into_iter().filter(is_there) {
            // Often one of the two is a link to the other, or into a folder of documents.
            let query = format!("{}:{path}\n", self.base);
            let found =
                own("cat-file", &["--batch=%(objecttype) %(objectsize)", "--follow-symlinks"])
                    .head(query.as_bytes())?;
            let found = String::from_utf8_lossy(&found);
            let Some((header, rest)) = found.split_once('\n') else { continue };
            let Some(size) = header.strip_prefix("blob ") else { continue };
            let whole = rest.strip_suffix('\n').unwrap_or(rest);
            let text = text::head(whole, MAX_TEXT_BYTES).to_owned();
            let truncated = size.parse::<usize>()?.max(whole.len()) > text.len();
            return Ok(Some(Instructions { path: path.to_owned(), text, truncated }));
        }
        Ok(None)
    }

    /// Whether the files may differ from those of the last bundle, or of the base before the first.
    /// Unless asked to be `thorough`, it takes the kernel's word that nothing was written.
    pub(crate) fn is_touched(&mut self, thorough: bool) -> bool {
        match self.watcher.saw_a_write() {
            Some(true) => true,
            Some(false) if !thorough => false,
            _ => !(self.is_indexed && is_as_indexed()),
        }
    }

    /// Unless asked to be `thorough`, it takes the kernel's word for which files were written.
    pub(crate) fn bundle(
        &mut self,
        thorough: bool,
        output: &mut impl Write,
    ) -> Result<Option<Change>> {
        self.watcher.saw_a_write();
        self.is_indexed = false;
        let spliced = if self.is_large && !thorough { self.spliced_tree() } else { None };
        let tree = spliced.map_or_else(|| self.whole_tree(), Ok)?;
        let change = self.commit(tree)?;
        if let Some(Change { commit, .. }) = &change {
            write!(output, "# v2 git bundle\n-{} \n{commit} {BUNDLE_REF}\n\n", self.base)?;
            let thin = if self.has_withheld_files { "--no-thin" } else { "--thin" };
            own("pack-objects", &["--revs", "--stdout", "--quiet", "--delta-base-offset", thin])
                .pipe(&mut format!("{commit}\n^{}\n", self.base).as_bytes(), output)?;
        }
        Ok(change)
    }

    fn spliced_tree(&self) -> Option<TreeId> {
        let suspects = self.watcher.suspects()?;
        let meets_a_fixed_path = suspects.iter().any(|suspect| {
            let suspect = Path::new(WORKSPACE).join(suspect);
            self.fixed.iter().any(|fixed| fixed.starts_with(&suspect) || suspect.starts_with(fixed))
        });
        if meets_a_fixed_path {
            return None;
        }
        self.forget_last_bundle().ok()?;
        splice::tree(Path::new(OWN_DIR), &self.base, suspects).ok()
    }

    fn whole_tree(&mut self) -> Result<TreeId> {
        self.start_from_base()?;
        own("add", &["--all"]).run()?;
        let tree: TreeId = own("write-tree", &[]).run()?.parse()?;
        let changed = if self.is_large { self.changed_in(tree.as_str())? } else { None };
        let path = |name| OsString::from_vec(name).into();
        self.watcher.suspect_only(changed.map(|names| names.into_iter().map(path).collect()));
        self.is_indexed = true;
        Ok(tree)
    }

    fn commit(&self, tree: TreeId) -> Result<Option<Change>> {
        let base = self.base.as_str();
        if !self.is_merge
            && own("rev-parse", &[&format!("{base}^{{tree}}")]).run()? == tree.as_str()
        {
            return Ok(None);
        }
        let commit: CommitId =
            own("commit-tree", &["-p", base, "-m", "Change", tree.as_str()]).run()?.parse()?;
        fs::write(Path::new(OWN_DIR).join(BUNDLE_REF), format!("{commit}\n"))?;
        Ok(Some(Change { commit, tree }))
    }

    pub(crate) fn ignore_new_files(&self) -> Result<()> {
        let new = |more: &[&str]| {
            own("ls-files", &[&["-z", "--others", "--exclude-standard"], more].concat())
        };
        // One by one, so that what the model adds beside them still counts, unless there are too many.
        let patterns: Vec<_> = match new(&[]).list()? {
            Some(files) => files.iter().flat_map(|file| pattern_for(file)).collect(),
            None => {
                let folders = new(&["--directory", "--no-empty-directory"]).head(&[])?;
                git::entries(&folders).flat_map(pattern_for).collect()
            }
        };
        for git_dir in [Path::new(OWN_DIR), &model_dir()] {
            fs::write(git_dir.join("info/exclude"), &patterns)?;
        }
        Ok(())
    }

    pub(crate) fn changed_paths(&self) -> Result<Option<Vec<String>>> {
        let text = |name: Vec<u8>| String::from_utf8_lossy(&name).into_owned();
        Ok(self.changed_in(BUNDLE_REF)?.map(|names| names.into_iter().map(text).collect()))
    }

    fn changed_in(&self, tree: &str) -> Result<Option<Vec<Vec<u8>>>> {
        own("diff-tree", &["-r", "-z", "--name-only", self.base.as_str(), tree, "--"]).list()
    }

    pub(crate) fn restore(&self, bundle: &mut impl Read) -> Result<()> {
        self.start_from_base()?;
        let mut file = tempfile::NamedTempFile::new_in(OWN_DIR)?;
        io::copy(bundle, &mut file)?;
        let refs = own("bundle", &["unbundle", &file.path().to_string_lossy()]).run()?;
        let commit = refs.strip_suffix(BUNDLE_REF).and_then(|id| id.trim_end().parse().ok());
        let commit: CommitId = commit.context("this is not a bundle that the toolbox made")?;
        // Another base in the history would silently undo the commits since.
        let parents = own("rev-parse", &[&format!("{commit}^@")]).run()?;
        ensure!(parents == self.base.as_str(), "the bundle was made on another base commit");
        own("read-tree", &["--reset", "-u", commit.as_str()]).run().map(drop)
    }

    /// The index keeps the times and sizes of unchanged files, so git need not read them again.
    fn start_from_base(&self) -> Result<()> {
        self.forget_last_bundle()?;
        own("read-tree", &["--reset", self.base.as_str()]).run().map(drop)
    }

    fn forget_last_bundle(&self) -> Result<()> {
        for folder in ["objects", "refs"] {
            // What cannot be removed only takes up room.
            _ = fs::remove_dir_all(Path::new(OWN_DIR).join(folder));
        }
        self.objects.lend_to(Path::new(OWN_DIR), self.base.as_str())
    }
}

/// Takes git through the motions of a load, in a folder that is then removed. A new container has
/// none of its image in memory, and the first run of a program is by far the slowest.
pub(crate) fn warm_up() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let git = |action, args: &[&str]| Git::new(folder.path(), action, args);
    git("init", &["--quiet", "--template="]).run()?;
    let (tree, mut pack) = (git("mktree", &[]).run()?, Vec::new());
    git("pack-objects", &["--revs", "--stdout"]).pipe(&mut tree.as_bytes(), &mut pack)?;
    git("index-pack", &["--stdin"]).pipe(&mut &pack[..], &mut io::sink())?;
    git("read-tree", &["--reset", "-u", &tree]).run().map(drop)
}

/// False too if git cannot tell, since a command may have ruined the index.
fn is_as_indexed() -> bool {
    let look = own("ls-files", &["--modified", "--others", "--exclude-standard"]);
    look.head(&[]).is_ok_and(|differing| differing.is_empty())
}

fn own(action: &'static str, args: &[&str]) -> Git {
    Git::new(Path::new(OWN_DIR), action, args)
}

fn model_dir() -> PathBuf {
    Path::new(WORKSPACE).join(".git")
}
