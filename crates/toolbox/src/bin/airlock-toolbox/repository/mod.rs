//! Gets the source in and the change out.
//!
//! There are two git directories over one working tree. The model's, `/workspace/.git`, is its own
//! to use or ruin. The toolbox's lies elsewhere and decides what the change is. Both borrow the
//! base's objects from a third, which nothing writes after the load.

mod checkout;
mod git;
mod watcher;

use std::fs::{self, File};
use std::io::{self, Read, Write};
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

pub(crate) struct Repository {
    base: CommitId,
    objects: Objects,
    is_merge: bool,
    /// A bundle may then hold no delta against the base, which publisher would refuse.
    has_withheld_files: bool,
    watcher: Watcher,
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
        let (is_merge, has_withheld_files) = (layout.is_merge, !layout.withheld_blobs.is_empty());
        Ok(Self { base, objects, is_merge, has_withheld_files, watcher: Watcher::default(), fixed })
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
            let mut found = Head(Vec::new());
            own("cat-file", &["--batch=%(objecttype) %(objectsize)", "--follow-symlinks"])
                .pipe(&mut query.as_bytes(), &mut found)?;
            let found = String::from_utf8_lossy(&found.0);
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
            _ => !is_as_indexed(),
        }
    }

    pub(crate) fn bundle(&self, output: &mut impl Write) -> Result<Option<Change>> {
        let change = self.commit()?;
        if let Some(Change { commit, .. }) = &change {
            write!(output, "# v2 git bundle\n-{} \n{commit} {BUNDLE_REF}\n\n", self.base)?;
            let thin = if self.has_withheld_files { "--no-thin" } else { "--thin" };
            own("pack-objects", &["--revs", "--stdout", "--quiet", "--delta-base-offset", thin])
                .pipe(&mut format!("{commit}\n^{}\n", self.base).as_bytes(), output)?;
        }
        Ok(change)
    }

    fn commit(&self) -> Result<Option<Change>> {
        let base = self.base.as_str();
        self.start_from_base()?;
        own("add", &["--all"]).run()?;
        let tree: TreeId = own("write-tree", &[]).run()?.parse()?;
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
        let list = |more: &[&str]| {
            let mut names = Head(Vec::new());
            own("ls-files", &[&["-z", "--others", "--exclude-standard"], more].concat())
                .pipe(&mut io::empty(), &mut names)
                .map(|()| names.0)
        };
        // One by one, so that what the model adds beside them still counts, unless there are too many.
        let mut new = list(&[])?;
        if new.len() == Head::MAX_BYTES {
            new = list(&["--directory", "--no-empty-directory"])?;
        }
        let whole =
            new.split_inclusive(|&byte| byte == 0).filter_map(|name| name.strip_suffix(&[0]));
        let patterns: Vec<_> = whole.flat_map(pattern_for).collect();
        for git_dir in [Path::new(OWN_DIR), &model_dir()] {
            fs::write(git_dir.join("info/exclude"), &patterns)?;
        }
        Ok(())
    }

    pub(crate) fn changed_paths(&self) -> Result<Option<Vec<String>>> {
        let mut names = Head(Vec::new());
        own("diff-tree", &["-r", "-z", "--name-only", self.base.as_str(), BUNDLE_REF, "--"])
            .pipe(&mut io::empty(), &mut names)?;
        let list =
            || String::from_utf8_lossy(&names.0).split_terminator('\0').map(Into::into).collect();
        Ok((names.0.len() < Head::MAX_BYTES).then(list))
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

    /// Forgets the last bundle, but not the times and sizes of unchanged files, which is what
    /// spares git from reading them again.
    fn start_from_base(&self) -> Result<()> {
        for folder in ["objects", "refs"] {
            // What cannot be removed only takes up room.
            _ = fs::remove_dir_all(Path::new(OWN_DIR).join(folder));
        }
        self.objects.lend_to(Path::new(OWN_DIR), self.base.as_str())?;
        own("read-tree", &["--reset", self.base.as_str()]).run().map(drop)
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
    let mut differing = Head(Vec::new());
    let look = own("ls-files", &["--modified", "--others", "--exclude-standard"]);
    look.pipe(&mut io::empty(), &mut differing).is_ok() && differing.0.is_empty()
}

fn own(action: &'static str, args: &[&str]) -> Git {
    Git::new(Path::new(OWN_DIR), action, args)
}

fn model_dir() -> PathBuf {
    Path::new(WORKSPACE).join(".git")
}

/// Keeps a little more than the longest text, and discards the rest.
struct Head(Vec<u8>);

impl Head {
    const MAX_BYTES: usize = 2 * MAX_TEXT_BYTES;
}

impl Write for Head {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes.iter().take(Self::MAX_BYTES - self.0.len()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
