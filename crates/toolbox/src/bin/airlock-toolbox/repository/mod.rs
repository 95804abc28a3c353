//! Gets the source in and the change out.
//!
//! There are two git directories over one working tree. The model's, `/workspace/.git`, is its own
//! to use or ruin. The toolbox's lies elsewhere and decides what the change is. Both borrow the
//! base's objects from a third, which nothing writes after the load.

mod git;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use airlock_domain::{CommitId, TreeId, text};
use airlock_toolbox::{BUNDLE_REF, Change, Instructions, MAX_TEXT_BYTES, WORKSPACE};
use anyhow::{Context, Result, ensure};

use self::git::Git;

const BASE_DIR: &str = "/tmp/.airlock/base";
const OWN_DIR: &str = "/tmp/.airlock/git";

const CONFIG: &str = "\
[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tfilemode = true
[user]\n\tname = Airlock\n\temail = airlock@localhost
[gc]\n\tauto = 0
[pack]\n\tthreads = 2
";

/// Files go in and out byte for byte, so that one that nobody touched is never a change.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

pub(crate) struct Repository {
    base: CommitId,
    shallow: Vec<CommitId>,
}

impl Repository {
    pub(crate) fn load(
        base: CommitId,
        shallow: Vec<CommitId>,
        pack: &mut impl Read,
    ) -> Result<Self> {
        let repository = Self { base, shallow };
        repository.create(Path::new(BASE_DIR))?;
        Git::new(Path::new(BASE_DIR), "index-pack", &["--stdin"]).pipe(pack, &mut io::sink())?;
        repository.check_out()?;

        // With the index's time kept, git still knows which entries are too fresh to trust.
        repository.create_borrower(Path::new(OWN_DIR))?;
        let (index, copy) = (model_dir().join("index"), Path::new(OWN_DIR).join("index"));
        fs::copy(&index, &copy)?;
        File::open(copy)?.set_modified(index.metadata()?.modified()?)?;
        Ok(repository)
    }

    pub(crate) fn instructions(&self) -> Result<Option<Instructions>> {
        for path in ["AGENTS.md", "CLAUDE.md"] {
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

    pub(crate) fn bundle(&self, output: &mut impl Write) -> Result<Option<Change>> {
        let base = self.base.as_str();
        self.start_from_base()?;
        own("add", &["--all"]).run()?;
        let tree: TreeId = own("write-tree", &[]).run()?.parse()?;
        if own("rev-parse", &[&format!("{base}^{{tree}}")]).run()? == tree.as_str() {
            return Ok(None);
        }
        let commit: CommitId =
            own("commit-tree", &["-p", base, "-m", "Change", tree.as_str()]).run()?.parse()?;
        fs::write(Path::new(OWN_DIR).join(BUNDLE_REF), format!("{commit}\n"))?;
        own("bundle", &["create", "-", &format!("{base}..{BUNDLE_REF}")])
            .pipe(&mut io::empty(), output)?;
        Ok(Some(Change { commit, tree }))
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
        self.create_borrower(Path::new(OWN_DIR))?;
        own("read-tree", &["--reset", self.base.as_str()]).run().map(drop)
    }

    /// Makes an ordinary repository at the base commit in an empty workspace.
    fn check_out(&self) -> Result<()> {
        self.create_borrower(&model_dir())?;
        Git::new(&model_dir(), "read-tree", &["--reset", "-u", self.base.as_str()]).run().map(drop)
    }

    fn create_borrower(&self, git_dir: &Path) -> Result<()> {
        self.create(git_dir)?;
        fs::write(git_dir.join("objects/info/alternates"), format!("{BASE_DIR}/objects\n"))?;
        Ok(fs::write(git_dir.join("refs/heads/work"), format!("{}\n", self.base))?)
    }

    /// By hand, so that the image's templates and default branch play no part.
    fn create(&self, git_dir: &Path) -> io::Result<()> {
        for folder in ["objects/info", "objects/pack", "refs/heads", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        if !self.shallow.is_empty() {
            let lines: String = self.shallow.iter().map(|commit| format!("{commit}\n")).collect();
            fs::write(git_dir.join("shallow"), lines)?;
        }
        fs::write(git_dir.join("config"), CONFIG)?;
        fs::write(git_dir.join("info/attributes"), ATTRIBUTES)?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/work\n")
    }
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
