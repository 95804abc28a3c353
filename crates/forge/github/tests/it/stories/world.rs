//! A simulated GitHub with one repository, and a client for it.

use std::sync::Arc;

use airlock_domain::CommitId;
use airlock_forge::{Forge as _, Repo, Result, WriteTokenSource};
use airlock_forge_conformance::{Checked, task};
use airlock_git::{Mirror, NewCommit, Writer};
use airlock_github::{App, Hooks, Settings, connect};
use airlock_simulator::github::{
    self as sim, Access, Change, GitHub, NewRepo, Options, Permissions, Role, User,
};
use tempfile::TempDir;

pub(super) struct World {
    pub(super) github: GitHub,
    /// The repository as people see it.
    pub(super) origin: sim::Repo,
    pub(super) alice: User,
    pub(super) settings: Settings,
    pub(super) app: App,
    pub(super) repo: Repo,
    pub(super) writer: Writer,
    pub(super) mirror: Mirror,
    pub(super) folder: TempDir,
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
        let (app, write_tokens) = connect(settings.clone(), Hooks::default()).unwrap();
        Self {
            alice: origin.add_user("alice", Role::Write),
            repo: app.repo(origin.id()),
            writer: Writer::new([write_tokens]),
            mirror: Mirror::open(&folder.path().join("mirror")).unwrap(),
            github,
            origin,
            settings,
            app,
            folder,
        }
    }

    /// Another client, whose settings and hooks are as `adjust` leaves them.
    pub(super) fn connect(
        &self,
        adjust: impl FnOnce(&mut Settings, &mut Hooks),
    ) -> Result<(App, Arc<dyn WriteTokenSource>)> {
        let (mut settings, mut hooks) = (self.settings.clone(), Hooks::default());
        adjust(&mut settings, &mut hooks);
        connect(settings, hooks)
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

    pub(super) fn change(&self, parent: &CommitId, script: &str) -> Checked {
        Checked::new(&self.origin.path(), parent, script)
    }

    pub(super) async fn commit(&self, parent: &CommitId, script: &str) -> NewCommit {
        self.mirror.commit(&self.repo, self.change(parent, script).spec()).await.unwrap()
    }

    pub(super) async fn push(&self, commit: &NewCommit, expected: Option<&CommitId>) -> Result<()> {
        let push = async |access: &_| self.mirror.push(access, &task(), commit, expected).await;
        self.writer.with_write_access(self.repo.id(), push).await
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
