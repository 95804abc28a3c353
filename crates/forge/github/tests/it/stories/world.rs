//! A simulated GitHub with one repository, and a client for it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use airlock_domain::{BranchName, CommitId, TaskId, TreeId};
use airlock_github::{
    App, Author, CommitSpec, Mirror, NewCommit, Repo, Result, Settings, Unthrottled,
};
use airlock_simulator::github::{
    self as sim, Access, Change, GitHub, NewRepo, Options, Permissions, Role, User,
};
use tempfile::TempDir;

pub(super) const BRANCH: &str = "agent/1-abc";

pub(super) fn task() -> TaskId {
    "1-abc".parse().unwrap()
}

pub(super) fn branch(name: &str) -> BranchName {
    name.parse().unwrap()
}

pub(super) struct World {
    pub(super) github: GitHub,
    /// The repository as people see it.
    pub(super) origin: sim::Repo,
    pub(super) alice: User,
    pub(super) settings: Settings,
    pub(super) app: App,
    pub(super) repo: Repo,
    pub(super) mirror: Mirror,
    pub(super) folder: TempDir,
}

/// What the checks hand over: a tree, and a pack of its new objects.
pub(super) struct Checked {
    pub(super) pack: PathBuf,
    pub(super) tree: TreeId,
    pub(super) parent: CommitId,
    author: Author,
}

impl Checked {
    pub(super) fn spec(&self) -> CommitSpec<'_> {
        CommitSpec {
            pack: &self.pack,
            tree: &self.tree,
            parent: &self.parent,
            merged: None,
            author: &self.author,
            message: "Fix the typo\n\nRequested-by: alice",
            time: "2026-01-02T03:04:05Z".parse().unwrap(),
        }
    }
}

impl World {
    pub(super) async fn new() -> Self {
        let options = Options { api_prefix: "/api/v3".into(), ..Options::default() };
        let github = GitHub::start(options).await.unwrap();
        let new =
            NewRepo::new("acme", "widgets").file("README.md", "Helo\n").file("src/a.rs", "a\n");
        let origin = github.create_repo(new).unwrap();
        let folder = TempDir::new().unwrap();
        let settings = Settings::new(
            github.api_url().parse().unwrap(),
            github.git_url().parse().unwrap(),
            github.app_id().try_into().unwrap(),
            folder.path().join("key.pem"),
        );
        std::fs::write(&settings.key_file, github.key().pem()).unwrap();
        let app = App::new(settings.clone(), Arc::new(Unthrottled)).unwrap();
        Self {
            alice: origin.add_user("alice", Role::Write),
            repo: app.repo(origin.id()),
            mirror: Mirror::open(&folder.path().join("mirror")).unwrap(),
            github,
            origin,
            settings,
            app,
            folder,
        }
    }

    /// Gives the App the permissions that it must have, and these.
    pub(super) fn grant(&self, optional: &[(&str, Access)]) {
        let required = ["contents", "issues", "pull_requests"].map(|name| (name, Access::Write));
        let permissions =
            required.iter().chain(optional).fold(
                Permissions::default().with("metadata", Access::Read),
                |all, (name, access)| all.with(name, *access),
            );
        self.github.set_permissions(self.origin.installation().unwrap(), permissions).unwrap();
    }

    pub(super) fn head(&self) -> CommitId {
        self.origin.branch("main").unwrap()
    }

    /// Alice pushes a change to one file.
    pub(super) fn alice_writes(&self, branch: &str, path: &str, text: &str) -> CommitId {
        self.origin.push(&self.alice, branch, "Edit", &[Change::write(path, text)]).unwrap()
    }

    pub(super) fn requests(&self, method: &str, path_part: &str) -> usize {
        let fits = |r: &&sim::Request| r.method == method && r.path.contains(path_part);
        self.github.read(|state| state.requests.iter().filter(fits).count())
    }

    pub(super) fn tokens(&self) -> Vec<sim::Token> {
        self.github.read(|state| state.tokens.clone())
    }

    /// Runs `script` in a clone at `parent`, and packs the tree that it leaves.
    pub(super) fn change(&self, parent: &CommitId, script: &str) -> Checked {
        let work = TempDir::new_in(self.folder.path()).unwrap().keep();
        let origin = self.origin.path();
        let tree = shell(
            &work,
            &format!(
                "git clone -qn --template= '{}' clone; cd clone; git checkout -q {parent}
                 {script}
                 git add --all; tree=$(git write-tree); echo $tree
                 printf '%s\n' $tree ^{parent}^{{tree}} | git pack-objects -q --revs --stdout >../pack",
                origin.display()
            ),
        );
        Checked {
            pack: work.join("pack"),
            tree: tree.parse().unwrap(),
            parent: parent.clone(),
            author: Author { name: "airlock[bot]".into(), email: "bot@example.com".into() },
        }
    }

    pub(super) async fn commit(&self, parent: &CommitId, script: &str) -> NewCommit {
        self.mirror.commit(&self.repo, self.change(parent, script).spec()).await.unwrap()
    }

    pub(super) async fn push(&self, commit: &NewCommit, expected: Option<&CommitId>) -> Result<()> {
        let push = async |access: &_| self.mirror.push(access, &task(), commit, expected).await;
        self.app.with_write_access(self.repo.id(), push).await
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let unrevoked = self.tokens().iter().any(|t| t.can_write_contents() && !t.revoked);
        assert!(!unrevoked, "a token that can write contents is still live");
        crate::audit(&self.github.read(|state| state.requests.clone()));
    }
}

pub(super) fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
